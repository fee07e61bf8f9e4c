"""The examples in the manual run."""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest
from helpers import CHECKOUT, descendants, output_of, wait_for
from mpi_helpers import OPTIONS, mpi_tool

PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


EXAMPLES = [
    pytest.param(language, code, id=f"{page.name}-{number}")
    for page in PAGES
    for number, (language, code) in enumerate(blocks(page))
    if language in ("python", "sh") and "./dev" not in code
]
#: Stands for the reader's own program, as both ./app and app.py.
APP = f"""#!{sys.executable}
import os

def work():
    return sum(range(2_000_000))

work()
if "OMPI_COMM_WORLD_SIZE" in os.environ:
    from mpi4py import MPI
    MPI.COMM_WORLD.allreduce(work())
"""


def add_program(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_an_example_runs(language, code, stops_service, socket_path, tmp_path):
    for name in ("app", "app.py"):
        add_program(tmp_path / name, APP)
    if "mpiexec" in code:
        launcher = shlex.join([mpi_tool("mpiexec"), *OPTIONS["openmpi"]])
        add_program(tmp_path / "bin/mpiexec", f'#!/bin/sh\nexec {launcher} "$@"\n')
    env = os.environ | {
        "PATH": f"{tmp_path}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "OMPI_MCA_orte_tmpdir_base": str(socket_path.parents[1]),
    }
    command = [sys.executable, "-c", code] if language == "python" else ["sh", "-ec", code]
    output_of(command, env=env)
    if "mpiexec" in code:
        wait_for(lambda: not descendants(), "the ranks to exit")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_example_hides_from_that_test(page):
    for language, code in blocks(page):
        assert language in ("python", "sh", "text", "json", "ini")
        if language == "text":
            # A synopsis has brackets.
            assert not re.search(r"^(\$ )?(perfloom|python|mpiexec) [^\[\n]*$", code, re.MULTILINE)


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\(docs/([\w.]+)\)", PAGES[0].read_text(), re.MULTILINE)
    assert sorted(listed) == [page.name for page in PAGES[1:]]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./]+)(?:#([\w-]+))?\)", page.read_text()):
        text = (page.parent / file).read_text(errors="replace")  # It may be a picture.
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
        assert anchor in ["", *anchors]
