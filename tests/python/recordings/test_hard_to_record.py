"""Processes that change their user, root or environment, or lack something, are recorded."""

import os
import re
import shutil
import stat
from pathlib import Path

import call_helpers
import pytest
from call_helpers import app, functions, size_of
from helpers import IS_ROOT, NOBODY, PERFLOOM, execute, output_of, perfloom, python, unwrapped
from mpi_helpers import mpiexec
from native_helpers import compiled
from region_helpers import FAULTS, calls, has_faults, record, recorded, script

from profiler import ProfilerWarning, load, profiler

pytestmark = pytest.mark.usefixtures("in_tmp_path")
needs_root = pytest.mark.skipif(not IS_ROOT, reason="changing the user or the root needs root")

AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


def unshare(*options):
    command = ["unshare", *["--map-root-user"] * (not IS_ROOT), *options]
    if (trial := execute([*command, "true"])).returncode:
        pytest.skip(f"no namespace can be made: {trial.stderr.strip()}")
    return command


def owners():
    return {(path.stat().st_uid, stat.S_IMODE(path.stat().st_mode)) for path in files()}


def files():
    return [path for path in Path("run.loom").rglob("*") if path.is_file()]


def incomplete(words):
    with pytest.warns(ProfilerWarning, match=words):
        recording = load("run")
    assert not recording.complete
    return recording


@needs_root
@pytest.mark.parametrize("end", [[], ["quit", 0]], ids=["exit", "_exit"])
@pytest.mark.parametrize("change", [["user", NOBODY], ["root", "."], ["root", ".", "user", NOBODY]])
@pytest.mark.parametrize("before", [0, 1])
def test_a_process_may_change_its_user_and_its_root(confined, before, change, end):
    steps = ["mark", before, "forks", 2, *change, "mark", 30_000, "crowd", 5, *end]
    found = recorded(confined(*steps), "--rotate", "4096", "--region-events", "none")
    assert calls(found) == {"step": before + 2 * 30_005}
    assert len(files()) > 6, "nothing was rotated"
    assert owners() == {(0, 0o600)}


@needs_root
def test_a_process_of_another_user_removes_its_old_parts(confined):
    command = confined("user", NOBODY, "mark", 100_000)
    recorded(command, "--rotate", "4096", "--keep", "2", "--region-events", "none")
    assert len(list(Path("run.loom").glob("probe-*"))) == 2


@needs_root
def test_a_program_that_starts_as_another_user_has_its_counts(confined):
    found = recorded([*AS_NOBODY, *confined("touch", 1000)], "--region-scope", "thread")
    assert has_faults(found["touch"], 1000)


@needs_root
def test_a_program_that_starts_in_a_root_without_proc_is_recorded(confined):
    (program,) = confined()
    for path in [program, *re.findall(r"/\S+(?= \()", output_of(["ldd", program]))]:
        os.makedirs(f"jail{os.path.dirname(path)}", exist_ok=True)
        shutil.copy(path, f"jail{path}")
    folder = os.path.dirname(program)
    command = ["env", f"LD_LIBRARY_PATH={folder}", "chroot", "jail", *confined("mark", 7)]
    assert calls(recorded([*command, "quit", "0"])) == {"step": 7}


@pytest.mark.parametrize(
    "options", ["--pid --fork --mount-proc", "--pid --fork", "--net", "--user", "--mount"]
)
def test_a_process_in_namespaces_of_its_own_is_recorded(confined, options):
    command = [*unshare(*options.split()), *confined("mark", 30_000, "quit", 0)]
    assert calls(recorded(command, "--region-events", "none")) == {"step": 30_000}
    assert not list(Path("run.loom").glob("*.tail"))


@pytest.mark.parametrize("end", ["sys.exit", "os._exit"])
def test_a_fork_into_a_new_namespace_of_pids_is_recorded(end):
    code = f"""
        with region("parent"):
            assert ctypes.CDLL(None).unshare(0x20000000) == 0  # CLONE_NEWPID
        if os.fork() == 0:
            assert os.getpid() == 1
            for _ in range(20_000):
                with region("child"):
                    pass
            {end}(0)
        assert os.wait()[1] == 0
    """
    unshare("--pid", "--fork")
    found = recorded([*unshare(), *script(code)], "--region-events", "none")
    assert calls(found) == {"parent": 1, "child": 20_000}


