"""Runs scripts under `python -m scorep`, and reads the results with their formats' own readers."""

import os
import re
import shutil
import sys
import textwrap
from collections import Counter
from pathlib import Path

import pytest
from helpers import execute

SCOREP = [sys.executable, "-m", "scorep"]


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text))


def environment(**variables):
    """A trace and a profile go to `exp`. A variable that is None is unset."""
    inherited = {name: value for name, value in os.environ.items() if "SCOREP_" not in name}
    usual = {"SCOREP_EXPERIMENT_DIRECTORY": "exp", "SCOREP_ENABLE_TRACING": "true"}
    return {k: v for k, v in (inherited | usual | variables).items() if v is not None}


def attempt(script, *options, **variables):
    write("app.py", script)
    return execute([*SCOREP, *options, "app.py"], env=environment(**variables))


def run(script, *options, **variables):
    """For a run that must succeed with nothing on standard error. Returns its output."""
    result = attempt(script, *options, **variables)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def otf2_print(*options, folder="exp"):
    if not shutil.which("otf2-print"):
        pytest.skip("otf2-print is missing. Install otf2-tools.")
    result = execute(["otf2-print", *options, f"{folder}/traces.otf2"])
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def paths(folder="exp"):
    """The call path of each entry, such as "__main__:<module> > user:a". Checks the nesting."""
    stacks, found = {}, []
    events = r'^(ENTER|LEAVE) +(\d+) +\d+ +Region: "(.*)" <'
    for kind, location, name in re.findall(events, otf2_print(folder=folder), re.MULTILINE):
        stack = stacks.setdefault(location, [])
        if kind == "ENTER":
            stack.append(name)
            found.append(" > ".join(stack))
        else:
            assert stack.pop() == name
    assert not any(stacks.values())
    return found


def entries(folder="exp"):
    return Counter(path.rpartition(" > ")[2] for path in paths(folder))


def profiled(metric="visits", path="exp/profile.cubex"):
    """The metric's sum for each region."""
    from pycubexr import CubexParser

    sums = Counter()
    with CubexParser(path) as cube:
        values = cube.get_metric_values(cube.get_metric_by_name(metric))
        nodes = list(cube.get_root_cnodes())
        for node in nodes:
            nodes += node.get_children()
            sums[cube.get_region(node).name] += values.value(node)
    return sums
