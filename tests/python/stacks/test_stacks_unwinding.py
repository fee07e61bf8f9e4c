"""Stacks are right, or marked as cut. Each page fault is sampled, so the counts are exact."""

import platform

import pytest
from helpers import execute, needs_kernel_mode, output_of, unwrapped
from stack_helpers import build_callers, faults_of, touching

from profiler import StackSampling, profiler

pytestmark = pytest.mark.usefixtures("in_tmp_path")

SPLIT = {"main split three_quarters work touch": 150, "main split one_quarter work touch": 50}


@pytest.fixture(scope="module")
def with_frame_pointers(public_folder):
    return build_callers(public_folder / "callers-fp", "-fno-omit-frame-pointer")


def test_every_fault_is_under_its_true_caller(callers):
    assert touching(faults_of(callers("faults", 200, "split"))) == SPLIT


def test_time_is_split_75_to_25(callers):
    sampling = StackSampling("cpu-clock", frequency=4000, stack_size=2048)
    stacks = profiler(callers("spin", 1_000_000, "split"), ["task-clock"]).run(stacks=sampling)
    shares = stacks.stacks["work"].callers
    assert shares["three_quarters"] == pytest.approx(0.75, abs=0.04)
    assert shares["one_quarter"] == pytest.approx(0.25, abs=0.04)
    assert next(iter(stacks.stacks)) == "spin"


@pytest.mark.parametrize(
    "flags",
    [
        ["-fno-pie", "-no-pie"],
        ["-static-pie"],
        ["-O0", "-g0"],
        ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"],  # only .debug_frame
    ],
    ids=lambda flags: flags[0],
)
def test_any_way_of_building_is_unwound(flags):
    program = build_callers("./callers", *flags)
    assert touching(faults_of([program, "faults", "200", "split"])) == SPLIT


@pytest.mark.parametrize(
    ("steps", "path"),
    [
        (["thread", "one"], "in_thread"),
        (["fork"], "main in_child"),
        (["signal"], "main interrupted in_handler"),
        (["qsort"], "main compare"),
        (["realigned"], "main realigned"),
        (["descend", 5, 40], "main" + " descend" * 5),
    ],
)
def test_unusual_frames_are_unwound_to_the_start(callers, steps, path):
    stacks = faults_of(callers("faults", 50, *steps), stack_size=16384)
    assert touching(stacks) == {f"{path} work touch": 50}


def test_a_stack_that_outgrows_the_copy_is_cut_and_a_larger_copy_mends_it(callers):
    command = callers("faults", 20, "descend", 40, 1000)
    stacks = faults_of(command, stack_size=8192)
    assert touching(stacks) == {f"[cut]{' descend' * 8} work touch": 20}
    assert stacks.cut >= 20
    assert "Raise --stack-size" in unwrapped(repr(stacks))

    # A ring has room for fewer of these than the program's start has faults.
    stacks = faults_of(command, stack_size=61440, period=7)
    assert list(touching(stacks)) == [f"main{' descend' * 40} work touch"]


def test_a_stack_of_too_many_frames_is_cut(callers):
    stacks = faults_of(callers("faults", 30, "descend", 1100, 0), stack_size=61440, period=7)
    assert list(touching(stacks)) == [f"[cut]{' descend' * 1022} work touch"]


def test_code_without_unwind_information_is_cut_and_gets_no_false_caller():
    program = build_callers(
        "./bare", "-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"
    )
    assert touching(faults_of([program, "faults", "200", "split"])) == {"[cut] touch": 200}


def test_exec_replaces_the_mappings():
    first, second = (
        build_callers(name, "-fno-pie", "-no-pie", o)
        for name, o in [("./a", "-O0"), ("./b", "-O2")]
    )
    stacks = faults_of([first, "faults", "30", "qsort", "exec", second, "faults", "200", "split"])
    assert touching(stacks.select(process="a")) == {"main compare work touch": 30}
    assert touching(stacks.select(process="b")) == SPLIT
    assert ("touch" in stacks, stacks.select(process="b")["touch"].total_samples) == (False, 200)


def test_a_library_may_take_the_place_of_one_that_was_unloaded(callers):
    steps = []
    for name in ("first", "second"):
        path = build_callers(f"./{name}.so", "-DLIBRARY", f"-DPLUGIN={name}", "-shared", "-fPIC")
        steps += ["dlopen", path, name]
    stacks = faults_of(callers("faults", 40, *steps))
    assert touching(stacks, "first", "second") == {
        "main load first work touch": 40,
        "main load second work touch": 40,
    }


def test_frame_pointers_give_the_same_stacks_even_from_a_leaf(with_frame_pointers):
    command = [with_frame_pointers, "faults", "200", "split"]
    assert touching(faults_of(command, call_graph="fp", stack_size=None)) == SPLIT


def test_frame_pointers_reach_beyond_any_copy(with_frame_pointers):
    command = [with_frame_pointers, "faults", "20", "descend", "100", "2000"]
    stacks = faults_of(command, call_graph="fp", stack_size=None)
    assert touching(stacks) == {f"main{' descend' * 100} work touch": 20}


def test_frame_pointers_never_skip_a_library_that_has_none(with_frame_pointers):
    stacks = faults_of([with_frame_pointers, "faults", "20", "qsort"], call_graph="fp")
    ((path, weight),) = ((p, w) for p, w in stacks.paths().items() if "touch" in p)
    assert weight == 20
    assert path[0] == "[cut]" or any("sort" in name for name in path)


def test_the_vdso_is_unwound_and_named(callers):
    stacks = profiler(callers("spin", 200_000, "clock"), ["task-clock"]).run(stacks=True).stacks
    inside = {key for key, function in stacks.items() if function.module == "[vdso]"}
    paths = [path for path in stacks.paths() if inside.intersection(path)]
    assert paths
    assert all("ask_time" in path and path[0].startswith("_start") for path in paths)


@needs_kernel_mode
def test_the_kernel_s_frames_follow_the_program_s(callers):
    stacks = profiler(callers("spin", 100_000, "kernel"), ["task-clock"]).run(stacks=True).stacks
    paths = [path for path in stacks.paths() if any("sys_getppid" in name for name in path)]
    assert paths
    for path in paths:
        kinds = [stacks[name].kind for name in path]
        assert kinds == sorted(kinds, reverse=True)
        assert path[kinds.index("kernel") - 2] == "ask_kernel"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is x86's assembly")
def test_a_32_bit_program_is_named_but_cut():
    source = (
        ".globl _start; _start: mov $200000000, %ecx; 1: dec %ecx; jnz 1b; mov $1, %eax; int $0x80"
    )
    output_of(
        ["cc", "-m32", "-nostdlib", "-static", "-xassembler", "-", "-o", "old"], input=source + "\n"
    )
    try:
        execute(["./old"])
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    stacks = profiler(["./old"], ["task-clock"]).run(stacks=True).stacks
    assert next(iter(stacks.paths())) == ("[cut]", "_start")
    assert "32-bit programs are not unwound" in unwrapped(repr(stacks))
