"""What this machine allows, running things in other processes, and watching those processes."""

import os
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from typing import NamedTuple

import pytest

#: Seconds after which something that should take a moment counts as hung.
PATIENCE = 60
#: Page faults by which two runs of one program differ, as addresses are randomised.
FAULT_NOISE = 20
SUPPORT = Path(__file__).resolve().parent
CHECKOUT = SUPPORT.parents[2]
PERFLOOM = [sys.executable, "-m", "profiler"]

#: The user and group that root becomes, to have no privileges.
NOBODY = 65534
IS_ROOT = os.geteuid() == 0
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
MAY_COUNT_KERNEL = IS_ROOT or PARANOID < 2
HAS_PMU = any(
    pmu.name == "cpu" or (pmu / "cpus").exists()
    for pmu in Path("/sys/bus/event_source/devices").iterdir()
)

needs_kernel_mode = pytest.mark.skipif(
    not MAY_COUNT_KERNEL, reason="counting kernel mode needs root or perf_event_paranoid 1"
)
needs_pmu = pytest.mark.skipif(not HAS_PMU, reason="this machine has no hardware PMU")
needs_no_pmu = pytest.mark.skipif(HAS_PMU, reason="this machine has a hardware PMU")


def require_event(name):
    """Skips the test, with the reason, if this user can't count the event here."""
    from profiler import list_events

    event = list_events("task-clock")[name]
    if not event.supported:
        pytest.skip(f"{name}: {event.reason}")


def wait_for(condition, what):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)
    return value


def announced(path, count=1):
    """Waits for `count` processes to take the workload's step `announce`, and returns the pids."""

    def pids():
        lines = path.read_text().split() if path.exists() else []
        return len(lines) >= count and [int(line) for line in lines]

    return wait_for(pids, f"{count} processes to start")


def execute(command, **options):
    """`subprocess.run`, with the output captured as text."""
    options = {"capture_output": True, "text": True, "timeout": PATIENCE, **options}
    return subprocess.run([os.fspath(word) for word in command], **options)


def perfloom(*arguments, **options):
    return execute([*PERFLOOM, *arguments], **options)


def python(code, *arguments):
    """The command that runs `code` in a new interpreter."""
    return [sys.executable, "-c", textwrap.dedent(code), *map(os.fspath, arguments)]


def output_of(command, **options):
    result = execute(command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def copy_package(folder):
    """The installed package, with the module and the libraries that lie beside it."""
    import profiler

    package = Path(profiler.__file__).parent
    for source in (package, package.with_name("perfloom.libs")):
        if source.exists():
            shutil.copytree(source, Path(folder, source.name))
    for module in package.parent.glob("_perfloom_*.py"):
        shutil.copy(module, folder)


def unwrapped(text):
    return " ".join(text.split())


class Process(NamedTuple):
    pid: int
    name: str
    state: str
    parent: int


def process(pid):
    """None if there is no such process."""
    try:
        stat = Path(f"/proc/{pid}/stat").read_text(errors="replace")
    except OSError:
        return None
    name, _, rest = stat.partition("(")[2].rpartition(")")
    state, parent = rest.split()[:2]
    return Process(int(pid), name, state, int(parent))


def descendants(zombies=False):
    """Of this process. It adopts orphans, so nothing that a test starts gets out of sight."""
    everyone = [p for pid in os.listdir("/proc") if pid.isdigit() and (p := process(pid))]
    found, parents = [], {os.getpid()}
    while children := [p for p in everyone if p.parent in parents]:
        found += children
        parents = {p.pid for p in children}
    return [p for p in found if zombies or p.state != "Z"]


def descendant(name):
    (pid,) = (p.pid for p in descendants() if p.name == name)
    return pid


def descriptors():
    links = (Path("/proc/self/fd", fd) for fd in os.listdir("/proc/self/fd"))
    return {int(link.name): os.readlink(link) for link in links if link.is_symlink()}


def peak_memory(pid):
    """In bytes."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def io_of(pid):
    """Such as "rchar", the bytes that it has read, and "syscr", the calls that read them."""
    lines = Path(f"/proc/{pid}/io").read_text().splitlines()
    return {name: int(value) for name, value in (line.split(": ") for line in lines)}
