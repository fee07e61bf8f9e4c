"""What it costs to enter and leave a region."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from common import EVENTS, Figure, alternate, build, python

ROUNDS, ENTRIES, MANY = 15, 100_000, 10_000_000

PRELUDE = f"""
import sys, time
from contextlib import nullcontext
from profiler import region, regions
def loop(manager, entries={ENTRIES}):
    start = time.perf_counter_ns()
    for _ in range(entries):
        with manager("name"):
            pass
    return (time.perf_counter_ns() - start) / entries
def empty(entries={ENTRIES}):
    start = time.perf_counter_ns()
    for _ in range(entries):
        with nullcontext():
            pass
    return (time.perf_counter_ns() - start) / entries
def peak():
    return int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) / 1024
"""

MEMORY = f"""
with regions({EVENTS}, scope="thread") as r:
    peak()  # Its first call takes memory itself.
    for entries in ({MANY // 10}, {MANY - MANY // 10}):
        loop(region, entries)
        print(peak())
assert r["name"].calls == {MANY}
"""


def _timed(code: str) -> float:
    return float(python(PRELUDE + code))


def _floor(program: str, mode: str) -> float:
    return float(subprocess.check_output([program, mode, str(ENTRIES)]))


def _in_guest() -> Figure:
    name = "The same with two hardware events, in the guest"
    guest = Path(__file__).parents[1] / "guest/main.py"
    command = [sys.executable, guest, "-s", "-k", "makes_no_system_call"]
    printed = subprocess.run(command, capture_output=True, text=True)
    if not (found := re.search(r"region-cost: (.*)", printed.stdout)):
        return Figure(name, "not run: try `./dev test guest`", "")
    cost = json.loads(found[1])
    ours = f"{cost['calls']:g} system calls, {cost['instructions']:,.0f} instructions"
    return Figure(name, ours, "", "no system call", cost["calls"] == 0)


def measure(folder: Path) -> Iterator[Figure]:
    floors = build("region_floors", folder, "-lpapi")
    measured = "with regions({}, scope='thread', output={!r}): print(loop(region))"
    runs = {
        "ours": partial(_timed, measured.format(EVENTS, None)),
        "recorded": partial(_timed, measured.format(EVENTS, str(folder / "regions"))),
        "timed": partial(_timed, measured.format([], None)),
        "inactive": partial(_timed, "print(loop(region))"),
        "empty": partial(_timed, "print(empty())"),
        "reads": partial(_floor, floors, "reads"),
    }
    # PAPI counts nothing at all on a CPU that its libpfm4 does not know.
    if subprocess.run([floors, "papi", "1"], capture_output=True).returncode == 0:
        runs["papi"] = partial(_floor, floors, "papi")
    ns = {name: median(values) for name, values in alternate(ROUNDS, runs).items()}
    text = {name: f"{value:,.0f} ns" for name, value in ns.items()}
    name, ours = "A region of the thread scope", text["ours"]
    is_met = ns["ours"] <= 0.6 * ns["papi"] if "papi" in ns else None
    yield Figure(name, ours, f"PAPI {text.get('papi', 'does not work here')}", "0.6 x", is_met)
    yield Figure(name, ours, f"two reads {text['reads']}")
    yield Figure("The same, also into a recording", text["recorded"], "")
    yield Figure("The same with no events", text["timed"], "")
    yield _in_guest()
    others = f"nullcontext {text['empty']}"
    yield Figure(
        "An inactive region", text["inactive"], others, "1 x", ns["inactive"] <= ns["empty"]
    )
    early, late = map(float, python(PRELUDE + MEMORY).split())
    others = f"{early:.1f} MiB after a tenth"
    yield Figure(f"{MANY:,} entries", f"{late:.1f} MiB", others, "flat", late <= 1.01 * early)
