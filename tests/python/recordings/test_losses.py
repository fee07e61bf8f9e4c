"""What can't be recorded is named, with its cause, in `problems` and at the end of `record`."""

import os
import shutil
import sys
import venv
from pathlib import Path

import call_helpers
import pytest
from call_helpers import app, functions
from helpers import (
    IS_ROOT,
    NOBODY,
    PERFLOOM,
    announced,
    descendant,
    descendants,
    execute,
    output_of,
    perfloom,
    python,
    unwrapped,
    wait_for,
)
from region_helpers import FAULTS, calls, record

from profiler import ProfilerWarning, load, load_repeats, profiler

pytestmark = pytest.mark.usefixtures("in_tmp_path")
needs_root = pytest.mark.skipif(not IS_ROOT, reason="making a setuid program needs root")


def problems(path="run"):
    with pytest.warns(ProfilerWarning, match="is not whole"):
        recording = load(path)
    assert not recording.complete
    return recording.problems


def release():
    Path("go").touch()
    wait_for(lambda: not descendants(), "the background to end")


def in_background(workload, *steps):
    return ["sh", "-c", '"$@" >/dev/null 2>&1 &', "sh", *workload(*steps)]


def test_work_that_is_left_in_the_background_is_named(workload):
    result = record(in_background(workload, "announce", "pid", "await", "go"))
    (pid,) = announced(Path("pid"))
    release()
    (problem,) = problems()
    assert problem.startswith(f"Process {pid} (workload): It was still running in the background")
    assert (result.returncode, problem in unwrapped(result.stderr)) == (0, True)
    assert problem in unwrapped(perfloom("report").stdout)


def test_a_result_keeps_its_losses_when_it_is_saved(workload):
    data = profiler(in_background(workload, "await", "go"), [FAULTS]).run()
    release()
    data.save("saved")
    assert (data.complete, len(data.problems), problems("saved")) == (False, 1, data.problems)


def test_background_work_that_ends_soon_after_the_program_is_named_too(workload):
    data = profiler(in_background(workload, "spin", 100), ["task-clock"]).run()
    release()
    assert "in the background" in " ".join(data.problems)


def test_only_the_first_of_many_processes_are_named(workload):
    many = ["sh", "-c", 'for i in $(seq 25); do "$@" & done', "sh", *workload("await", "go")]
    found = profiler(many, [FAULTS]).run().problems
    release()
    assert (len(found), found[-1]) == (11, "Further processes with such a loss: 15.")


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_the_helpers_of_multiprocessing_are_no_loss(method):
    command = app(f"""
        import multiprocessing
        if __name__ == "__main__":
            with multiprocessing.get_context({method!r}).Pool(3) as pool:
                pool.apply(leaf)
    """)
    assert call_helpers.recorded(command, "--include", "leaf")["__main__:leaf"].calls == 1


def test_repeats_that_leave_work_behind_still_have_figures(workload):
    record(in_background(workload, "await", "go"), "-r", "2")
    release()
    with pytest.warns(ProfilerWarning, match="in the background"):
        repeats = load_repeats("run")
    assert (repeats.complete, repeats.left_out, repeats.seconds.mean > 0) == (False, {}, True)


def test_a_program_that_only_sets_the_time_may_leave_work_behind(workload):
    perf = profiler(in_background(workload, "await", "go"), [FAULTS], pid=os.getpid())
    data = perf.run()
    release()
    assert data.complete


@pytest.fixture
def setuid(workload, public_folder):
    path = shutil.copy(workload()[0], public_folder / "privileged")
    os.chown(path, NOBODY, NOBODY)
    os.chmod(path, 0o4755)
    return path


@needs_root
@pytest.mark.parametrize(("seen", "unseen"), [(150, 300), (400, 150)])
def test_counts_that_lack_a_setuid_child_are_not_exact(workload, setuid, seen, unseen):
    command = ["sh", "-c", f"{workload()[0]} spin {seen}; {setuid} spin {unseen}; true"]
    data = profiler(command, ["task-clock", FAULTS]).run()
    assert (data.complete, set(data.status.values())) == (False, {"estimated"})
    assert data.coverage[FAULTS] == pytest.approx(seen / (seen + unseen), abs=0.1)
    assert ("too low" in data.notes[FAULTS], "setuid" in data.problems[0]) == (True, True)


@needs_root
def test_a_recording_names_the_setuid_child(setuid):
    result = record(["sh", "-c", f"{setuid} naps 1500; true"], "--calls")
    assert "(privileged): It is missing from the counts" in unwrapped(result.stderr)
    assert len(problems()) == 1


