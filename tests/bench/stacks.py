"""Sampling call stacks, beside `perf record --call-graph dwarf`."""

import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from common import Figure, alternate, build

from profiler import StackSampling, load, profiler

sys.path.append(str(Path(__file__).parent.parent / "python/support"))
from real_programs import command, our_shares, perf_shares

SECONDS = 5
ROUNDS = 5
SLOWDOWN_ROUNDS = 25
PERFLOOM = [str(Path(sys.executable).with_name("perfloom"))]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "check": True}


class Run(NamedTuple):
    size: int
    to_report: float
    shares: Counter


def _recorders(folder: Path) -> dict[str, list[str]]:
    return {
        "ours": [*PERFLOOM, "record", "-g", "-F1000", "-o", f"{folder}/run.loom"],
        "perf": ["perf", "record", "--call-graph=dwarf", "-F1000", "-o", f"{folder}/perf.data"],
    }


def _time_to_report(folder: Path, who: str, words: list[str], report: list[str]) -> float:
    """The shell notes the program's end in a file, and then ends too."""
    marked = ["sh", "-c", '"$@"; date +%s.%N >"$0"', f"{folder}/end", *words]
    env = {**os.environ, "PERF_BUILDID_DIR": f"{folder}/cache"}
    subprocess.run([*_recorders(folder)[who], "--", *marked], env=env, **QUIET)
    subprocess.run(report, env=env, **QUIET)
    return time.time() - float((folder / "end").read_text())


def _ours(folder: Path, words: list[str]) -> Run:
    path = folder / "run.loom"
    seconds = _time_to_report(folder, "ours", words, [*PERFLOOM, "report", str(path)])
    size = sum(file.stat().st_size for file in path.iterdir())
    return Run(size, seconds, our_shares(load(path).stacks))


def _perf(folder: Path, words: list[str], *options: str) -> Run:
    path = folder / "perf.data"
    report = ["perf", "report", "--stdio", "-i", str(path), *options]
    seconds = _time_to_report(folder, "perf", words, report)
    return Run(path.stat().st_size, seconds, perf_shares(path, load(folder / "run.loom").stacks))


def _real_program(folder: Path, name: str) -> Iterator[Figure]:
    words = command(name, folder, SECONDS)
    runs = alternate(
        ROUNDS,
        {
            "ours": partial(_ours, folder, words),
            "perf": partial(_perf, folder, words),
            "quick": partial(_perf, folder, words, "--no-inline"),
        },
    )
    ours, perf = (sum((run.shares for run in runs[who]), Counter()) for who in ("ours", "perf"))
    gap = max(abs(ours[key] - share) for key, share in perf.most_common(5)) / ROUNDS * 100
    label = f"{name}: the five hottest functions' largest difference"
    yield Figure(label, f"{gap:.1f} points", "", "3", gap <= 3)

    ours, perf = (median(run.size for run in runs[who]) / 1e3 for who in ("ours", "perf"))
    others = f"perf {perf:,.0f} kB"
    yield Figure(f"{name}: size", f"{ours:,.0f} kB", others, "perf's / 50", ours <= perf / 50)

    ours, perf, quick = (median(run.to_report for run in rounds) for rounds in runs.values())
    others = f"perf {perf:.2f} s, with --no-inline {quick:.2f} s"
    label = f"{name}: from the exit to the report"
    yield Figure(label, f"{ours:.2f} s", others, "perf's / 5", ours <= perf / 5)


def _slowdown(folder: Path, stack_kib: int) -> Figure:
    program = [build("interrupted", folder), str(stack_kib << 10)]

    def lost(prefix: list[str]) -> float:
        run = subprocess.run([*prefix, *program], capture_output=True, text=True, check=True)
        return float(run.stdout)

    prefixes = {"bare": [], **{who: [*words, "--"] for who, words in _recorders(folder).items()}}
    prefixes["as deep"] = [*_recorders(folder)["perf"], "--call-graph=dwarf,32768", "--"]
    runs = alternate(SLOWDOWN_ROUNDS, {who: partial(lost, p) for who, p in prefixes.items()})
    bare, ours, perf, as_deep = (median(shares) * 100 for shares in runs.values())
    others = f"perf {perf - bare:.2f}%, copying 32 KiB as we do {as_deep - bare:.2f}%"
    return Figure(
        f"The target's slowdown, {stack_kib} KiB more stack",
        f"{ours - bare:.2f}%",
        others,
        "perf's",
        ours <= perf,
    )


def _peak_mebibytes() -> float:
    """Of the daemon, the keeper and the unwinder."""
    (daemon,) = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    helpers = Path(f"/proc/{daemon}/task/{daemon}/children").read_text().split()
    statuses = (Path(f"/proc/{pid}/status").read_text() for pid in (daemon, *helpers))
    return sum(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses) / 1024


def _growth(folder: Path) -> Figure:
    """sqlite3 is sampled in libm only by chance, and its names take 4.5 MiB. So awk is, first."""
    script = """awk 'BEGIN { for (; i < 3e6; i++) sin(i) }'; while "$@"; do :; done"""
    words = ["sh", "-c", script, "sh", *command("sqlite3", folder, 2)]
    perf = profiler(words, ["task-clock"], stdout="/dev/null")
    sampling = StackSampling(frequency=1000)
    marks = []
    with perf.stream(0.01, output=folder / "long", stacks=sampling) as stream:
        for seconds in (6, 60):
            while next(stream).time < seconds:
                pass
            marks.append((_peak_mebibytes(), len(load(folder / "long").stacks.paths())))
    (short, few), (long, many) = marks
    ours, others = f"{long:.1f} MiB, {many:,} stacks", f"6 s: {short:.1f} MiB, {few:,} stacks"
    is_met = long <= 1.05 * short + (many - few) * 2**-9
    return Figure("Peak memory in 60 s", ours, others, "2 KiB a further stack", is_met)


def measure(folder: Path) -> Iterator[Figure]:
    for name in ("xz", "sqlite3", "numpy"):
        yield from _real_program(folder, name)
    yield from (_slowdown(folder, stack_kib) for stack_kib in (0, 32))
    yield _growth(folder)