@pytest.mark.parametrize("flags", ["0", "CLONE_VFORK", "CLONE_NEWPID | CLONE_NEWNS"])
def test_a_child_of_clone_has_a_stream_of_its_own(flags):
    code = """
        #include <sched.h>
        static char stack[65536];
        static void in_parent(void) {}
        static void in_child(void) {}
        static int child(void *status) {
            for (int i = 0; i < 30000; i++) in_child();
            return *(int *)status;
        }
        int main(void) {
            int status = 7, told = 0;
            int flags = FLAGS | SIGCHLD | CLONE_PARENT_SETTID;
            int pid = clone(child, stack + sizeof stack, flags, &status, &told);
            for (int i = 0; i < 40000; i++) in_parent();
            return !(wait(&status) == pid && told == pid && WEXITSTATUS(status) == 7);
        }
    """
    prefix = unshare() if "NEW" in flags else []
    found = call_helpers.recorded([*prefix, *compiled(code, f"-DFLAGS={flags}")])
    expected = {"main": 1, "child": 1, "in_parent": 40_000, "in_child": 30_000}
    assert call_helpers.counts(found) == expected


@needs_root
@pytest.mark.parametrize("part", [0, 1], ids=["opened again", "next"])
def test_root_leaves_alone_what_the_recordings_owner_has_linked_there(part):
    Path("precious").write_text("as it was")
    child = f"""
import glob, os
from profiler import region
with region("first"): pass
(stream,) = glob.glob(f"run.loom/probe-{{os.getpid()}}-*.stream")
os.link("precious", "link")
os.rename("link", stream.replace(".000000.", ".00000{part}."))
os.closerange(3, 1 << 20)
for _ in range(100_000):
    with region("later"): pass
"""
    code = f"""
        import subprocess
        from profiler import trace
        with trace(output="run", timeline={part == 0}):
            os.chown("run.loom", {NOBODY}, {NOBODY})
            subprocess.run([sys.executable, "-c", {child!r}], check=True)
    """
    execute(script(code)).check_returncode()
    assert (Path("precious").read_bytes(), os.stat("precious").st_uid) == (b"as it was", 0)


@pytest.mark.parametrize("where", ["container", "stat"])
def test_a_suspended_recorder_hears_nothing_from_other_programs(confined, where):
    """They would wait ten seconds for its answer. A connection that waits shows in /proc."""
    code = """
        import subprocess
        from helpers import PERFLOOM, descendant
        from profiler import profiler
        with profiler(["sleep", "60"], [FAULTS]).stream(output="other"):
            keeper = descendant("perfloom-keeper")
            name = f"@perfloom/keeper-{os.stat('/proc/self/ns/pid').st_ino}-{keeper}"
            os.kill(keeper, signal.SIGSTOP)
            try:
                subprocess.run(sys.argv[1:], check=True)
                print(open("/proc/net/unix").read().split().count(name))
            finally:
                os.kill(keeper, signal.SIGCONT)
    """
    if where == "stat":
        command = script(code, *PERFLOOM, "stat", "-e", FAULTS, "--", *confined("mark", 1))
    else:
        command = [*unshare("--pid", "--fork", "--mount-proc"), *script(code, *confined("mark", 1))]
    assert output_of(command).split() == ["1"]


def test_a_request_for_a_file_may_overtake_the_announcement_of_its_stream():
    code = """
        import socket, struct
        CREATE, name = 1, b"probe-1-1.tail"
        keeper = f"perfloom/keeper-{os.stat('/proc/self/ns/pid').st_ino}-{os.getppid()}"
        for errand in CREATE, 3:  # and its removal
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as broker:
                broker.connect(chr(0) + keeper)
                broker.send(struct.pack("I16s1024s", errand, b"", name))
                print(*struct.unpack_from("iI", broker.recv(1024)))
    """
    assert record(script(code)).stdout.splitlines() == ["0 1", "0 0"]