@needs_root
@pytest.mark.parametrize(("options", "count"), [(["--calls"], 1), ([], 20)])
def test_a_setuid_child_is_named_though_it_is_gone_before_anybody_looks(setuid, options, count):
    children = f"{setuid} naps 1; " * count
    result = record(["sh", "-c", f"kill -STOP $PPID; {children} kill -CONT $PPID"], *options)
    assert "(privileged): It is missing from the counts" in unwrapped(result.stderr)


#: The keeper sees 128 more CPUs. Their events are real ones on another CPU, which report nothing.
MORE_CPUS = """
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <linux/perf_event.h>
    #include <sched.h>
    #include <string.h>
    #include <sys/prctl.h>
    #include <sys/syscall.h>
    #define NEXT(name) ((long (*)(long, ...))dlsym(RTLD_NEXT, name))
    enum { FIRST = CPU_SETSIZE - 128 };
    int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *cpus) {
        char name[16];
        int status = NEXT("sched_getaffinity")(pid, size, cpus);
        prctl(PR_GET_NAME, name);
        for (int cpu = FIRST; cpu < CPU_SETSIZE && !strcmp(name, "perfloom-keeper"); cpu++)
            CPU_SET(cpu, cpus);
        return status;
    }
    long syscall(long number, long a, long b, long c, long d, long e, long f) {
        if (number == SYS_perf_event_open && (int)c >= FIRST) {
            struct perf_event_attr *attr = (void *)a;
            attr->comm = attr->comm_exec = attr->task = 0;
            c = sched_getcpu();
        }
        return NEXT("syscall")(number, a, b, c, d, e, f);
    }
"""


@pytest.fixture
def many_cpus():
    Path("cpus.c").write_text(MORE_CPUS)
    output_of(["cc", "-shared", "-fPIC", "cpus.c", "-o", "cpus.so", "-ldl"])
    return {**os.environ, "LD_PRELOAD": os.path.abspath("cpus.so")}


@needs_root
def test_a_short_setuid_child_is_named_among_many_cpus(setuid, many_cpus):
    result = record(["sh", "-c", f"{setuid} naps 1; " * 20 + "true"], env=many_cpus)
    assert "(privileged): It is missing from the counts" in unwrapped(result.stderr)


def test_many_cpus_are_watched_only_while_that_costs_little(spawn, many_cpus):
    def events():
        """Unlike readlink(), ls goes on if one is closed meanwhile."""
        links = execute(["ls", "-l", f"/proc/{descendant('perfloom-keeper')}/fd"]).stdout
        return links.count("perf_event")

    # On a busy machine, a shell that waited for each child would start too few in a second.
    script = f"echo $$ >pid; read line; while [ ! -e go ]; do {': & ' * 50} wait; done"
    recorder = spawn([*PERFLOOM, "record", "--", "sh", "-c", script], stdin=-1, env=many_cpus)
    announced(Path("pid"))
    assert events() > 128
    recorder.stdin.close()
    wait_for(lambda: not events(), "the census to end")
    Path("go").touch()
    assert (recorder.wait(), load("run").problems) == (0, [])


@pytest.mark.parametrize(
    "steps",
    [
        ["pages", 200_000],
        ["threads", 200, "pages", 10],
        ["sh", "for i in $(seq 400); do /bin/true; done"],
        ["sh", "for i in $(seq 400); do (:); done"],
    ],
    ids=["memory", "threads", "programs", "forks"],
)
def test_the_time_that_processes_take_to_end_is_no_loss(workload, steps):
    command = ["sh", "-c", steps[1]] if steps[0] == "sh" else workload(*steps)
    stream = profiler(command, ["task-clock"]).stream(output="run").wait()
    assert (stream.complete, stream.status) == (True, {"task-clock": "exact"})


def test_the_ends_of_many_tiny_programs_are_no_loss():
    Path("tiny.c").write_text("#include <unistd.h>\nvoid _start(void) { _exit(0); }")
    output_of(["cc", "-static", "-nostartfiles", "-o", "tiny", "tiny.c"])
    data = profiler(["sh", "-c", "for i in $(seq 4000); do ./tiny; done"], ["task-clock"]).run()
    assert (data.problems, data.status) == ([], {"task-clock": "exact"})


