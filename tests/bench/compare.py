"""How rarely a program differs from itself, and how often a tenth more work is found.

Each side is one `perfloom record -r 10`, and is compared with the one recorded just before.
"""

import random
import shlex
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

from common import Figure, build

from profiler import compare

PERFLOOM = [sys.executable, "-m", "profiler"]
SECONDS = 160
RUNS = 10
#: The amounts of work in one round. Its neighbours are four equal pairs and two unequal ones.
ROUND = [100, 100, 100, 110, 110, 110]


def _programs(folder: Path) -> dict[str, Callable[[int], list[str]]]:
    """Each gives the options and the command for a percentage of its work."""
    flags = subprocess.check_output([*PERFLOOM, "config", "--cflags", "--libs"], text=True)
    phases = build("phases", folder, "-g", f"-I{Path(__file__).parents[2]}", *shlex.split(flags))
    chance = random.Random(1)
    words = [chance.randbytes(chance.randint(2, 5)).hex() for _ in range(3000)]
    text = " ".join(chance.choices(words, k=200_000))
    for percent in set(ROUND):
        (folder / f"text-{percent}").write_text(text[: 10_000 * percent])
    return {
        "C with regions and stacks": lambda percent: ["-g", "--", phases, str(percent)],
        "gzip with stacks": lambda percent: ["-g", "--", "gzip", "-c", f"{folder}/text-{percent}"],
    }


def _record(path: Path, words: list[str]) -> Path:
    command = [*PERFLOOM, "record", "-r", str(RUNS), "--warmup", "1", "-o", path, *words]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return path


def _judge(sides: list[tuple[int, Path]]) -> Counter[str]:
    tally: Counter[str] = Counter()
    for (work_a, a), (work_b, b) in pairwise(sides):
        changes = compare(a, b).changes
        if work_a == work_b:
            tally["equal"] += 1
            tally["alarms"] += any(c.verdict not in ("noise", "same") for c in changes)
            intervals = filter(None, (change.interval for change in changes))
            tally["plain alarms"] += any(low > 0 or high < 0 for low, high in intervals)
        else:
            truth = "higher" if work_b > work_a else "lower"
            tally["unequal"] += 1
            tally["found"] += any(c.verdict == truth and c.a.unit in ("s", "ns") for c in changes)
            tally["in elapsed"] += changes[0].verdict == truth
    return tally


def measure(folder: Path) -> Iterator[Figure]:
    programs = _programs(folder)
    for number, (name, words) in enumerate(programs.items()):
        sides: list[tuple[int, Path]] = []
        deadline = time.monotonic() + SECONDS / len(programs)
        while len(sides) <= len(ROUND) or time.monotonic() < deadline:
            work, path = ROUND[len(sides) % len(ROUND)], folder / f"side-{number}-{len(sides)}.loom"
            sides.append((work, _record(path, words(work))))
        tally = _judge(sides)
        yield Figure(
            f"{name}, {RUNS} runs a side: comparisons with itself that report any change",
            f"{tally['alarms']} of {tally['equal']}",
            f"a plain 95% interval for each row: {tally['plain alarms']}",
            "at most 5%",
            tally["alarms"] <= 0.05 * tally["equal"],
        )
        yield Figure(
            f"{name}: a tenth more work is found in a time",
            f"{tally['found']} of {tally['unequal']}",
            f"in the elapsed time itself: {tally['in elapsed']}",
        )
