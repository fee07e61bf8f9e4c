"""Whose stacks are sampled, on what, and what happens at the limits."""

import os
import resource
import signal
from functools import partial
from pathlib import Path

import pytest
from helpers import (
    PARANOID,
    PERFLOOM,
    copy_package,
    descendant,
    descendants,
    execute,
    needs_no_pmu,
    output_of,
    peak_memory,
    perfloom,
    require_event,
    unwrapped,
    wait_for,
)
from stack_helpers import EACH_FAULT, each_fault, faults_of, touching

from profiler import (
    ArgumentError,
    ProfilerWarning,
    StackSampling,
    UnknownEventError,
    UnsupportedEventError,
    load,
    profiler,
)

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_each_counted_event_is_one_sample(callers):
    perf = profiler(callers("faults", 100, "thread", "a", "fork", "qsort"), ["page-faults"])
    data = perf.run(stacks=each_fault())
    assert data.stacks.samples == data.stacks.weight == data.totals["page-faults"]
    assert sorted(data.stacks.thread_names.values()) == ["a", "callers", "callers"]


def test_a_sample_weighs_its_period(callers):
    stacks = faults_of(callers("faults", 20_000, "qsort"), period=100)
    assert stacks.weight == 100 * stacks.samples
    assert sum(touching(stacks).values()) == pytest.approx(20_000, abs=300)


def test_with_a_frequency_the_weights_add_up_to_the_count(callers):
    perf = profiler(callers("faults", 200_000, "split"), ["page-faults"])
    data = perf.run(stacks=StackSampling("page-faults", stack_size=2048))
    assert data.stacks.samples < 20_000
    assert data.stacks.weight == pytest.approx(data.totals["page-faults"], rel=0.1)