def test_an_exec_by_a_second_thread_is_no_loss():
    code = """
        import os, threading, time
        threading.Thread(target=os.execvp, args=["sleep", ["sleep", "0.7"]]).start()
        time.sleep(60)
    """
    assert profiler(python(code), [FAULTS]).stream(output="run").wait().complete


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bare")
    venv.create(folder, symlinks=True)
    return str(folder / "bin/python")


def test_a_python_without_perfloom_is_named_at_once(bare_python, spawn):
    code = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.01)"
    with open("log", "w") as log:
        recorder = spawn(
            [*PERFLOOM, "record", "--calls", "--", bare_python, "-c", code], stderr=log
        )
    wait_for(lambda: "Install perfloom for" in unwrapped(Path("log").read_text()), "the notice")
    Path("go").touch()
    assert recorder.wait() == 0
    assert "(python): The calls of this Python are missing" in problems()[0]


@pytest.mark.parametrize("kind", ["another environment", "-S"])
def test_a_child_python_without_perfloom_is_named_beside_one_that_has_it(bare_python, kind):
    child = [sys.executable, "-S"] if kind == "-S" else [bare_python]
    child += "-c", "import time; time.sleep(0.2)"
    result = call_helpers.record(app(f"import subprocess; subprocess.run({child!r})"))
    (problem,) = problems()
    assert ("not loaded perfloom" in problem, problem in unwrapped(result.stderr)) == (True, True)


STARTS = """
    import multiprocessing, subprocess
    from concurrent.futures import ThreadPoolExecutor
    WORK = "-c", "import time; time.sleep(0.02)"
    AFTER_MANY = 'for i in $(seq 1500); do /bin/true; done; "$@"'
    def start(*words): subprocess.run(words, check=True, stdout=subprocess.DEVNULL)
    def stop_when_ready(python):
        code = "import time; print(flush=True); time.sleep(60)"
        with subprocess.Popen([python, "-c", code], stdout=subprocess.PIPE) as child:
            child.stdout.readline(), time.sleep(0.02), child.terminate()
    def drop_pools():
        for _ in range(3):
            with multiprocessing.get_context("spawn").Pool(3): pass
    def end_group_while_it_starts(kill):
        with open("encodings.py", "w") as first_import:
            first_import.write("import posix; posix.write(1, b'.'); posix.read(0, 1)")
        words = "sh", "-c", 'PYTHONPATH=. "$0" -c pass; true', sys.executable
        with subprocess.Popen(words, stdin=-1, stdout=-1, start_new_session=True) as shell:
            shell.stdout.read(1), time.sleep(0.02), kill(shell.pid), shell.stdout.read()
"""


@pytest.mark.parametrize(
    "statement",
    [
        "start(bare, *WORK)",
        "start(sys.executable, '-S', *WORK)",
        "start('sh', '-c', '\"$@\"; true', 'sh', bare, *WORK)",
        "start('./script')",
        "os.system(f'{bare} script --version')",
        "os.system(': python -V && ./script')",
        "stop_when_ready(bare)",
        "older.submit(start, bare, *WORK).result()",
        "[start('true') for _ in range(1500)], start(bare, *WORK)",
    ],
    ids=[
        "bare",
        "-S",
        "grandchild",
        "script",
        "its option",
        "after -V",
        "terminated",
        "older thread",
        "after many",
    ],
)
def test_a_trace_names_a_python_without_perfloom_beside_one_that_has_it(bare_python, statement):
    Path("script").write_text(f"#!{bare_python}\nimport time; time.sleep(0.02)")
    Path("script").chmod(0o755)
    call_helpers.run(f"""{STARTS}
    bare, older = {bare_python!r}, ThreadPoolExecutor(1)
    older.submit(leaf).result()
    with trace(include="leaf"):
        start(sys.executable, *WORK), {statement}
    """)
    (problem,) = problems()
    assert "The calls of this Python are missing" in problem