def test_a_process_with_a_proc_of_its_own_finds_the_nearest_of_several_recordings(confined, spawn):
    hidden = [*unshare("--pid", "--fork", "--mount-proc"), *confined("mark", 3)]
    with profiler(["sleep", "60"], [FAULTS]).stream(output="other"):
        outer = recorded([*PERFLOOM, "record", "-e", FAULTS, "-o", "inner", "--", *hidden])
    found = calls(outer), calls(load("other").regions), calls(load("inner").regions)
    assert found == ({}, {}, {"step": 3})


@pytest.mark.parametrize("marks", [0, 1])
def test_a_process_that_is_cut_off_altogether_is_named_if_it_has_marks(confined, marks):
    sandbox = unshare("--pid", "--fork", "--mount-proc", "--net")
    result = record([*sandbox, *confined("mark", marks)])
    assert ("(confined): Its regions and calls are missing" in unwrapped(result.stderr)) == marks
    assert incomplete("could not reach the recording") if marks else load("run").complete


@needs_root
def test_a_process_that_loses_its_last_way_to_the_recording_is_named(confined):
    result = record(
        confined("mark", 1, "forks", 1, "offline", 0, "user", NOBODY, "mark", 1), "--calls"
    )
    assert "could not be written (Permission denied)" in unwrapped(result.stderr)
    assert calls(incomplete("Permission denied").regions) == {"step": 1}


@needs_root
def test_a_setuid_program_is_named_and_writes_nothing(confined):
    copy = shutil.copy(confined()[0], f"{confined()[0]}-setuid")
    os.chown(copy, NOBODY, NOBODY)
    os.chmod(copy, 0o4755)
    record(["sh", "-c", '"$@"; true', "sh", copy, "mark", "1"])
    assert calls(incomplete("gained privileges").regions) == {}


@pytest.mark.parametrize("end", [[], ["quit", 0], ["free", 64]], ids=["exit", "_exit", "freed"])
@pytest.mark.parametrize("before", [0, 1])
def test_a_process_without_a_free_descriptor_is_recorded(confined, before, end):
    steps = ["mark", before, "forks", 1, "fill", 64, "mark", 30_000, "crowd", 5, *end]
    found = recorded(confined(*steps), "--rotate", "4096", "--region-events", "none")
    assert calls(found) == {"step": before + 30_005}


def test_a_process_that_may_open_nothing_at_all_is_named(confined):
    record(confined("fill", 0, "mark", 1), "--calls")
    incomplete(r"\(confined\): Its regions and calls are missing")


@pytest.mark.parametrize("scope", ["process", "thread"])
def test_the_counts_begin_once_a_descriptor_is_free(confined, scope):
    command = confined("fill", 64, "mark", 1, "free", 64, "touch", 1000)
    assert "ulimit -n" in unwrapped(record(command, "--region-scope", scope).stderr)
    found = incomplete("ulimit -n").regions
    assert (found["step"].calls, found["step"].totals) == (1, {FAULTS: None})
    assert has_faults(found["touch"], 1000)


def test_a_function_that_is_first_called_without_a_free_descriptor_has_its_name():
    Path("a.c").write_text("""
        #include <fcntl.h>
        #include <sys/resource.h>
        static void late(void) {}
        __attribute__((no_instrument_function)) int main(void) {
            setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
            while (open("/", O_RDONLY) >= 0) {}
            late();
        }
    """)
    output_of(["cc", "-finstrument-functions", "a.c", "-o", "app"])
    assert call_helpers.counts(call_helpers.recorded(["./app"], "--region-events", "none")) == {
        "late": 1
    }


