"""Children are traced, and what was recorded outlasts its process."""

import os
import signal

import pytest
from call_helpers import app, both_hooks, functions, own, record, recorded, run, size_of, unfinished
from helpers import execute, unwrapped

from profiler import ProfilerWarning, load

pytestmark = pytest.mark.usefixtures("in_tmp_path")

CHILDREN = """
    import multiprocessing, shutil
    def in_child(method, *call):
        child = multiprocessing.get_context(method).Process(target=call[0], args=call[1:])
        child.start(), child.join()
        assert child.exitcode == 0
    def both(): leaf(), fib(1)
    def parent(method): leaf(), in_child(method, repeat, 7)
    if __name__ == "__main__":
"""


def by_process(name, path="run.loom"):
    return sorted(part.calls for part in functions(path)[name].per_process.values())


@both_hooks
def test_a_fork_goes_on_recording_and_may_leave_the_block(c_calls):
    run(f"""
        def split():
            pid = os.fork()
            repeat(3 if pid else 5)
            return pid
        with trace(c_calls={c_calls}):
            if split(): os.wait(), leaf()
    """)
    assert by_process("__main__:leaf") == [4, 5]
    assert own(functions())["split"] == 1
    assert "__main__:split" not in unfinished(functions())


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_children_and_grandchildren_of_multiprocessing_are_traced(method):
    run(f"""{CHILDREN}
        with trace(include="leaf"): in_child("{method}", parent, "{method}")
    """)
    assert by_process("__main__:leaf") == [1, 7]


@pytest.mark.parametrize("before", ["pass", "in_child('forkserver', both)"])
def test_a_forkservers_children_join_the_trace_of_the_moment(before):
    run(f"""{CHILDREN}
        {before}
        for name in ("leaf", "fib"):
            with trace(name, include=name): in_child("forkserver", both)
        in_child("forkserver", both)
    """)
    for name in ("leaf", "fib"):
        assert own(functions(f"{name}.loom")) == {name: 1}


def test_a_recording_in_the_place_of_a_removed_one_is_not_taken_for_it():
    run(f"""{CHILDREN}
        with trace(include="leaf"): in_child("forkserver", both)
        shutil.rmtree("run.loom")
        with trace(include="fib"): in_child("forkserver", both)
    """)
    assert own(functions()) == {"fib": 1}


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_child_is_in_each_of_the_traces_around_it(method):
    odd = "line\nbreak \udcff.loom"
    run(f"""{CHILDREN}
        in_child("{method}", both)
        with trace({odd!r}, include="leaf"):
            with trace(include="fib"): in_child("{method}", both)
            in_child("{method}", both)
    """)
    assert (own(functions(odd)), own(functions())) == ({"leaf": 2}, {"fib": 1})


def test_a_new_python_is_traced_if_it_has_site():
    run("""
        import subprocess
        def python(count, *flags, **how):
            code = f"def work(): pass\\nfor _ in range({count}): work()"
            subprocess.run([sys.executable, *flags, "-c", code], check=True, **how)
        with trace(include="work"):
            python(1, cwd="/"), python(2, "-I"), python(8, env={})
    """)
    assert by_process("__main__:work") == [1, 2, 8]


def test_an_exec_keeps_the_calls_before_it_and_after_it():
    command = app("""
        repeat(len(sys.argv))
        if len(sys.argv) == 1: os.execv(sys.executable, [sys.executable, __file__, "again"])
    """)
    assert own(recorded(command, "--include", "leaf")) == {"leaf": 3}


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_child_that_outlives_the_trace_stops_writing(method):
    run(f"""
        import multiprocessing
        def child():
            leaf(), os.mkdir("began"), wait_for_file("ended"), repeat(500_000)
            thread = threading.Thread(target=fib, args=[5])
            thread.start(), thread.join()
        if __name__ == "__main__":
            with trace(include="leaf,fib"):
                multiprocessing.get_context("{method}").Process(target=child).start()
                wait_for_file("began")
            os.mkdir("ended")
    """)
    assert set(own(functions())) == {"leaf"}
    assert 1 <= own(functions())["leaf"] < 20_000


ENDINGS = {
    "os._exit(3)": 3,
    "os.kill(os.getpid(), signal.SIGKILL)": -signal.SIGKILL,
    "import ctypes; ctypes.string_at(0)": -signal.SIGSEGV,
}
DIES = """
    import resource
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    def main():
        repeat(600_000)
        {}
"""