@pytest.mark.parametrize(
    "statement",
    [
        "drop_pools()",
        "start(sys.executable, __file__, 'child')",
        "[start(sys.executable, '--version') for _ in range(20)]",
        "[start('env', sys.executable, '-V') for _ in range(20)]",
        "[os.system(f'{sys.executable} -V 2>&1 >/dev/null') for _ in range(20)]",
        "[subprocess.getoutput(f'{sys.executable} --version | cat') for _ in range(20)]",
        "end_group_while_it_starts(lambda group: os.killpg(group, 15))",
        "end_group_while_it_starts(lambda group: os.kill(-group, 15))",
        "late = subprocess.Popen([sys.executable, *WORK])",
        "start('sh', '-c', AFTER_MANY, 'sh', sys.executable, *WORK)",
    ],
    ids=[
        "idle workers",
        "those of a child",
        "no code",
        "by env",
        "by system",
        "by a shell",
        "killpg",
        "kill of a group",
        "still starting",
        "full rings",
    ],
)
def test_a_trace_names_no_python_that_has_missed_nothing(statement):
    call_helpers.run(f"""{STARTS}
    if sys.argv[1:] == ["child"]:
        drop_pools()
    elif __name__ == "__main__":
        late = None
        with trace(include="leaf"):
            {statement}
        late and late.wait()
    """)
    wait_for(lambda: not descendants(), "the helpers of multiprocessing to end")
    assert load("run").problems == []


@needs_root
def test_a_trace_believes_no_other_user_who_is_no_descendant(spawn):
    code = """
        import socket, struct, subprocess
        def brokers():
            lines = open("/proc/net/unix").read().splitlines()
            links = {os.path.realpath(f"/proc/self/fd/{fd}") for fd in os.listdir("/proc/self/fd")}
            inodes = {link.rpartition("[")[2][:-1] for link in links}
            return [line.split()[7][1:] for line in lines if line.split()[6] in inodes]
        def tell(name, text):
            os.setuid(65534)
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as broker:
                broker.connect(chr(0) + name)
                broker.send(struct.pack("I16s1024s", 5, b"teller", text))
            os._exit(0)
        if sys.argv[1:]:
            tell(sys.argv[1], b"A stranger.")
        with trace(include="leaf"):
            (name,) = brokers()
            os.fork() or tell(name, b"A child.")
            os.wait()
            print(name, flush=True), wait_for_file("go")
    """
    program = spawn(app(code), stdout=-1)
    with program.stdout:
        output_of([*program.args, program.stdout.readline().strip()])
    Path("go").touch()
    assert program.wait() == 0
    assert [problem.rpartition(": ")[2] for problem in problems()] == ["A child."]


def test_a_python_without_perfloom_is_no_loss_unless_calls_are_wanted(bare_python):
    record([bare_python, "-c", "pass"])
    assert load("run").complete


@pytest.mark.parametrize("how", ["emptied", "static", "library"])
def test_native_calls_that_the_probe_cannot_reach_are_named(how):
    Path("a.c").write_text("int main(void) { return 0; }")
    flags = {"emptied": [], "static": ["-static"], "library": ["-shared", "-fPIC"]}[how]
    output_of(["cc", "-finstrument-functions", *flags, "a.c", "-o", "app"])
    command = {
        "emptied": ["env", "-i", "./app"],
        "static": ["./app"],
        "library": ["env", f"LD_PRELOAD={os.path.abspath('app')}", "true"],
    }
    call_helpers.record(command[how])
    assert "The calls of its native code are missing" in problems()[0]


def test_a_program_without_instrumented_code_may_empty_its_environment():
    call_helpers.record(["env", "-i", "/bin/sh", "-c", "/bin/true"])
    assert load("run").complete


@pytest.mark.parametrize("how", ["record", "trace"])
def test_a_stream_that_is_missing_is_named(how):
    family = "if os.fork() == 0: leaf(); sys.exit()\nos.wait(); leaf()"
    if how == "record":
        call_helpers.record(app(family))
    else:
        call_helpers.run(f"with trace(): exec({family!r})")
    assert functions()["__main__:leaf"].calls == 2
    lost = max(Path("run.loom").glob("probe-*"))
    lost.unlink()
    (problem,) = problems()
    assert f"regions and calls of process {lost.name.split('-')[1]}." in problem


def test_a_stream_that_is_removed_while_it_is_written_is_named():
    command = app("""
        import glob
        with region("first"):
            wait_for_file("run.loom")
            os.unlink(*glob.glob("run.loom/probe-*.stream"))
    """)
    assert "its stream was removed" in unwrapped(record(command).stderr)
    assert "its stream was removed" in problems()[0]


@pytest.mark.parametrize("files", ["samples-*", "probe-*"])
def test_a_first_part_is_missed_if_all_were_to_be_kept(marked, files):
    slow = ["sh", "-c", '"$@"; sleep 0.3', "sh", *marked("repeat", 20_000)]
    record(slow, "-I", "100us", "--rotate", "4096")
    assert calls(load("run").regions) == {"step": 20_000}
    min(Path("run.loom").glob(files)).unlink()
    assert "missing" in problems()[0]
