"""Say what can be measured here, what can't, and how to change that.

example:
  perfloom doctor
"""

import argparse
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

from profiler._base.errors import ProfilerError, ProfilerWarning
from profiler._base.plain_text import wrap
from profiler._counters.catalogue import check_event
from profiler._counters.summary import facts_of
from profiler._measure.profiler import profiler

_SHELL = ["/bin/sh", "-c", ":"]
_PRIVILEGES = 1 << 21 | 1 << 38  # CAP_SYS_ADMIN and CAP_PERFMON

# What users want to measure, and an event that stands for it.
_ABILITIES = {
    "Software events": "task-clock",
    "Kernel mode": "page-faults:k",
    "Context switches": "context-switches",
    "Hardware counters": "instructions",
    "Tracepoints": "sched:sched_switch",
    "Breakpoints": "mem:0x1000:w",
    "The whole machine": "SYSTEMWIDE:page-faults",
    "Energy": "power/energy-pkg/",
    "Generic PAPI names": "PAPI_TOT_INS",
    "Other PAPI names": "PAPI_L2_DCM",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """There are none."""


def _read(path: str) -> str:
    try:
        return Path(path).read_text(errors="replace").strip()
    except OSError:
        return ""


def _fields(path: str) -> dict[str, str]:
    lines = (line.partition(":") for line in _read(path).splitlines())
    return {key.strip(): value.strip() for key, _, value in lines}


def _confinement() -> Iterator[str]:
    status = _fields("/proc/self/status")
    if status.get("Seccomp", "0") != "0":
        yield "a seccomp filter"
    if _read("/proc/self/uid_map").split()[2:] not in ([], ["4294967295"]):
        yield "a user namespace, whose capabilities don't count"
    elif os.geteuid() == 0 and not int(status.get("CapEff", "0"), 16) & _PRIVILEGES:
        yield "root without CAP_PERFMON, which counts as an ordinary user"


def _machine() -> Iterator[tuple[str, str]]:
    cpu = _fields("/proc/cpuinfo")
    system = os.uname()
    virtual = ", in a virtual machine" if "hypervisor" in cpu.get("flags", "").split() else ""
    yield "Kernel", f"Linux {system.release} on {system.machine}"
    yield "CPU", f"{os.cpu_count()} x {cpu.get('model name', system.machine)}{virtual}"
    kinds = sorted(Path("/sys/bus/event_source/devices").glob("*/cpus"))
    if len(kinds) > 1:
        cores = ", ".join(f"{kind.parent.name} (CPUs {_read(str(kind))})" for kind in kinds)
        yield "Hybrid", f"{cores}; a generic event is counted on all, and added"
    if _read("/proc/sys/kernel/nmi_watchdog") == "1":
        yield "PMU", "the NMI watchdog holds one counter; kernel.nmi_watchdog=0 frees it"
    paranoid = _read("/proc/sys/kernel/perf_event_paranoid") or "unknown"
    yield "User", f"uid {os.geteuid()}, with perf_event_paranoid at {paranoid}"
    if confinement := ", ".join(_confinement()):
        yield "Sandbox", confinement


def _try_event(name: str) -> tuple[bool, str]:
    try:
        event = check_event(name)
    except ProfilerError as error:
        return False, str(error)
    return event.supported, event.reason or f"such as {name}{', in user mode' * event.user_only}"


def _try_run() -> tuple[bool, str]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ProfilerWarning)
            data = profiler(_SHELL, ["task-clock", "page-faults"]).run()
    except ProfilerError as error:
        return False, str(error)
    faults = data.totals["page-faults"]
    return bool(faults), f"perfloomd counted {faults} page faults in a run of /bin/sh"


def _try_overflow() -> tuple[bool, str]:
    try:
        data = profiler(_SHELL, ["page-faults"]).run(every=("page-faults", 10))
    except ProfilerError as error:
        return False, str(error)
    if data[0] != [10]:
        return False, "only by polling the counters, because the kernel gave no sample."
    return True, "exact while the target has one thread"


def _try_stacks() -> tuple[bool, str]:
    try:
        settings = facts_of(profiler(_SHELL, ["page-faults"]).run(stacks=True)).run["stacks"]
    except ProfilerError as error:
        return False, str(error)
    mode = "with the kernel's frames" if settings["modes"] & 2 else "in user mode"
    return True, f"on {settings['event']}, {mode}, up to {settings['bytes'] >> 10} KiB deep"


def _try_short_periods() -> tuple[bool, str]:
    if len(os.sched_getaffinity(0)) > 1:
        return True, "down to 10 us, while one CPU is free for the sampler"
    return False, "below 50 us the sampler needs a CPU of its own. Allow two, as with taskset."


def run(arguments: argparse.Namespace) -> int:
    for label, fact in _machine():
        print(f"{label:<8}{fact}")
    print()
    works = _try_run()
    findings = {label: _try_event(name) for label, name in _ABILITIES.items()}
    findings |= {
        "Rows every N events": _try_overflow(),
        "Call stacks": _try_stacks(),
        "Short periods": _try_short_periods(),
        "A test run": works,
    }
    first_with: dict[str, str] = {}
    for label, (is_possible, detail) in findings.items():
        same = first_with.setdefault(detail, label)
        text = detail if same == label else f"as for {same}."
        print(wrap(f"{'yes' if is_possible else 'no':<5}{label:<21}{text}", hang=" " * 26))
    if works[0]:
        print("\nNext: perfloom stat -- COMMAND")
    return 0 if works[0] else 1
