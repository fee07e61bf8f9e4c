"""The program runs as it would without us, or the error says why it can't run."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from itertools import islice

import pytest
from helpers import announced, descendants, output_of, process, python, wait_for

from profiler import LaunchError, ProfilerError, profiler

EVENTS = ["task-clock", "page-faults"]

# Starts the program in both ways from one process, after `setup` has changed that process.
COMPARE = """
import ctypes, os, resource, signal, subprocess, sys
from profiler import profiler

program, plain, measured = sys.argv[1:]
command = [program, "", "two words", "*", "é", b"\\xff", "--", "-h"]
options = {{}}
{setup}
with open(plain, "wb") as output:
    # preexec_fn rules out posix_spawn(), which leaves the C library's own signals ignored.
    subprocess.run(command, stdout=output, close_fds=False, preexec_fn=int, check=True, **options)
os.rename(plain, measured)
assert profiler(command, ["task-clock"], stdout=plain, **options).run(0).returncode == 0
"""
SETUPS = {
    "plain": "",
    "environment": "os.environb[b'ODD'] = b'a=b\\n\\xfe'; os.environ['EMPTY'] = ''",
    "env=": "options['env'] = {'B': '2', 'A': 'x y'}",
    "empty env=": "options['env'] = {}",
    "cwd": "os.chdir('/usr')",
    "cwd=": "options['cwd'] = '/usr'",
    "umask": "os.umask(0o027)",
    "inherited descriptors": "[os.dup2(os.open('/dev/zero', 0), fd) for fd in (9, 10, 11, 200)]",
    "descriptor 3": "os.set_inheritable(os.open('/dev/zero', 0), True)",
    "closed stdin": "keep = os.open('/', 0); os.dup2(keep, 0, inheritable=False)",
    "closed stderr": "keep = os.open('/', 0); os.dup2(keep, 2, inheritable=False)",
    "stderr=STDOUT": "options['stderr'] = subprocess.STDOUT",
    "signal mask": "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, 15, 17, 40])",
    "ignored signals": "[signal.signal(n, signal.SIG_IGN) for n in (1, 2, 15, 17, 64)]",
    "handled signals": "[signal.signal(n, lambda *_: 0) for n in (1, 15, 17)]",
    "limits": "resource.setrlimit(resource.RLIMIT_NOFILE, (64, 512));"
    "resource.setrlimit(resource.RLIMIT_STACK, (1 << 20, 1 << 22))",
    "timer slack": "ctypes.CDLL(None).prctl(29, 123456, 0, 0, 0)",
    "affinity": "os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])",
    "priority": "os.nice(3); os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))",
}


@pytest.mark.parametrize("setup", SETUPS.values(), ids=SETUPS)
def test_it_inherits_what_a_subprocess_does(program, tmp_path, setup):
    files = tmp_path / "first", tmp_path / "second"
    output_of(python(COMPARE.format(setup=setup), program("inherited"), *files))
    ours, theirs = (file.read_bytes().splitlines() for file in files)
    assert b"argument: [two words]" in theirs
    assert ours == theirs


def test_a_caller_with_no_standard_descriptors(program, tmp_path):
    code = """
        import os, sys
        from profiler import profiler
        os.closerange(0, 3)
        profiler(sys.argv[1:2], ["task-clock"], stdout=sys.argv[2]).run()
    """
    output_of(python(code, program("inherited"), tmp_path / "out"))
    lines = (tmp_path / "out").read_text().splitlines()
    assert [line.partition(":")[0] for line in lines if line.startswith("fd ")] == ["fd 1"]


def test_the_callers_own_state_is_untouched(workload):
    def state():
        with open("/proc/thread-self/status") as status:
            lines = [line for line in status if line.startswith(("SigBlk", "SigIgn", "SigCgt"))]
        return lines, os.sched_getaffinity(0), os.getcwd(), dict(os.environ)

    before = state()
    with profiler(workload("spin", 20), EVENTS, cwd="/").stream(0) as stream:
        during = state()
        list(stream)
    assert before == during == state()


def test_the_callers_other_children_keep_their_status(workload, spawn):
    other = spawn(workload("exit", 12))
    wait_for(lambda: process(other.pid).state == "Z", "the other child's end")
    profiler(workload(), EVENTS).run()
    assert other.wait() == 12


def test_nothing_is_left_in_its_folder(workload, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    profiler(workload("spin", 5), EVENTS).run(0.001)
    assert list(tmp_path.iterdir()) == []


def test_streams_may_be_paths_files_or_descriptors(tmp_path):
    source, out, err = (tmp_path / name for name in ("in", "out", "err"))
    source.write_text("input\n")
    command = ["sh", "-c", "cat; echo error >&2; echo again"]
    with out.open("w") as file, err.open("w") as other:
        file.write("buffered\n")
        profiler(command, EVENTS, stdin=source, stdout=file, stderr=other.fileno()).run()
    assert (out.read_text(), err.read_text()) == ("buffered\ninput\nagain\n", "error\n")
    profiler(command, EVENTS, stdin=subprocess.DEVNULL, stdout=out, stderr=out).run()
    assert out.read_text() == "error\nagain\n"


def test_one_file_under_two_spellings_gets_both_streams(tmp_path):
    out = tmp_path / "out"
    profiler(["sh", "-c", "echo output; echo error >&2"], EVENTS, stdout=out, stderr=str(out)).run()
    assert out.read_text() == "output\nerror\n"


def test_a_pipe_ends_when_the_target_closes_it(workload, tmp_path):
    go = tmp_path / "go"
    reading, writing = os.pipe()
    command = ["sh", "-c", 'echo hello; exec "$@" >&-', "sh", *workload("await", go)]
    with open(reading) as pipe, profiler(command, EVENTS, stdout=writing).stream() as stream:
        os.close(writing)
        assert pipe.read() == "hello\n"
        go.touch()
        list(stream)
    assert stream.returncode == 0


def test_a_long_command_line(tmp_path):
    words = [f"{index:099}" for index in range(5000)]
    profiler(["echo", *words], EVENTS, stdout=tmp_path / "out").run()
    assert (tmp_path / "out").read_text().split() == words


def test_a_bare_name_is_searched_in_path(workload, tmp_path, monkeypatch):
    for folder in ("folder/tool", "plain", "real"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "plain/tool").touch()
    shutil.copy(workload()[0], tmp_path / "real/tool")
    folders = ["absent", "plain/tool", "folder", "plain", "real"]
    path = ":".join(str(tmp_path / folder) for folder in folders)
    assert profiler(["tool", "exit", "6"], EVENTS, env={"PATH": path}).run().returncode == 6
    assert profiler(["./tool", "exit", "7"], EVENTS, cwd=tmp_path / "real").run().returncode == 7
    monkeypatch.setenv("PATH", path)
    assert profiler(["tool", "exit", "8"], EVENTS).run().returncode == 8


@pytest.mark.parametrize("method", ["run", "stream"])
@pytest.mark.parametrize("bare", [False, True], ids=["path", "bare name"])
@pytest.mark.parametrize(
    ("content", "mode", "code", "remedy"),
    [
        (None, 0, errno.ENOENT, "no such"),
        ("#!/bin/sh\n", 0o644, errno.EACCES, "chmod"),
        ("#!/bin/sh\r\necho\r\n", 0o755, errno.ENOENT, "line ends"),
        ("#!/absent/python\n", 0o755, errno.ENOENT, "interpreter"),
        ("echo no first line\n", 0o755, errno.ENOEXEC, "#!"),
    ],
    ids=["missing", "not executable", "CRLF", "no interpreter", "no #!"],
)
def test_a_program_that_cannot_run(tmp_path, method, bare, content, mode, code, remedy):
    path = tmp_path / "tool"
    if content:
        path.write_bytes(content.encode())
        path.chmod(mode)
    name = "tool" if bare else str(path)
    with pytest.raises(LaunchError, match=remedy) as caught:
        getattr(profiler([name], EVENTS, env={"PATH": f"{tmp_path}:/absent"}), method)(0.01)
    assert f"'{name}'" in caught.value.args[0]
    assert caught.value.errno == code
    assert descendants(zombies=True) == []


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["/usr"], "folder"),
        (["sleep 1"], "each argument"),
        (["/absent folder/tool"], "no such file"),
        (["true", "x" * 3_000_000], "too long|limit"),
        (["/" + "x" * 3000], "too long"),
        ([b"/absent\xff"], "/absent"),
    ],
    ids=["folder", "one string", "space", "long argument", "long name", "stray byte"],
)
def test_other_mistakes_in_a_command(command, words):
    with pytest.raises(ProfilerError, match=words):
        profiler(command, EVENTS).run()


@pytest.mark.parametrize("period", [None, 0.001])
@pytest.mark.parametrize(
    ("last", "returncode"),
    [
        (["exit", 43], 43),
        (["exit", 127], 127),
        (["exit", 255], 255),
        (["crash", "-"], -signal.SIGSEGV),
        (["threads", 2, "crash", "-"], -signal.SIGSEGV),
        (["raise", 9], -signal.SIGKILL),
        (["raise", 13], -signal.SIGPIPE),
        (["raise", 40], -40),
    ],
    ids=str,
)
def test_any_end_gives_the_data_and_the_true_returncode(workload, last, returncode, period):
    data = profiler(workload("pages", 1000, *last), EVENTS).run(period)
    assert data.returncode == returncode
    assert data.complete == (returncode >= 0 or returncode == -signal.SIGPIPE)
    assert data[-1] == list(data.totals.values())
    assert data.totals["page-faults"] >= 1000
    assert ("killed" in str(data)) == (returncode < 0)


def test_signals_that_the_target_handles(workload, tmp_path):
    numbers = [int(n) for n in (signal.SIGINT, signal.SIGTERM, signal.SIGTRAP, signal.SIGUSR1)]
    steps = [word for number in numbers for word in ("catch", number, "raise", number)]
    data = profiler(workload(*steps, "exit", 5), EVENTS, stdout=tmp_path / "out").run(0.001)
    assert data.returncode == 5
    assert list(map(int, (tmp_path / "out").read_text().split())) == numbers


def test_stop_and_continue(workload):
    command = workload("raise", int(signal.SIGSTOP), "pages", 1000, "exit", 5)
    with profiler(command, EVENTS).stream(0.001) as stream:
        wait_for(lambda: process(stream.pid).state == "T", "the stop")
        assert len(list(islice(stream, 100))) == 100
        assert process(stream.pid).state == "T"
        assert stream.returncode is None
        os.kill(stream.pid, signal.SIGCONT)
        *_, last = stream
    assert stream.returncode == 5
    assert last[1] >= 1000


@pytest.mark.parametrize("method", ["run", "stream"])
def test_background_children_of_a_finished_target_are_left_alone(workload, tmp_path, method):
    ready, go, done = (tmp_path / name for name in ("ready", "go", "done"))
    command = workload("background", "-", "announce", ready, "await", go, "announce", done)
    result = getattr(profiler(command, EVENTS), method)(0.001, timeout=600)
    list(result)
    assert result.returncode == 0
    assert [member.pid for member in descendants()] == announced(ready)
    go.touch()
    assert announced(done) == announced(ready)
    wait_for(lambda: not descendants(), "the child's own end")


def test_a_python_target_is_its_own_main(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("import sys; sys.exit(21 * (__name__ == '__main__') * len(sys.argv))")
    assert profiler([sys.executable, script, "x"], EVENTS).run().returncode == 42