@needs_no_pmu
def test_without_a_pmu_the_clock_is_sampled_and_cycles_are_refused(callers):
    perf = profiler(callers("spin", 200_000, "split"), ["task-clock"])
    data = perf.run(stacks=True)
    assert data.stacks.event == "cpu-clock"
    assert data.stacks.weight == data.stacks.samples * (10**9 // 999)
    with pytest.raises(UnsupportedEventError, match=r"sample stacks on cycles: .*no hardware PMU"):
        perf.run(stacks=StackSampling("cycles"))


@pytest.mark.parametrize("shift", [0, 100_000])
def test_samples_are_on_the_clock_of_the_rows(callers, shift):
    prefix = ["unshare", "--time", "--fork", f"--monotonic={shift}"] * bool(shift)
    if execute([*prefix, "true"]).returncode:
        pytest.skip("this user can't make a time namespace")
    command = callers("faults", 300, "qsort", "jit", "never", "qsort")
    options = ["-e", "page-faults", "--every", "page-faults=100", *EACH_FAULT]
    assert execute([*prefix, *PERFLOOM, "record", *options, *command]).returncode == 0
    recording = load("run")
    times = [sample.time for sample in recording.stacks.each_sample()]
    assert 0 < times[0] < times[-1] <= recording.seconds < 30
    assert len(recording.samples) > 9
    for time, (count,) in zip(recording.samples.times, recording.samples, strict=True):
        assert abs(sum(t <= time for t in times) - count) <= 1


def test_attaching_covers_old_and_new_threads_and_children(callers, spawn):
    steps = ["waiting-thread", "go", "touch", "ready", "await", "go", "thread", "new", "fork"]
    target = spawn(callers("faults", 100, *steps))
    wait_for(Path("ready").exists, "the target to start")
    with profiler(pid=target.pid, events_groups=["page-faults"]).stream(
        0.01, output="run", stacks=each_fault()
    ) as stream:
        Path("go").touch()
        stream.wait()
    assert touching(load("run").stacks) == {
        "in_waiting_thread work touch": 100,
        "in_thread work touch": 100,
        "main in_child work touch": 100,
    }


def test_a_process_whose_program_is_gone_is_named_and_runs_on(callers, spawn):
    Path("program").write_bytes(Path(callers()[0]).read_bytes())
    Path("program").chmod(0o755)
    target = spawn(["./program", "spin", "100000000", "qsort"])
    os.remove("program")
    data = profiler(pid=target.pid, events_groups=["task-clock"]).run(timeout=0.2, stacks=True)
    assert next(iter(data.stacks)) == "spin"
    assert data.stacks["spin"].module == os.path.abspath("program")
    assert target.poll() is None


@pytest.mark.alone
def test_the_whole_machine(callers):
    require_event("SYSTEMWIDE:page-faults")
    perf = profiler(callers("spin", 300_000, "qsort"), ["task-clock"], system_wide=True)
    stacks = perf.run(stacks=StackSampling("cpu-clock")).stacks
    assert stacks.select(process="callers")["spin"].own > 0.5
    assert 0 not in stacks.per_thread


def test_many_short_children(callers):
    script = 'for i in $(seq 200); do "$@"; done'
    stacks = faults_of(["sh", "-c", script, "sh", *callers("faults", 70, "qsort")], period=10)
    found = touching(stacks)
    assert list(found) == ["main compare work touch"]
    assert found.total() == pytest.approx(200 * 70, abs=200 * 10)


def test_a_job_of_the_service_records_stacks(callers, stops_service):
    perf = profiler(callers("faults", 100, "qsort"), ["page-faults"])
    perf.detach("job", 0.01, stacks=each_fault()).follow().wait()
    assert touching(load("job").stacks) == {"main compare work touch": 100}


@pytest.mark.parametrize("limit", [8 << 20, 0])
def test_an_ordinary_user_gets_rings_that_fit(as_ordinary_user, callers, limit):
    code = """
        limit = min(int(sys.argv[1]), resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] % 2**64)
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (limit, limit))
        data = profiler(sys.argv[2:], ["task-clock"]).run(stacks=True)
        stacks, settings = data.stacks, data._facts().run["stacks"]
        result = [next(iter(stacks)), stacks["main"].total, settings["ring_bytes"], repr(stacks)]
    """
    hottest, share, ring, text = as_ordinary_user(
        code, str(limit), *callers("spin", 300_000, "split")
    )
    assert (hottest, share > 0.9) == ("spin", True)
    allowance = int(Path("/proc/sys/kernel/perf_event_mlock_kb").read_text()) << 10
    assert allowance / 2 <= ring <= allowance + limit / os.cpu_count()
    assert ("user mode only" in text) == (PARANOID > 1)


def test_an_ordinary_user_never_gets_user_mode_for_the_kernel_s(as_ordinary_user):
    if PARANOID < 2:
        pytest.skip("ordinary users may sample the kernel here")
    code = """
        try:
            profiler(["true"], ["task-clock"]).run(stacks=StackSampling("cpu-clock:k"))
        except UnsupportedEventError as error:
            result = str(error)
    """
    assert "kernel mode needs perf_event_paranoid 1" in as_ordinary_user(code)


def test_samples_that_find_no_room_are_counted_to_the_last(callers):
    command = callers("faults", 5000, "await", "go", "qsort")
    with profiler(command, ["page-faults"]).stream(
        output="run", stacks=each_fault(stack_size=32768)
    ) as stream:
        os.kill(descendant("perfloom-stacks"), signal.SIGSTOP)
        Path("go").touch()
        stream.wait()
    recording = load("run")
    stacks = recording.stacks
    assert stacks.lost > 4000
    # The record of the exit is among the lost.
    assert 0 <= stacks.samples + stacks.lost - recording.totals["page-faults"] <= 10
    assert "got lost" in unwrapped(perfloom("report").stdout)


def test_the_counts_outlive_the_unwinder(callers):
    command = callers("faults", 300, "qsort", "await", "go", "qsort")
    with profiler(command, ["page-faults"]).stream(
        0.01, output="run", stacks=each_fault()
    ) as stream:
        wait_for(
            lambda: next(stream) and stream._facts().native["stacks"]["samples"] > 300, "stacks"
        )
        os.kill(descendant("perfloom-stacks"), signal.SIGKILL)
        Path("go").touch()
        stream.wait()
    with pytest.warns(ProfilerWarning, match="perfloom-stacks was killed by signal 9"):
        recording = load("run")
    assert (recording.complete, recording.returncode) == (False, 0)
    assert recording.totals["page-faults"] > 600
    assert touching(recording.stacks) == {"main compare work touch": 300}


@pytest.mark.parametrize(("limit", "remedy"), [(8 << 30, "ulimit -v"), (-1, "the system log")])
def test_an_unwinder_that_aborts_at_once_gets_the_fitting_remedy(limit, remedy):
    copy_package(".")
    aborting = "#include <stdlib.h>\nint main(void) { abort(); }"
    output_of(["cc", "-xc", "-", "-o", "profiler/perfloom-stacks"], input=aborting)
    limited = partial(resource.setrlimit, resource.RLIMIT_AS, (limit, limit))
    result = perfloom("record", "-g", "true", preexec_fn=limited)
    assert result.returncode == 125
    assert "was killed by signal 6" in unwrapped(result.stderr)
    assert remedy in unwrapped(result.stderr)


@pytest.mark.parametrize("victim", ["perfloomd", "recorder"])
def test_stacks_outlive_a_killed_recorder_and_nothing_is_left(callers, spawn, victim):
    command = callers("faults", 300, "qsort", "await", "never")
    recorder = spawn([*PERFLOOM, "record", *EACH_FAULT, *command], stderr=-3)
    wait_for(
        lambda: os.path.exists("run.loom/stacks.stream") and "poke" in load("run").stacks, "stacks"
    )
    os.kill(recorder.pid if victim == "recorder" else descendant(victim), signal.SIGKILL)
    recorder.wait()
    wait_for(lambda: not descendants(), "all to end")
    recording = load("run")
    assert not recording.complete
    assert recording.stacks["poke"].own_samples == 300


def test_memory_and_the_file_of_stacks_do_not_grow_with_the_samples(callers):
    command = callers("faults", 20_000, *["qsort"] * 2, "touch", "1", "await", "2")
    command += [*["qsort"] * 20, "touch", "3", "await", "4"]
    sizes = []
    sampling = each_fault(period=4, stack_size=512)
    with profiler(command, ["page-faults"]).stream(0.01, output="run", stacks=sampling) as stream:
        for mark, answer in ("12", "34"):
            wait_for(lambda mark=mark: next(stream) and Path(mark).exists(), "the program")
            for _ in range(40):
                next(stream)
            memory = peak_memory(descendant("perfloom-stacks"))
            sizes.append((memory, os.path.getsize("run.loom/stacks.stream")))
            Path(answer).touch()
        stream.wait()
    assert load("run").stacks.samples > 80_000
    (early_memory, early_size), (late_memory, late_size) = sizes
    assert late_memory < early_memory + 2**20 + os.cpu_count() * (4 << 20)
    assert late_size < early_size + 2000


def test_the_program_sees_nothing_of_it():
    script = "env; ls /proc/$$/fd; ulimit -a; grep Sig[BI] /proc/self/status"
    plain, sampled = (
        perfloom("record", *flags, "--", "sh", "-c", script) for flags in ([], ["-g"])
    )
    assert "PATH=" in plain.stdout
    assert sampled.stdout == plain.stdout


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["-g"], {"frequency": 999, "unwinding": 1}),
        (["-gF", " 2kHz"], {"frequency": 2000}),
        (["-F1,000"], {"frequency": 1000}),
        (["--call-graph", "DWARF, 4k"], {"bytes": 4096, "unwinding": 1}),
        (["--call-graph=fp"], {"bytes": 1024, "unwinding": 2}),
        (["--stack-size", "1001"], {"bytes": 1008}),
        (["--stack-event", " Page-Faults,", "--stack-period", "1e3"], {"period": 1000}),
    ],
)
def test_options_are_taken_as_people_type_them(flags, expected):
    assert perfloom("record", *flags, "true").returncode == 0
    assert load("run")._facts().run["stacks"].items() >= expected.items()


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        (["-F", "0"], "at least 1"),
        (["-F", "1M"], "at most 100,000"),
        (["-F", "often"], "not a frequency"),
        (["-F", "9", "--stack-period", "9"], "not allowed with"),
        (["--stack-size", "64K"], "at most 61,440"),
        (["--call-graph", "lbr"], "Give dwarf or fp"),
        (["--stack-event", "cycles,page-faults"], "one event"),
        (["--stack-event", "page-fault"], "nearest names are: page-faults"),
        (["--stack-event", "cpu-clock", "--stack-period", "5"], "in nanoseconds"),
        (["--stack-event", "SYSTEMWIDE:page-faults"], "belongs to no thread"),
    ],
)
def test_a_bad_option_is_refused_before_anything_runs(flags, text):
    result = perfloom("record", *flags, "touch", "ran")
    assert (result.returncode, os.listdir()) == (125, [])
    assert text in unwrapped(result.stderr)


def test_bad_arguments_in_python():
    perf = profiler(["true"], ["task-clock"])
    with pytest.raises(TypeError, match="StackSampling"):
        perf.run(stacks="page-faults")
    with pytest.raises(ArgumentError, match="Give a recording as output"):
        perf.stream(stacks=True)
    with pytest.raises(ArgumentError, match="either a frequency or a period"):
        StackSampling(frequency=1, period=1)
    with pytest.raises(UnknownEventError):
        perf.run(stacks=StackSampling("nothing"))
    with pytest.raises(ArgumentError, match="-X perf"):
        profiler(pid=os.getpid(), events_groups=["task-clock"]).run(
            stacks=StackSampling(python=True)
        )
    assert perf.run().stacks is None


def test_a_build_without_elfutils_says_what_to_install(monkeypatch):
    monkeypatch.setattr("profiler._measure.stack_sampling._UNWINDER", os.path.abspath("absent"))
    with pytest.raises(UnsupportedEventError, match="libdw-dev"):
        profiler(["true"], ["task-clock"]).run(stacks=True)