def test_working_without_descriptors_leaves_the_programs_own_alone():
    code = """
        import fcntl, subprocess
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        locked = open("locked", "w")
        fcntl.lockf(locked, fcntl.LOCK_EX)
        fds = []
        while len(fds) == 0 or fds[-1] < 63:
            fds.append(os.open("/dev/null", os.O_RDONLY))
        with region("getpid"):
            pass
        for fd in fds:
            os.close(fd)
        other = "import fcntl; fcntl.lockf(open('locked', 'w'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
        assert b"BlockingIOError" in subprocess.run([sys.executable, "-c", other], stderr=-1).stderr
        assert len(os.listdir("/proc/self/task")) == 1
    """
    assert calls(recorded(script(code), "--region-events", "none")) == {"getpid": 1}


@pytest.fixture
def without_mappings():
    """Runs a command in a folder of FUSE without a page cache, and leaves its files here."""
    os.mkdir("view")
    mount = "bindfs --no-allow-other -o direct_io . view"
    trial = [*unshare("--mount"), "sh", "-c", f"{mount} && umount view"]
    if (result := execute(trial)).returncode:
        pytest.skip(f"bindfs can mount nothing: {result.stderr.strip()}")
    shell = f'{mount}; (cd view; "$@"); status=$?; umount view; exit $status'
    return lambda command: execute([*unshare("--mount"), "sh", "-c", shell, "sh", *command])


@pytest.mark.parametrize("end", [[], ["quit", 0], ["signal", 9]], ids=["exit", "_exit", "kill"])
def test_a_file_system_without_shared_mappings_gets_every_mark(without_mappings, confined, end):
    command = confined("forks", 3, "mark", 20_000, "free", 1024, "crowd", 5, *end)
    result = without_mappings([*PERFLOOM, "record", "--region-events", "none", "--", *command])
    assert (result.returncode, "missing" in result.stderr) == (0, False), result.stderr
    assert (load("run").complete, calls(load("run").regions)) == (True, {"step": 3 * 20_005})


def test_a_trace_on_such_a_file_system_has_its_children(without_mappings):
    command = app("""
        with trace(include="leaf"):
            leaf()
            if os.fork() == 0:
                repeat(10)
                os._exit(0)
            os.wait()
    """)
    assert without_mappings(command).returncode == 0
    assert functions()["__main__:leaf"].calls == 11


@needs_root
@pytest.mark.parametrize("change", [f"os.setuid({NOBODY})", "os.chroot('.')"])
def test_the_forks_of_a_program_that_records_itself_may_change_their_user_and_root(change):
    code = f"""
        step = region("step")
        def crowd():
            with step:
                barrier.wait()
        with regions(output="run"):
            if os.fork() == 0:
                {change}
                barrier = threading.Barrier(5)
                crew = [threading.Thread(target=crowd) for _ in range(5)]
                [thread.start() for thread in crew]
                [thread.join() for thread in crew]
                os._exit(0)
            os.wait()
    """
    output_of(script(code))
    assert (load("run").complete, calls(load("run").regions)) == (True, {"step": 5})


@needs_root
def test_a_trace_names_a_program_that_starts_as_another_user(confined):
    command = [*AS_NOBODY, *confined("mark", 1)]
    call_helpers.run(f"import subprocess\nwith trace(): subprocess.run({command!r}, check=True)")
    incomplete(r"\(confined\): .* \(Permission denied\)")


def test_marks_that_were_only_in_memory_are_missed(without_mappings):
    without_mappings(app("trace().start(); leaf(); os.kill(os.getpid(), 9)"))
    incomplete("no shared mappings")


def test_a_disk_without_a_free_inode_names_the_process(confined):
    os.mkdir("disk")
    mount = "mount -t tmpfs -o nr_inodes=3 tmpfs disk"
    command = [*PERFLOOM, "record", "-e", FAULTS, "-o", "disk/run", "--", *confined("mark", 1)]
    shell = f'{mount}; "$@"; cp -r disk/run.loom .'
    result = execute([*unshare("--mount"), "sh", "-c", shell, "sh", *command])
    assert "(confined): Some of its regions or calls are missing" in unwrapped(result.stderr)
    incomplete("No space left on device")


WORK = "import os; (lambda: None)(); print(sorted(os.environ.keys() - {'LC_CTYPE'}))"