@pytest.mark.parametrize("timeline", [True, False])
@pytest.mark.parametrize("ending", ENDINGS)
def test_all_calls_of_a_trace_survive_a_sudden_end(ending, timeline):
    command = app(f"{DIES.format(ending)}    with trace(timeline={timeline}): main()")
    assert execute(command).returncode == ENDINGS[ending]
    recording = load("run.loom")
    assert not recording.complete
    assert own(recording.calls) == {"main": 1, "repeat": 1, "leaf": 600_000}
    assert unfinished(recording.calls)["__main__:main"] == 1
    assert recording.calls["__main__:main"].seconds >= recording.calls["__main__:repeat"].seconds
    assert "had not returned" in unwrapped(repr(recording.calls))


def test_all_calls_of_a_recorded_command_survive_a_kill():
    command = app(f"{DIES.format('os.kill(os.getpid(), signal.SIGKILL)')}    main()")
    assert record(command).returncode == 128 + signal.SIGKILL
    assert own(load("run.loom").calls)["leaf"] == 600_000


def trace_on_a_disk_of(size):
    """Leaves a copy of the recording, run.loom."""
    os.mkdir("disk")
    private = ["unshare", "--mount", *["--map-root-user"] * (os.geteuid() != 0), "sh", "-c"]
    mount = f"mount -t tmpfs -o size={size} tmpfs disk"
    if (trial := execute([*private, mount])).returncode:
        pytest.skip(f"no small file system can be mounted: {trial.stderr.strip()}")
    command = app("with trace('disk/run'): repeat(500_000)\nprint('went on')")
    return execute([*private, f'{mount}; "$@"; cp -r disk/run.loom .', "sh", *command])


def test_a_disk_that_is_full_from_the_start_is_one_problem():
    assert trace_on_a_disk_of("64k").stdout == "went on\n"
    with pytest.warns(ProfilerWarning, match="Free some space"):
        assert len(load("run.loom").problems) == 1


def test_a_full_disk_stops_the_trace_and_not_the_program():
    result = trace_on_a_disk_of("256k")
    assert result.stdout == "went on\n"
    assert "ProfilerWarning" in result.stderr
    assert "No space left on device" in result.stderr
    with pytest.warns(ProfilerWarning, match="No space left on device"):
        recording = load("run.loom")
    assert not recording.complete
    assert 1000 < own(recording.calls)["leaf"] < 100_000


@pytest.mark.parametrize("timeline", [True, False])
def test_memory_does_not_grow_with_the_calls(timeline):
    output = run(f"""
        def peak(): return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        with trace(timeline={timeline}):
            repeat(500_000)
            before = peak()
            repeat(3_000_000)
            print(peak() - before)
    """)
    assert int(output) < 1024
    assert own(functions())["leaf"] == 3_500_000
    assert (size_of() > 3_500_000) == timeline


def test_a_trace_with_no_timeline_stays_small_while_it_runs():
    output = run("""
        with trace(timeline=False):
            for _ in range(10):
                repeat(200_000)
                print(sum(file.stat().st_size for file in os.scandir("run.loom")))
    """)
    assert max(map(int, output.split())) < 1.25 * 2**20
    assert size_of() < 10_000


def test_a_trace_with_no_timeline_has_the_same_figures():
    run("""
        def work():
            for _ in range(30):
                with region("step"): fib(17)
        def main():
            threads = [threading.Thread(target=work) for _ in range(2)]
            for thread in threads: thread.start()
            work()
            for thread in threads: thread.join()
        options = {"include": "__main__"}
        with trace("trees", timeline=False, **options), trace(**options): main()
    """)
    trees, timeline = load("trees.loom"), load("run.loom")
    assert own(trees.calls) == own(timeline.calls)
    assert own(trees.calls)["fib"] == 90 * 5167
    assert trees.regions["step"].calls == timeline.regions["step"].calls == 90
    for name, function in timeline.calls.items():
        folded = trees.calls[name]
        assert folded.per_thread.keys() == function.per_thread.keys()
        assert folded.seconds == pytest.approx(function.seconds, rel=0.2, abs=0.05)
    inside = sum(function.exclusive.seconds for function in trees.calls.values())
    roots = [trees.calls["__main__:main"], *trees.calls["__main__:work"].per_thread.values()]
    main_thread = trees.calls["__main__:work"].per_thread[min(roots[0].per_thread)]
    assert inside == pytest.approx(sum(root.seconds for root in roots) - main_thread.seconds)
