"""Many runs, and runs cut short at any moment, leave nothing behind."""

import os
import subprocess

import pytest
from helpers import descendants, output_of, python, wait_for


@pytest.mark.parametrize("call", ["perf.run(0.001)", "list(perf.stream(0.001))"])
def test_ctrl_c_at_any_moment_of_the_start(workload, tmp_path, call):
    code = f"""
        import os, signal, sys
        from profiler import profiler

        perf = profiler(sys.argv[1:], ["task-clock", "page-faults"])
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        before = os.listdir("/proc/self/fd")
        for moment in range(1, 150):
            try:
                signal.setitimer(signal.ITIMER_REAL, moment * 40e-6)
                {call}
            except KeyboardInterrupt:
                pass
            assert os.listdir("/proc/self/fd") == before, moment
            try:
                sys.exit(f"a child is left at {{moment}}: {{os.waitpid(-1, os.WNOHANG)}}")
            except ChildProcessError:
                pass
    """
    output_of(python(code, *workload("await", tmp_path / "never")))
    assert descendants(zombies=True) == []


def test_the_caller_is_killed_at_any_moment_of_the_start(workload, tmp_path):
    code = """
        import os, signal, sys
        from profiler import profiler

        for moment in range(1, 80):
            if os.fork() == 0:
                signal.setitimer(signal.ITIMER_REAL, moment * 80e-6)
                profiler(sys.argv[1:], ["task-clock", "page-faults"]).run(0.001)
            assert os.waitstatus_to_exitcode(os.wait()[1]) == -signal.SIGALRM
    """
    command = python(code, *workload("twin", "-", "await", tmp_path / "never"))
    assert subprocess.call(command) == 0
    wait_for(lambda: not descendants(), "all processes to end")


def test_an_interpreter_that_exits_with_an_open_stream(workload, tmp_path):
    code = """
        import sys
        from profiler import profiler
        stream = profiler(sys.argv[1:], ["task-clock"]).stream(0)
        print(len(next(stream)))
    """
    assert output_of(python(code, *workload("await", tmp_path / "never"))) == "1\n"
    wait_for(lambda: not descendants(), "all processes to end")


def test_memory_stays_flat_over_many_runs(workload):
    code = """
        import sys
        from profiler import ProfilerError, profiler

        env = {"LARGE": "x" * 50_000}
        for runs in (50, 200):
            for _ in range(runs):
                profiler([*sys.argv[1:], "exit", "0" * 50_000], ["faults"], env=env).run(0).totals
                try:
                    profiler(["/absent"], ["faults"], env=env).run()
                except ProfilerError:
                    pass
            print(open("/proc/self/statm").read().split()[1])
    """
    early, late = map(int, output_of(python(code, *workload())).split())
    assert (late - early) * os.sysconf("SC_PAGESIZE") < 200 * 50_000 / 4
