"""How fast a recording of calls becomes another tool's file. Times are of the whole command."""

import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from common import Figure, alternate, build, python

ROUNDS, SIZE, CALLS = 7, 33, 11_405_773

RECORD = f"""
import sys
from profiler import load, trace
def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)
with trace(sys.argv[1]):
    fib({SIZE})
assert load(sys.argv[1]).calls["__main__:fib"].calls == {CALLS}
"""


def _timed(output: Path, *command: str) -> float:
    """Nanoseconds a call. The output goes at once, so that the disk is not busy with it later."""
    output.mkdir()
    start = time.perf_counter_ns()
    subprocess.run(command, check=True)
    elapsed = time.perf_counter_ns() - start
    shutil.rmtree(output)
    return elapsed / CALLS


def measure(folder: Path) -> Iterator[Figure]:
    loop = build("otf2_loop", folder, "-lotf2")
    recording, output = str(folder / "exports.loom"), folder / "exported"
    python(RECORD, recording)
    export = [sys.executable, "-m", "profiler", "export", recording, "-o", f"{output}/a", "-f"]
    runs = {
        **{
            name: partial(_timed, output, *export, name)
            for name in ("otf2", "cubex", "pstats", "perfetto")
        },
        **{
            mode: partial(_timed, output, loop, str(output), str(CALLS), mode)
            for mode in ("default", "reuse")
        },
    }
    ns = {name: median(values) for name, values in alternate(ROUNDS, runs).items()}
    text = {name: f"{value:,.0f} ns" for name, value in ns.items()}
    others = f"a bare libotf2 loop {text['default']}, with one chunk reused {text['reuse']}"
    is_met = ns["otf2"] <= 2 * min(ns["default"], ns["reuse"])
    yield Figure("Export to OTF2, a call", text["otf2"], others, "2 x the faster", is_met)
    for name in ("cubex", "pstats", "perfetto"):
        yield Figure(f"The same to {name}", text[name], "")
