"""Work whose true counts are known, for the tests of regions and for the scripts that they run."""

import ctypes
import mmap

FAULTS = "page-faults"
#: The page faults that an interpreter adds to a region, at most. A fork has to copy its pages.
PYTHON_NOISE = 300

# It has a page to itself, as memset's masked stores can trip a breakpoint near their target.
_cell = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE)
#: Counts `write` and nothing else, in this process and its forks.
WRITES = f"mem:{ctypes.addressof(ctypes.c_char.from_buffer(_cell, 1024)):#x}:w:u"


def write(count):
    for _ in range(count):
        _cell[1024] = 1


def touch(pages):
    """One page fault for each page."""
    with mmap.mmap(-1, pages * mmap.PAGESIZE, mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        for offset in range(0, len(memory), mmap.PAGESIZE):
            memory[offset] = 1


def figures(result):
    """The calls, and the inclusive and exclusive writes, of each name."""
    return {
        name: (found.calls, found.totals[WRITES], found.exclusive.totals[WRITES])
        for name, found in result.items()
    }


def has_faults(found, pages):
    count = found.totals[FAULTS]
    return found.status[FAULTS] == "exact" and pages <= count <= pages + PYTHON_NOISE


def calls(result):
    return {name: found.calls for name, found in result.items()}


def script(code, *arguments):
    """The command that runs `code` from app.py in the working folder, with the usual names."""
    import os
    import sys
    import textwrap

    with open("app.py", "w") as file:
        file.write(
            "import json, os, resource, signal, sys, threading, time\n"
            f"sys.path.append({os.path.dirname(__file__)!r})\n"
            "from region_helpers import *\n"
            "from profiler import region, regions\n"
            "def wait_for_file(name):\n"
            "    while not os.path.exists(name): time.sleep(0.002)\n"
            "def in_thread(function):\n"
            "    thread = threading.Thread(target=function)\n"
            "    thread.start()\n"
            "    thread.join()\n"
            f"{textwrap.dedent(code)}"
        )
    return [sys.executable, os.path.abspath("app.py"), *map(str, arguments)]


def record(command, *options, **how):
    """Records page faults into run.loom, and returns the finished `perfloom record`."""
    from helpers import perfloom

    return perfloom("record", "-e", FAULTS, *options, "--", *command, **how)


def recorded(command, *options, **how):
    """The regions of a recording that went well."""
    from profiler import load

    result = record(command, *options, **how)
    assert result.returncode == 0, result.stderr
    recording = load("run.loom")
    assert recording.complete
    return recording.regions


def build(compiler, source, output, *options):
    """As the manual says, with the flags of `perfloom config`."""
    import shlex

    from helpers import PERFLOOM, output_of

    flags = shlex.split(output_of([*PERFLOOM, "config", "--cflags", "--libs"]))
    output_of([compiler, *options, *flags, source, "-o", output])
    return str(output)
