"""Fixtures. The tests run against the installed package and the real kernel."""

import json
import os
import textwrap

import pytest
from fixture_programs import *  # noqa: F403
from helpers import (
    IS_ROOT,
    NOBODY,
    announced,
    copy_package,
    output_of,
    python,
)
from isolation import *  # noqa: F403

import profiler

# The interpreter may lie where only root can read, so all is imported before privileges go.
BECOME_ORDINARY = f"""
import importlib, json, os, pkgutil, resource, sys, warnings
sys.path.insert(0, sys.argv.pop(1))
import profiler
need_numpy = "numpy_columns", "dataframes", "mean_timeline", "plots"
for module in pkgutil.walk_packages(profiler.__path__, "profiler."):
    if set(need_numpy).isdisjoint(module.name.split(".")) and "__main__" not in module.name:
        importlib.import_module(module.name)
import linecache, locale, tokenize, traceback
if os.geteuid() == 0:
    os.setgroups([])
    os.setgid({NOBODY})
    os.setuid({NOBODY})
from profiler import *
"""


@pytest.fixture(scope="session")
def as_ordinary_user(public_folder):
    """Runs code without privileges, with the API imported, and returns its variable `result`."""
    library = public_folder / "library"
    copy_package(library)
    if IS_ROOT:
        output_of(["chmod", "-R", "a+rX", library])

    def run(code, *arguments):
        script = f"{BECOME_ORDINARY}{textwrap.dedent(code)}\nprint(json.dumps(result))"
        return json.loads(output_of(python(script, library, *arguments), cwd=public_folder))

    return run


@pytest.fixture
def at_terminal(spawn):
    """Starts a command in the foreground of a new terminal. Returns it, and the keyboard."""
    master, slave = os.openpty()
    with open(master, "wb", buffering=0) as keyboard, open(slave, "rb") as terminal:
        yield lambda command, **options: (
            spawn(["setsid", "--ctty", *command], stdin=terminal, **options),
            keyboard,
        )


@pytest.fixture
def start_job(stops_service, workload, tmp_path):
    """start_job("NAME", STEP...) returns a job and its program's pid, once the steps are taken.

    The program then waits for the file NAME.go.
    """

    def start(name, *steps, period=0.01, events=("page-faults",), **options):
        mark = tmp_path / f"{name}.pid"
        mark.unlink(missing_ok=True)
        command = workload(*steps, "announce", mark, "await", f"{name}.go")
        job = profiler.profiler(command, events).detach(name, period, **options)
        return job, announced(mark)[0]

    return start
