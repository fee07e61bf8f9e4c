"""The fixed costs: of one run, and of the import."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

from common import EVENTS, Figure, alternate, build
from released import released_python

from profiler import profiler

ROUNDS = 101


def _milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1e3


def _medians(actions: dict[str, Callable[[], object]]) -> dict[str, float]:
    timed = {name: partial(_milliseconds, action) for name, action in actions.items()}
    return {name: median(times) for name, times in alternate(ROUNDS, timed).items()}


def _command(*words: str) -> Callable[[], object]:
    return partial(subprocess.run, words, stderr=subprocess.DEVNULL, check=True)


def measure(folder: Path) -> Iterator[Figure]:
    bare_loop = build("bare_loop", folder), "sleep", "10000000", "/dev/null"
    ms = _medians(
        {
            "ours": lambda: profiler(["/bin/true"], EVENTS).run(0.01),
            "perf": _command("perf", "stat", "-e", ",".join(EVENTS), "/bin/true"),
            "bare": _command(*bare_loop, "/bin/true"),
        }
    )
    others = f"perf {ms['perf']:.1f} ms, bare loop {ms['bare']:.1f} ms"
    is_met = ms["ours"] <= ms["perf"] / 2
    yield Figure("run() of /bin/true", f"{ms['ours']:.1f} ms", others, "perf's / 2", is_met)

    ms = _medians(
        {
            "ours": _command(sys.executable, "-c", "import profiler"),
            "nothing": _command(sys.executable, "-c", "pass"),
            "released": _command(released_python(), "-c", "import profiler"),
        }
    )
    others = f"python -c pass {ms['nothing']:.1f} ms, the first release {ms['released']:.1f} ms"
    is_met = ms["ours"] <= min(2 * ms["nothing"], ms["released"])
    yield Figure("import profiler", f"{ms['ours']:.1f} ms", others, "2 x, the release's", is_met)
