"""What tracing costs, under CPython 3.11 and the newest that is installed."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from common import Figure, python

sys.path.append(str(Path(__file__).parent.parent / "python/support"))
from interpreters import CHECKOUT, interpreters

MANY = 50_000_000

MEMORY = f"""
import contextlib, sys
from profiler import load, trace
def leaf():
    pass
with trace(sys.argv[1]) if sys.argv[1] else contextlib.nullcontext():
    for _ in range({MANY}):
        leaf()
print(int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) / 1024)
print(load(sys.argv[1]).calls["__main__:leaf"].calls if sys.argv[1] else 0)
"""


def _install(interpreter: Path, folder: Path) -> Path:
    subprocess.run([interpreter, "-m", "venv", folder], check=True)
    pip = [folder / "bin/pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, CHECKOUT, "viztracer"], check=True)
    return folder / "bin/python"


def _rankings(minor: int, own: Path, folder: Path) -> Iterator[Figure]:
    """How each program compares with a loop that makes no calls, traced over untraced."""
    output = subprocess.check_output([own, Path(__file__).with_name("shapes.py"), folder])
    for programs in json.loads(output):
        flat = programs.pop("flat_loop")
        for program, times in programs.items():
            ratio, real = (times[key] / flat[key] for key in ("reported", "real"))
            name = f"3.{minor}, {program}: reported over untraced"
            is_met = abs(ratio - 1) <= 0.25
            yield Figure(name, f"{ratio:.2f}", f"by the clock {real:.2f}", "0.75 to 1.25", is_met)


def _per_call(minor: int, own: Path, folder: Path) -> Iterator[Figure]:
    output = subprocess.check_output([own, Path(__file__).with_name("traced.py"), folder])
    share = 0.45 if minor >= 12 else 0.33
    for program, ns in json.loads(output).items():
        name = f"3.{minor}, {program}"
        others = f"cProfile {ns['cProfile']:.0f} ns, VizTracer {ns['VizTracer']:.0f} ns"
        ours = f"{ns['ours']:.0f} ns ({ns['ours'] / ns['cProfile']:.2f})"
        is_met = ns["ours"] <= share * ns["cProfile"]
        yield Figure(f"{name}: added to a call", ours, others, f"{share} x cProfile's", is_met)
        yield Figure(f"{name}: with no timeline", f"{ns['folded']:.0f} ns", "")
        yield Figure(f"{name}: if it is excluded", f"{ns['excluded']:.0f} ns", "")
        yield Figure(f"{name}: bytes a call", f"{ns['bytes']:.1f}", "", "8", ns["bytes"] <= 8)


def measure(folder: Path) -> Iterator[Figure]:
    found = interpreters()
    for minor in sorted({11, max(found)} & found.keys()):
        own = _install(found[minor], folder / f"python3.{minor}")
        yield from _per_call(minor, own, folder)
        yield from _rankings(minor, own, folder)
    untraced, _ = map(float, python(MEMORY, "").split())
    peak, calls = map(float, python(MEMORY, str(folder / "many")).split())
    ours, others = f"{MANY - calls:.0f} lost, {peak:.1f} MiB", f"untraced {untraced:.1f} MiB"
    is_met = calls == MANY and peak - untraced <= 61
    yield Figure(f"{MANY:,} calls", ours, others, "none lost, within 64 MB", is_met)
