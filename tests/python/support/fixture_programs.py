"""Fixtures that compile the programs in tests/fixtures."""

import functools
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from helpers import (
    CHECKOUT,
    output_of,
)
from region_helpers import build
from stack_helpers import build_callers

SOURCES = CHECKOUT / "tests" / "fixtures"
MARKED_FLAGS = ["-std=c11", "-D_GNU_SOURCE", "-O1", "-pthread", f"-I{SOURCES.parent.parent}"]


@pytest.fixture(scope="session")
def public_folder():
    """A folder that every user can read, unlike pytest's own."""
    with tempfile.TemporaryDirectory(prefix="perfloom-tests-") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture(scope="session")
def program(public_folder):
    """program("NAME") is the path of tests/fixtures/NAME.c, compiled."""

    @functools.cache
    def build(name):
        path = public_folder / name
        flags = ["-std=c11", "-D_GNU_SOURCE", "-O1", "-pthread", "-fno-pie", "-no-pie"]
        output_of(["cc", *flags, "-o", path, SOURCES / f"{name}.c"])
        path.chmod(0o755)
        return str(path)

    return build


@pytest.fixture(scope="session")
def workload(program):
    """workload("threads", 4, "pages", 5000) is a command. See workload.c for the steps."""
    path = program("workload")
    return lambda *steps: [path, *map(str, steps)]


@pytest.fixture(scope="session")
def watched_address(workload):
    """Of the variable that the steps `writes` and `reads` access, such as "0x404028"."""
    return output_of(workload("address", "-")).strip()


@pytest.fixture(scope="session")
def marked(public_folder):
    """marked("nest", 1000) is a command that has regions. See marked.c for the scenarios."""
    path = build("cc", SOURCES / "marked.c", public_folder / "marked", *MARKED_FLAGS)
    os.chmod(path, 0o755)
    return lambda *words: [path, *map(str, words)]


@pytest.fixture(scope="session")
def confined(public_folder):
    """confined("user", 65534, "mark", 3) is a command. See confined.c for the steps.

    Its libraries lie beside it, where every user can read them.
    """
    flags = [*MARKED_FLAGS, f"-Wl,--disable-new-dtags,-rpath,{public_folder}"]
    path = build("cc", SOURCES / "confined.c", public_folder / "confined", *flags)
    for library in re.findall(r"=> (.*/site-packages/.*) \(", output_of(["ldd", path])):
        os.chmod(shutil.copy(library, public_folder), 0o755)
    os.chmod(path, 0o755)
    return lambda *words: [path, *map(str, words)]


@pytest.fixture(scope="session")
def marked_library(public_folder):
    flags = [*MARKED_FLAGS, "-shared", "-fPIC", "-fopenmp"]
    return build("cc", SOURCES / "marked.c", public_folder / "libmarked.so", *flags)


@pytest.fixture(scope="session")
def callers(public_folder):
    """callers("faults", 400, "split") is a command with known stacks. See callers.c."""
    path = build_callers(public_folder / "callers")
    return lambda *words: [path, *map(str, words)]
