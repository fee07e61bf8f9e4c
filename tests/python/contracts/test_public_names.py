"""What users can rely on is listed in public_names.txt, and is in the manual."""

import contextlib
import pickle
import re
import sys
from collections.abc import Mapping
from pathlib import Path

import public_names
import pytest
from builder.ranks import write_ring
from builder.stacks import Entry, Hit, write
from helpers import PERFLOOM, descendants, output_of, python, wait_for
from mpi_helpers import CHECKOUT, mpi_tool
from public_names import EVENT, LISTING, exported, is_ours, members

import profiler
from profiler import service

RENEW = "describe it in docs/, and run `python tests/python/support/public_names.py`"


def lines_of(path):
    return [line for line in path.read_text().splitlines() if line and not line.startswith("#")]


def test_the_public_names_are_those_of_the_listing(tmp_path):
    output_of([sys.executable, public_names.__file__, tmp_path / "found"], timeout=None)
    wait_for(lambda: not descendants(), "the service to exit")
    promised, found = set(lines_of(LISTING)), set(lines_of(tmp_path / "found"))
    gone, new = ("\n".join(sorted(lines)) for lines in (promised - found, found - promised))
    assert not gone, (
        f"These lines of {LISTING.name} no longer hold:\n{gone}\nThese are new:\n{new}\n"
        "To remove or change a line breaks users, so keep the old form working. If you have only "
        f"added an optional parameter or a choice, or a column at the end, {RENEW}."
    )
    assert not new, (
        f"These are not in {LISTING.name}:\n{new}\nMake each private, or else {RENEW}. "
        "It is then kept for ever."
    )


def names_in(line):
    """The words of a line that a user would look up."""
    if line.startswith("perfloom "):
        return re.findall(r"(?<![\w.-])-{0,2}[a-z][\w-]*|(?<!\S)-[A-Z]\b", line)
    if line.startswith(("pyperfdump", "scorep", "mpiprof")):
        line = line.partition("(")[0]  # The parameters are those of the original.
    if re.match(
        r"(stat|export|compare|jobs|list|metric|to_pandas|perfloom\.h|lib\w+\.so)\b.*: ", line
    ):
        line = line.partition(": ")[2]
    else:
        line = re.sub(r"=('[^']*'|[\w.]+)|\*\w+|: (?!tuple of).*|\._\w+", "", line)
    ordinary = {"tuple", "of", "void", "const", "char", "explicit", "class", "namespace", "GET"}
    return set(re.findall(r"[A-Za-z_]\w*", line)) - ordinary


def test_each_is_in_the_manual():
    manual = "\n".join(page.read_text() for page in CHECKOUT.glob("docs/*.md"))
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", manual, re.DOTALL))
    known = {*re.findall(r"\w+", code), *re.findall(r"[\w-]+", code)}
    assert not {name: line for line in lines_of(LISTING) for name in {*names_in(line)} - known}


def results_within(value, seen):
    """All objects of ours that can be reached from it by public attributes."""
    if is_ours(type(value)) and type(value) not in seen:
        seen[type(value)] = value
        for name in dir(value):
            if name[0] != "_":
                with contextlib.suppress(profiler.ArgumentError):  # A launch has no `samples`.
                    results_within(getattr(value, name), seen)
    if isinstance(value, Mapping | list | profiler.EventList):
        for item in value.values() if isinstance(value, Mapping) else value:
            results_within(item, seen)
    return seen


@pytest.mark.usefixtures("stops_service")
def test_every_result_is_of_a_public_class_and_has_no_other_names():
    perf = profiler.profiler(["true"], [EVENT])
    repeats = perf.repeat(2, 0.001)
    write_ring("launch.loom", 2, rounds=1)
    launch = profiler.load("launch.loom")
    one = profiler.load(write(Path("one.loom"), [Hit(1, "main")], regions=[Entry("solve", 0, 2)]))
    with perf.stream() as stream:
        results = [stream, *stream, perf, repeats, profiler.compare(repeats, repeats), launch, one]
    results += *launch.mpi.messages(), *one.regions.spans(), *one.stacks.each_sample()
    results += one.regions, one.stacks
    results += profiler.list_events(EVENT), perf.detach("job").wait(), service.status()

    names = [getattr(module, name) for module in (profiler, service) for name in module.__all__]
    classes = {kind for kind in names if isinstance(kind, type) and not issubclass(kind, Exception)}
    reached = set()
    for kind, value in results_within(results, {}).items():
        public = next((base for base in kind.__mro__ if base in classes), None)
        assert public, kind
        foreign = {name for base in kind.__mro__ if not is_ours(base) for name in dir(base)}
        assert {name for name in dir(value) if name[0] != "_"} <= {*members(public), *foreign}
        reached.add(public)
    assert classes - reached == {profiler.regions, profiler.trace, profiler.StackSampling}


def test_pickles_name_the_public_place_of_a_class_that_nobody_has_imported():
    code = """
        import importlib, profiler
        for module, names in profiler._LAZY.items():
            for name in names:
                found = getattr(importlib.import_module(f"profiler.{module}"), name)
                if isinstance(found, type) and found.__module__ != "profiler":
                    print(name)
    """
    assert output_of(python(code)).split() == []
    assert b"profiler._" not in pickle.dumps([service.Job, service.Status, profiler.Samples])


def test_the_interposer_exports_only_the_names_of_mpi(monkeypatch):
    monkeypatch.setenv("MPICC", mpi_tool("mpicc"))
    names = exported(output_of([*PERFLOOM, "config", "--mpi"]).strip())
    assert "MPI_Send" in names
    assert [name for name in names if not re.match("P?MPIX?_", name, re.IGNORECASE)] == []