def test_a_python_with_an_empty_environment_is_traced_and_keeps_it_empty():
    result = call_helpers.record(["env", "-i", *python(WORK)])
    assert (result.stdout, functions()["__main__:<lambda>"].calls) == ("[]\n", 1)


def test_a_trace_reaches_children_and_grandchildren_with_an_empty_environment():
    output = call_helpers.run(f"""
        import subprocess
        command = [sys.executable, "-c", {WORK!r}]
        with trace(include="__main__"):
            subprocess.run(["/usr/bin/env", "-i", "/usr/bin/timeout", "60", *command])
        subprocess.run(command, env={{}})
    """)
    assert (output, functions()["__main__:<lambda>"].calls) == ("[]\n[]\n", 1)


@needs_root
@pytest.mark.parametrize("user", [0, NOBODY])
def test_roots_python_follows_no_other_users_recorder(user):
    """As under sudo: the ancestor has the keeper's name, and has given up what its child keeps."""
    code = f"""
        import ctypes, os, sys
        reader, writer = os.pipe()
        if os.fork() == 0:
            os.read(reader, 1)
            loaded = "import sys; print('_perfloom_boot' in sys.modules)"
            os.execve(sys.executable, [sys.executable, "-c", loaded], {{}})
        os.setuid({user})
        prctl, set_dumpable, set_name = ctypes.CDLL(None).prctl, 4, 15
        prctl(set_dumpable, 1), prctl(set_name, b"perfloom-tracer")
        os.write(writer, b"!")
        os.wait()
    """
    assert output_of(python(code)) == f"{user == 0}\n"


@pytest.mark.parametrize("prefix", [[], [*PERFLOOM, "record", "-e", FAULTS, "--"]])
def test_a_python_that_nobody_traces_loads_nothing(prefix):
    code = """
        import sys
        maps = open("/proc/self/maps").read()
        print([name for name in sys.modules if "perfloom" in name], "libperfloom" in maps)
    """
    assert output_of([*prefix, *python(code)]) == "[] False\n"


@pytest.mark.parametrize("end", ["quit 0", "signal 9", "exec true"])
def test_processes_that_end_abruptly_leave_only_what_they_marked(confined, end):
    found = recorded(confined("forks", 100, "mark", 1, *end.split()))
    assert (calls(found), size_of() < 100 * 2000) == ({"step": 100}, True)


def test_the_forks_of_a_trace_leave_only_what_they_marked():
    call_helpers.run("""
        with trace(include="leaf"):
            for number in range(100):
                if os.fork() == 0:
                    repeat(number % 2)
                    os._exit(0)
                os.wait()
    """)
    assert functions()["__main__:leaf"].calls == 50
    assert (len(files()), size_of() < 50 * 3000) == (52, True)


@pytest.mark.parametrize("end", ["signal 9", "quit 0", "exec sleep 1.5"])
def test_an_open_region_of_a_child_counts_to_its_own_end(confined, end):
    child = " ".join(confined("open", 200, end))
    found = recorded(["sh", "-c", f"{child}; sleep {0 if 'sleep' in end else 1.5}"], "--calls")
    assert (0.2 <= found["open"].seconds < 1.5, found["open"].unfinished) == (True, 1)


def test_every_kind_of_recording_is_for_its_owner_alone(confined):
    command = ["-e", FAULTS, "--", *confined("mark", 1)]
    perfloom("record", "-o", "plain", "-g", *command, umask=0)
    perfloom("record", "-o", "repeats", "-r", "2", *command, umask=0)
    mask = os.umask(0)
    try:
        mpiexec(2, [*PERFLOOM, "record", "-o", "ranks", *command])
        profiler(["true"], [FAULTS]).run().save("saved")
        call_helpers.run("with trace('own'): leaf()")
    finally:
        os.umask(mask)
    tops = list(Path().glob("*.loom"))
    paths = [*tops, *(path for top in tops for path in top.rglob("*"))]
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in paths}
    assert (len(tops), modes) == (5, {(True, 0o700), (False, 0o600)})
