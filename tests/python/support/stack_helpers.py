"""Builds tests/fixtures/callers.c, whose work under each caller is known, and samples it."""

import re
from collections import Counter
from pathlib import Path

from helpers import CHECKOUT, output_of

from profiler import StackSampling, profiler

SOURCE = CHECKOUT / "tests" / "fixtures" / "callers.c"
#: The flags of `record` that sample each page fault, so that the counts are exact. With small
#: copies of the stack, a ring holds over 1,500 samples, however late it is read.
EACH_FAULT = ["--stack-event", "page-faults", "--stack-period", "1", "--stack-size", "2K"]


def build_callers(path, *flags):
    """As a distribution would, unless the flags say otherwise, but with debug information."""
    usual = ["-std=c11", "-D_GNU_SOURCE", "-O2", "-g", "-fomit-frame-pointer", "-fPIE", "-pie"]
    output_of(["cc", *usual, *flags, "-pthread", "-o", path, SOURCE, "-ldl"])
    Path(path).chmod(0o755)
    return str(path)


def line_of(mark):
    """The number of the line that ends with `/* line: MARK */`."""
    lines = SOURCE.read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if line.endswith(f"/* line: {mark} */"))


def each_fault(**settings):
    """The same as EACH_FAULT, for `stacks=`."""
    return StackSampling("page-faults", **{"period": 1, "stack_size": 2048, **settings})


def faults_of(command, **settings):
    data = profiler(command, ["page-faults"]).run(stacks=each_fault(**settings))
    assert (data.returncode, data.stacks.lost) == (0, 0)
    return data.stacks


def touching(stacks, *others):
    """The page faults in touch(), by the fixture's own functions that led there."""
    known = {"[cut]", "main", *others, *re.findall(r"\nFRAME .*?(\w+)\(", SOURCE.read_text())}
    found = Counter()
    for path, weight in stacks.select(inlined=False).paths().items():
        names = [name.partition(" (")[0] for name in path]
        if names[-1] == "touch":
            found[" ".join(name for name in names if name in known)] += weight
    return found
