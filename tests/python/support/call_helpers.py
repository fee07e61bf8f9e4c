"""Runs programs under the tracer. Each is a process of its own, as the hooks leave marks on one."""

import os
import sys
import textwrap
from pathlib import Path

import pytest
from helpers import execute, perfloom

from profiler import load

#: Seconds. What a test shows to be outside a call is a nap, so only a stall this long can fail it.
NAP = 0.2

PRELUDE = f"""\
import os, signal, sys, threading, time
from profiler import _native, load, region, trace
def leaf(): pass
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
def nap(): time.sleep({NAP})
def repeat(count):
    for _ in range(count): leaf()
def wait_for_file(name):
    while not os.path.exists(name): time.sleep(0.002)
"""

#: Up to Python 3.11, these are two hooks.
both_hooks = pytest.mark.parametrize("c_calls", [False, True], ids=["python", "with C"])
needs_monitoring = pytest.mark.skipif(
    sys.version_info < (3, 12), reason="sys.monitoring came with Python 3.12"
)


def app(code, prelude=PRELUDE):
    """Writes app.py, and returns the command that runs it."""
    Path("app.py").write_text(prelude + textwrap.dedent(code))
    return [sys.executable, os.path.abspath("app.py")]


def run(code, *arguments, **how):
    """The output of a script that traces itself, and that has to end well and quietly."""
    result = execute([*app(code), *map(str, arguments)], **how)
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    return result.stdout


def functions(path="run.loom"):
    recording = load(path)
    assert recording.complete, recording.problems
    return recording.calls


def traced(definitions, statement="main()", **options):
    """The functions of one statement, run under `trace(**options)`."""
    run(f"{textwrap.dedent(definitions)}\nwith trace(**{options!r}):\n    {statement}\n")
    return functions()


def record(command, *options, **how):
    return perfloom("record", "-e", "page-faults", "--calls", *options, "--", *command, **how)


def recorded(command, *options, **how):
    result = record(command, *options, **how)
    assert result.returncode == 0, result.stderr
    return functions()


def counts(found):
    return {name: function.calls for name, function in found.items()}


def own(found):
    """The calls of the script's functions, by their names without the module."""
    return {
        name.removeprefix("__main__")[1:]: calls
        for name, calls in counts(found).items()
        if name.startswith("__main__")
    }


def unfinished(found):
    return {name: function.unfinished for name, function in found.items() if function.unfinished}


def size_of(path="run.loom"):
    return sum(file.stat().st_size for file in Path(path).iterdir())
