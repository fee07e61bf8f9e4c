"""The names in a recording: of files that are stripped, replaced or gone, and of compiled code."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from helpers import descendant, output_of, perfloom, unwrapped, wait_for
from stack_helpers import (
    EACH_FAULT,
    SOURCE,
    build_callers,
    each_fault,
    faults_of,
    line_of,
    touching,
)

from profiler import load, profiler

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def symbol(path, name):
    lines = (line.split() for line in output_of(["nm", "--defined-only", path]).splitlines())
    return next(int(address, 16) for address, _, found in lines if found == name)


def test_an_inlined_function_has_its_own_frame_and_line(callers):
    stacks = faults_of(callers("faults", 200, "split"))
    poke = stacks["poke"]
    assert (poke.inlined, poke.own_samples, poke.file) == (True, 200, str(SOURCE))
    assert list(poke.lines) == [(str(SOURCE), line_of("poke"))]
    assert list(poke.callers) == ["touch"]
    assert stacks["touch"].module == callers()[0]


def test_a_stripped_function_is_one_offset_however_many_addresses_it_has(callers):
    output_of(["strip", "-o", "stripped", callers()[0]])
    stacks = faults_of(["./stripped", "faults", "200", "split"])
    touch, work = (f"stripped+{symbol(callers()[0], name):#x}" for name in ("touch", "work"))
    assert stacks[touch].own_samples == 200
    assert list(stacks[touch].callers) == [work]
    assert stacks[work].total_samples >= 200
    assert all(path[0] != "[cut]" for path in stacks.paths() if touch in path)


def test_a_separate_debug_file_is_found_by_its_build_id(monkeypatch):
    program = build_callers("./program", "-Wl,--build-id=0xabcdef0123456789")
    os.makedirs("debug/.build-id/ab")
    output_of(["objcopy", "--only-keep-debug", program, "debug/.build-id/ab/cdef0123456789.debug"])
    output_of(["strip", program])
    monkeypatch.setenv("PERFLOOM_DEBUG_PATH", os.path.abspath("debug"))
    assert faults_of([program, "faults", "200", "split"])["poke"].own_samples == 200


def test_a_recording_needs_no_binary(callers):
    shutil.copy(callers()[0], "program")
    assert perfloom("record", *EACH_FAULT, "./program", "faults", "200", "split").returncode == 0
    shutil.copy("/bin/true", "program")
    assert load("run.loom").stacks["poke"].own_samples == 200
    os.remove("program")
    assert "three_quarters" in perfloom("report").stdout


@pytest.mark.parametrize("how", ["cp", "mv"])
def test_a_program_that_is_replaced_during_the_run_has_both_sets_of_names(callers, how):
    shutil.copy(callers()[0], "program")
    build_callers("second", "-Dtouch=touch_anew", "-O0")
    script = "./program faults 100 qsort await go && $0 second program; ./program faults 200 qsort"
    perf = profiler(["sh", "-c", script, how], ["page-faults"])
    with perf.stream(0.01, output="run", stacks=each_fault()) as stream:
        wait_for(lambda: next(stream) and "touch" in load("run").stacks, "the first names")
        Path("go").touch()
        stream.wait()
    stacks = load("run").stacks.select(inlined=False)
    assert (stacks["touch"].own_samples, stacks["touch_anew"].own_samples) == (100, 200)


def test_a_file_that_is_overwritten_while_it_is_read_gets_no_wrong_names(callers):
    shutil.copy(callers()[0], "program")
    renamed = Path("program").read_bytes().replace(b"three_quarters", b"wrong_function")
    Path("renamed").write_bytes(renamed)
    command = ["sh", "-c", "./program faults 100 qsort await go split; cp renamed program"]
    with profiler(command, ["page-faults"]).stream(
        0.01, output="run", stacks=each_fault()
    ) as stream:
        wait_for(lambda: next(stream) and "touch" in load("run").stacks, "the first names")
        os.kill(descendant("perfloom-stacks"), signal.SIGSTOP)
        Path("go").touch()
        stream.wait()
    stacks = load("run").stacks
    assert "wrong_function" not in stacks
    assert stacks["touch"].total_samples == 200
    assert "program was overwritten while it was being read" in unwrapped(repr(stacks))


def test_a_file_that_is_replaced_before_it_is_read_gets_no_wrong_names(callers):
    shutil.copy(callers()[0], "program")
    build_callers("second", "-Dtouch=touch_anew")
    script = "until [ -e go ]; do :; done; ./program faults 100 qsort; mv second program"
    with profiler(["sh", "-c", script], ["page-faults"]).stream(
        output="run", stacks=each_fault()
    ) as stream:
        os.kill(descendant("perfloom-stacks"), signal.SIGSTOP)
        Path("go").touch()
        stream.wait()
    stacks = load("run").stacks
    assert not {"touch", "touch_anew"} & stacks.keys()
    assert any(name.startswith("program+0x") for name in stacks)
    assert "program was removed or replaced before it could be read" in unwrapped(repr(stacks))


@pytest.mark.parametrize(
    ("when", "name"),
    [("early", "made up code"), ("late", "made up code"), ("never", "[unnamed JIT code]")],
)
def test_compiled_code_is_named_by_its_map_and_unwound(callers, when, name):
    data = profiler(callers("faults", 50, "jit", when), ["page-faults"]).run(stacks=each_fault())
    if when != "never":
        os.remove(f"/tmp/perf-{data.pid}.map")  # It is the program's, so it is still there.
    assert touching(data.stacks, name) == {f"main compile {name} work touch": 50}
    assert data.stacks[name].kind == "jit"


def test_cpp_is_demangled():
    Path("a.cc").write_text(
        "namespace n { template <class T> struct box { __attribute__((noinline)) T spin(T turns) {"
        "for (volatile T i = 0; i < turns; i = i + 1) {} return turns; } }; }"
        "int main(int count, char **) { return !n::box<long>().spin(count * 50000000L); }"
    )
    output_of(["c++", "-O2", "a.cc"])
    stacks = profiler(["./a.out"], ["task-clock"]).run(stacks=True).stacks
    assert next(iter(stacks)) == "n::box<long>::spin(long)"


def test_a_go_program_s_stacks_are_whole():
    if not shutil.which("go"):
        pytest.skip("there is no Go compiler")
    Path("a.go").write_text("package main\nfunc main() { for i := 0; i < 3e8; i++ {} }\n")
    output_of(["go", "build", "a.go"], env={**os.environ, "GOCACHE": os.path.abspath("cache")})
    stacks = profiler(["./a"], ["task-clock"]).run(stacks=True).stacks
    start, *others = next(iter(stacks.paths()))
    assert (start.startswith("runtime.goexit"), others) == (True, ["runtime.main", "main.main"])


def test_inlined_code_without_a_name_counts_for_the_function_that_holds_it():
    program = build_callers("./program", "-gsplit-dwarf", "-flto")
    stacks = faults_of([program, "faults", "200", "split"])
    assert stacks["touch"].total_samples == 200
    assert [name for name in stacks if name.startswith("program+0x")] == []


def test_the_report_says_which_debug_information_is_missing():
    program = build_callers("./program", "-gsplit-dwarf")
    (split,) = Path().glob("*.dwo")
    split.unlink()
    assert perfloom("record", *EACH_FAULT, program, "faults", "200", "split").returncode == 0
    assert load("run.loom").stacks["touch"].own_samples == 200
    assert f"{split.name} was not found" in unwrapped(perfloom("report").stdout)
