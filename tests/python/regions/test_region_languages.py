"""C, C++ and Fortran, built with the flags of `perfloom config`."""

import ctypes
import os
import shutil
from pathlib import Path

import pytest
from helpers import output_of, perfloom
from region_helpers import FAULTS, build, calls, has_faults, recorded, touch

from profiler import region, regions

pytestmark = pytest.mark.usefixtures("in_tmp_path")
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def compiled(compiler, name, code, *options):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    Path(name).write_text(code)
    return [build(compiler, name, Path("app").absolute(), *STRICT, *options)]


@pytest.mark.parametrize("scope", ["process", "thread"])
def test_regions_in_c_nest(marked, scope):
    found = recorded(marked("nest", 1000), "--region-scope", scope)
    assert calls(found) == {"outer": 1, "inner": 1}
    assert has_faults(found["outer"], 3000)
    assert has_faults(found["outer"].exclusive, 1000)
    assert has_faults(found["inner"], 2000)


def test_a_program_runs_alone_with_no_set_up_and_writes_nothing(marked):
    assert output_of(marked("nest", 10), env={}) == ""
    assert os.listdir() == []


def test_the_header_suits_old_c_and_null_is_a_name():
    code = """#include <perfloom.h>
        int main(void) { perfloom_region_begin(0); perfloom_region_end(0); return 0; }
    """
    assert calls(recorded(compiled("cc", "app.c", code, "-std=c89"))) == {"": 1}


def test_a_guard_in_cxx_lasts_to_the_end_of_its_scope():
    code = """#include <perfloom.h>
        int main() {
            perfloom::region all("all");
            try { perfloom::region guard("throws"); throw 1; } catch (int) {}
            perfloom::region last("last");
        }
    """
    spans = list(recorded(compiled("g++", "app.cc", code, "-std=c++11")).spans())
    assert [span.name for span in spans] == ["throws", "last", "all"]
    assert spans[2].begin <= spans[0].begin <= spans[0].end <= spans[1].begin


def test_fortran_needs_no_module_and_its_padding_is_dropped():
    code = """program app
        character(len=2000) :: name = "solve"
        call perfloom_region_begin(name)
        call perfloom_region_end("solve")
        name = repeat("x", 2000)
        call perfloom_region_begin(name)
        call perfloom_region_end(name)
        end program
    """
    found = recorded(compiled("gfortran", "app.f90", code))
    assert calls(found) == {"solve": 1, "x" * 1021 + "...": 1}
    assert not any(each.unfinished for each in found.values())


def test_the_regions_of_a_library_nest_with_those_of_python(marked_library):
    library = ctypes.CDLL(marked_library)
    with regions([FAULTS], scope="thread") as r, region("python"):
        touch(500)
        library.nest(1000)
    assert has_faults(r["python"], 3500)
    assert has_faults(r["python"].exclusive, 500)
    assert has_faults(r["inner"], 2000)


def test_config_prints_only_what_is_asked_for():
    (include,) = perfloom("config", "--cflags").stdout.split()
    assert Path(include.removeprefix("-I"), "perfloom.h").is_file()
    libraries = perfloom("config", "--libs").stdout.split()
    assert ("-lperfloom" in libraries, include in libraries) == (True, False)
    result = perfloom("config")
    assert (result.returncode != 0, result.stdout) == (True, "")
    assert "--cflags, --libs or both" in result.stderr
