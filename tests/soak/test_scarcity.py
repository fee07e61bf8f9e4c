"""With too little of a resource, the result is right or says what to do, and nothing is left."""

import json
import mmap
import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from helpers import IS_ROOT, execute, perfloom

from profiler import profiler

from .activities import FORMATS, MEASURING

NAMES = [each.__name__ for each in MEASURING]
WRITING = ["stream", "save", "record", "stacks", "marks", "own_regions", "calls", "job"]
FULL_DISK = "Free some space|No space left on device. Give another"


def some_long(names, *long):
    return [pytest.param(name, marks=[pytest.mark.long] * (name in long)) for name in names]


class Trial(NamedTuple):
    amount: int
    kind: str
    text: str
    names: list[str]


@pytest.fixture
def sweep(workload, marked):
    """Returns the trials, once it has checked that each that fell short gave the remedy."""

    def run(what, activity, step, remedy, prefix=(), growth=0, **variables):
        arguments = what, activity, str(step), str(growth), *workload(), *marked()
        variables["PYTHONPATH"] = str(Path(__file__).parent.parent)
        command = [*prefix, sys.executable, "-m", "soak.sweep", *arguments]
        result = execute(command, env=os.environ | variables, timeout=None)
        trials = [Trial(*json.loads(line)) for line in result.stdout.splitlines()]
        assert result.returncode == 0, f"after {trials[-1:]}: {result.stderr}"
        faults = [
            f"With {trial.amount}: {trial.text}"
            for trial in trials
            if trial.kind != "right"
            and not (trial.kind == "told" and re.search(remedy, trial.text))
        ]
        assert not faults, "\n".join(faults)
        assert trials[-1].kind == "right"
        for trial in trials:
            assert set(trial.names) <= {"run.loom", "run.log", "out", "out.def", "out.otf2"}, trial
        print(f"{len(trials)} trials, {sum(t.kind == 'told' for t in trials)} refused")
        return trials

    return run


@pytest.fixture
def on_small_disk():
    """The start of a command that works in a file system of its own."""
    os.mkdir("disk")
    mount = "mount -t tmpfs -o size=4m,nr_inodes=100 tmpfs disk"
    private = ["unshare", "--mount", *["--map-root-user"] * (not IS_ROOT), "sh", "-c"]
    if (trial := execute([*private, mount])).returncode:
        pytest.skip(f"no small file system can be mounted: {trial.stderr.strip()}")
    return [*private, f'{mount} && cd disk && exec "$@"', "sh"]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A recording with something for each export."""
    path = tmp_path_factory.mktemp("source") / "source.loom"
    code = "def f(n): return n < 2 or f(n - 1) + f(n - 2)\nf(15)"
    result = perfloom(
        "record",
        "-I1",
        "-g",
        "--stack-event",
        "page-faults:u",
        "--stack-period",
        "20",
        "--calls",
        "-o",
        path,
        "--",
        sys.executable,
        "-c",
        code,
    )
    assert result.returncode == 0, result.stderr
    return str(path)


@pytest.mark.parametrize("activity", NAMES)
def test_few_descriptors(sweep, activity):
    trials = sweep("descriptors", activity, 1, "ulimit -n")
    assert trials[0].kind == "told"


@pytest.mark.parametrize("activity", some_long(NAMES, "every", "attach", "save", "marks"))
def test_little_address_space(sweep, activity, amount, chance):
    step = amount(chance.randrange(32, 128), 4) * mmap.PAGESIZE
    sweep("address-space", activity, step, "ulimit -v|MemoryError", growth=amount(100, 3))


@pytest.mark.parametrize("activity", ["every", "stacks"])
def test_little_locked_memory(sweep, workload, activity, amount):
    # Its rings use up what the kernel grants each user before it looks at the limit.
    with profiler(workload("await", "never"), ["task-clock"]).stream(output="other", stacks=True):
        sweep("locked-memory", activity, mmap.PAGESIZE, "ulimit -l", growth=amount(100, 0))


@pytest.mark.parametrize("what", some_long(["disk", "inodes"], "inodes"))
@pytest.mark.parametrize("activity", WRITING)
def test_a_full_disk(sweep, on_small_disk, activity, what, amount, chance):
    step = mmap.PAGESIZE if what == "disk" else 1
    growth = amount(chance.randrange(30, 100), 0) if what == "disk" else 0
    trials = sweep(what, activity, step, FULL_DISK, on_small_disk, growth)
    assert trials[0].kind == "told"


@pytest.mark.parametrize("name", some_long(FORMATS, "json", "pstats", "folded", "pprof"))
def test_an_export_to_a_full_disk(sweep, on_small_disk, source, name, amount):
    growth = amount(200, 0)
    trials = sweep(
        "disk", name, mmap.PAGESIZE, FULL_DISK, on_small_disk, growth, SOAK_SOURCE=source
    )
    assert trials[0].kind == "told"
    assert [trial for trial in trials if trial.kind == "told" and trial.names] == []
