"""What the tests may expect of the machine that they run on."""

import json
import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

# Only the test guest has this on its kernel's command line.
_ROLE = re.search(r"\bperfloom_guest=(\S+)", Path("/proc/cmdline").read_text())
ROLE = _ROLE[1] if _ROLE else None
IN_GUEST = ROLE is not None

CORE_PMUS = [
    pmu
    for pmu in Path("/sys/bus/event_source/devices").glob("*")
    if pmu.name == "cpu" or (pmu / "cpus").exists()
]

#: What programs/loop.S executes outside the rounds, counted from its source.
LOOP_OVERHEAD = 54 if platform.machine() == "x86_64" else 43
#: Rounds that take 0.2 s and 2 s in the guest, and at least about as long on a real CPU.
MEDIUM = 1_000_000 if IN_GUEST else 100_000_000
LONG = 10 * MEDIUM

#: More than any PMU has counters for.
CROWD = [["instructions:u", "instructions:u"]] * 17

_NOBODY = 65534


def instructions(rounds: int) -> int:
    """The user-mode instructions of the loop program."""
    return 100 * rounds + LOOP_OVERHEAD


def exactly(count: float) -> object:
    """The guest counts exactly. A real PMU adds a few for each interrupt and page fault."""
    return count if IN_GUEST else pytest.approx(count, abs=500 + count * 1e-4)


def estimate_of(count: float) -> object:
    """Scaling assumes a steady speed, which only the guest's CPU keeps."""
    return pytest.approx(count, rel=0.01 if IN_GUEST else 0.05)


def perfloom(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [sys.executable, "-m", "profiler", *arguments], capture_output=True, text=True
    )


def stat_json(*arguments: str) -> Any:
    result = perfloom("stat", "--json", "-o", "-", *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@contextmanager
def setting(name: str, value: int) -> Iterator[None]:
    assert IN_GUEST, "only the guest's settings may be changed"
    path = Path("/proc/sys/kernel", name)
    before = path.read_text()
    path.write_text(str(value))
    try:
        yield
    finally:
        path.write_text(before)


@contextmanager
def ordinary_user(paranoid: int) -> Iterator[None]:
    """Root stays only as the saved id, which gives no capability and does not survive an exec."""
    with setting("perf_event_paranoid", paranoid):
        os.setresgid(_NOBODY, _NOBODY, 0)
        os.setresuid(_NOBODY, _NOBODY, 0)
        try:
            yield
        finally:
            os.setresuid(0, 0, 0)
            os.setresgid(0, 0, 0)


@contextmanager
def counters_held(programs: Path, count: int) -> Iterator[None]:
    assert IN_GUEST, "only the guest's counters may be taken from other programs"
    command = [programs / "hold", str(count)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout
        assert holder.stdout.readline() == b"holding\n"
        yield
