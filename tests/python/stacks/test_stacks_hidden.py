"""Code whose file or mappings are hard to reach keeps its names, and never gets another's."""

import json
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from fixture_programs import SOURCES
from helpers import IS_ROOT, PARANOID, descendant, execute, output_of, python, unwrapped, wait_for
from stack_helpers import each_fault

from profiler import load, profiler

pytestmark = pytest.mark.usefixtures("in_tmp_path")

YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
MAY_READ_MEMORY = not YAMA.exists() or YAMA.read_text().strip() == "0"

# With the unwinder stopped for as long as the steps take, no race is there to be won.
SCRIPT = """
import glob, os, signal, subprocess, sys, time
from profiler import *

def until(condition):
    deadline = time.monotonic() + 50
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)

def child(parent, name):
    for path in glob.glob("/proc/[0-9]*/stat"):
        try:
            pid, found, _, its_parent, *_ = open(path, errors="replace").read().split()
        except (OSError, ValueError):
            continue
        if (found, its_parent) == (f"({name})", str(parent)):
            return int(pid)

def tell(name):
    open(name, "w").close()

folder, how, program, *steps = sys.argv[1:]
os.chdir(folder)
work = ["work", "tell", f"{folder}/done", "await", f"{folder}/end"]
if how == "attached":
    target = subprocess.Popen([program, *steps, "tell", "ready", "await", "go", *work])
    until(lambda: os.path.exists("ready"))
    perf = profiler(None, ["page-faults"], pid=target.pid)
else:
    perf = profiler([program, "await", "go", *steps, *work], ["page-faults"])
sampling = StackSampling("page-faults", period=1, stack_size=2048)
with perf.stream(0.01, output="run", stacks=sampling) as stream:
    unwinder = child(child(os.getpid(), "perfloomd"), "perfloom-stacks")
    os.kill(unwinder, signal.SIGSTOP)
    tell("go")
    until(lambda: os.path.exists("done"))
    os.kill(unwinder, signal.SIGCONT)
    until(lambda: next(stream) and load("run").stacks.samples >= 200)
    tell("end")
    stream.wait()
recording = load("run")
stacks = recording.stacks.select(inlined=False)
path, weight = next(iter(stacks.paths().items()))
faults = recording.totals["page-faults"]
result = {"path": path, "weight": weight, "faults": faults, "text": repr(stacks)}
"""


@pytest.fixture(scope="module")
def built(public_folder):
    """The folder of the program `hidden`, and of plugins in two layouts."""
    folder = public_folder / "hidden"
    folder.mkdir(mode=0o755)
    library = ["-shared", "-DWORK=plugin_work"]
    for name, flags in {
        "hidden": ["-pie"],
        "plugin.so": library,
        "joined.so": [*library, "-Wl,-z,noseparate-code"],
        "local.so": [*library, "-DLOCAL"],
        "static": ["-static"],
        "other": ["-static", "-DWORK=wrong"],
    }.items():
        common = ["-std=c11", "-D_GNU_SOURCE", "-O1", "-fPIC", "-pthread", SOURCES / "hidden.c"]
        output_of(["cc", *common, *flags, "-o", folder / name, "-ldl"])
    output_of(["chmod", "-R", "a+rX", folder])
    return folder


@pytest.fixture
def sample(request, built, public_folder, as_ordinary_user):
    """sample("launched", STEP...) tells of the stack with the most page faults.

    It runs as an ordinary user, who has the fewest ways to a file, unless the test is `as_both`.
    """
    who = getattr(request, "param", "user")
    if who == "root" and not IS_ROOT:
        pytest.skip("this needs root")
    if who == "user" and PARANOID > 2:
        pytest.skip("an ordinary user may count nothing here")

    def run(how, steps, needs_memory=False):
        if needs_memory and who == "user" and not MAY_READ_MEMORY:
            pytest.skip("Yama keeps an ordinary user from reading a process's memory")
        folder = tempfile.mkdtemp(dir=public_folder)
        os.chmod(folder, 0o777)
        words = [str(built / w) if w.endswith(".so") else w for w in steps.split()]
        arguments = [folder, how, built / "hidden", *words]
        if who == "user":
            return as_ordinary_user(SCRIPT, *arguments)
        return json.loads(
            output_of(python(f"{SCRIPT}import json; print(json.dumps(result))", *arguments))
        )

    return run


def assert_whole(result, function):
    path = [name.partition(" (")[0] for name in result["path"]]
    assert path[-3:] == ["take_steps", "call_worker", function]
    assert (path[0] != "[cut]", result["weight"]) == (True, 200)
    assert result["faults"] >= 200


as_both = pytest.mark.parametrize("sample", ["root", "user"], indirect=True)
both_ways = pytest.mark.parametrize("how", ["launched", "attached"])


@as_both
@both_ways
def test_a_process_whose_first_thread_has_ended(sample, how):
    assert_whole(sample(how, "leave load memfd plugin.so"), "plugin_work")


@pytest.mark.parametrize(
    ("how", "place"),
    [("launched", "tmpfile"), ("attached", f"/dev/shm/perfloom-test-{os.getpid()}")],
    ids=["tmpfile", "shm"],
)
def test_a_library_that_has_only_a_descriptor(sample, how, place):
    assert_whole(sample(how, f"load {place} plugin.so"), "plugin_work")


@as_both
@pytest.mark.parametrize(
    ("how", "steps"), [("launched", "memfd plugin.so"), ("attached", "./gone joined.so")]
)
def test_a_library_that_is_only_in_its_process(sample, how, steps):
    assert_whole(sample(how, f"load {steps} close", needs_memory=True), "plugin_work")


def test_a_library_that_is_gone_has_all_names_from_a_file_of_the_same_build(sample, built):
    steps = f"load memfd local.so close chdir {built}"
    assert sample("launched", steps, needs_memory=True)["path"][-1] == "touch_pages"


def test_a_function_that_memory_cannot_name_is_an_offset_with_the_cause(sample):
    result = sample("launched", "load memfd local.so close", needs_memory=True)
    assert result["path"][-2] == "plugin_work"
    assert result["path"][-1].startswith("memfd:plugin+0x")
    assert "only its exported functions have names" in unwrapped(result["text"])


def test_a_program_that_was_run_from_memory(sample):
    assert_whole(sample("launched", "fexecve"), "work")


@pytest.mark.parametrize(
    ("sample", "how", "place"),
    [
        ("user", "launched", "anonymous"),
        ("root", "launched", "file"),
        ("root", "attached", "anonymous"),
        ("user", "attached", "file"),
    ],
    indirect=["sample"],
)
def test_a_program_s_text_that_was_moved(sample, how, place):
    assert_whole(sample(how, f"move {place}"), "work")


@pytest.mark.parametrize(
    ("how", "library"),
    [("launched", "plugin.so"), ("attached", "plugin.so"), ("attached", "joined.so")],
)
def test_a_library_s_text_that_was_moved(sample, how, library):
    steps = f"open {library} move anonymous"
    assert_whole(sample(how, steps, needs_memory=library == "joined.so"), "plugin_work")


def test_other_code_in_a_closed_library_s_place_does_not_get_its_names(sample):
    result = sample("launched", "open plugin.so compile")
    assert result["path"][-1].startswith("[unnamed JIT code]")


@pytest.fixture
def unshare():
    command = ["unshare", "--mount", *([] if IS_ROOT else ["--map-root-user"])]
    if execute([*command, "true"]).returncode:
        pytest.skip("this user can't make a mount namespace")
    return command


def unseen(command):
    """The stacks of a script whose processes have ended before any of their records is read."""
    perf = profiler(["sh", "-ec", f"until [ -e go ]; do :; done; {command}"], ["page-faults"])
    with perf.stream(output="run", stacks=each_fault()) as stream:
        os.kill(descendant("perfloom-stacks"), signal.SIGSTOP)
        Path("go").touch()
        assert stream.wait().returncode == 0
    return load("run").stacks


@pytest.mark.skipif(not IS_ROOT, reason="opening a file by its inode needs root")
def test_a_process_that_has_ended_in_its_own_root(built):
    if output_of(["stat", "-fc%T", "."]).strip() not in ("ext2/ext3", "xfs", "tmpfs"):
        pytest.skip("files can't be opened by their inodes on this file system")
    os.makedirs("jail/bin")
    shutil.copy(built / "static", "jail/bin/true")
    assert unseen("chroot jail /bin/true work")["work"].own_samples == 200


def test_a_process_that_has_ended_in_a_container_that_lives_on(built, unshare):
    os.mkdir("m")
    script = (
        f"mount -t tmpfs none m; cp {built}/static m/app; {built}/hidden await go; "
        f"m/app work; {built}/hidden tell done await end"
    )
    perf = profiler([*unshare, "sh", "-ec", script], ["page-faults"])
    with perf.stream(0.01, output="run", stacks=each_fault(stack_size=1024)) as stream:
        unwinder = descendant("perfloom-stacks")
        os.kill(unwinder, signal.SIGSTOP)
        Path("go").touch()
        wait_for(Path("done").exists, "the program's end")
        os.kill(unwinder, signal.SIGCONT)
        wait_for(lambda: next(stream) and "app" in load("run").stacks.thread_names.values(), "it")
        Path("end").touch()
    assert load("run").stacks["work"].own_samples == 200


def test_a_file_of_the_same_path_and_inode_in_another_container_is_not_taken(built, unshare):
    os.mkdir("m")
    inside = f"{' '.join(unshare)} sh -ec 'mount -t tmpfs none m; cp {built}/"
    script = (
        f"{inside}other m/app; {built}/hidden tell ready await end' & "
        f"{built}/hidden await ready tell set await go; {inside}static m/app; m/app work'; "
        f"{built}/hidden tell done; wait"
    )
    with profiler(["sh", "-ec", script], ["page-faults"]).stream(
        0.01, output="run", stacks=each_fault(stack_size=512)
    ) as stream:
        wait_for(Path("set").exists, "the other container")
        unwinder = descendant("perfloom-stacks")
        os.kill(unwinder, signal.SIGSTOP)
        Path("go").touch()
        wait_for(Path("done").exists, "the program's end")
        os.kill(unwinder, signal.SIGCONT)
        wait_for(lambda: next(stream) and "app" in load("run").stacks.thread_names.values(), "it")
        Path("end").touch()
        stream.wait()
    stacks = load("run").stacks
    assert "wrong" not in stacks
    assert "m/app was removed or replaced" in unwrapped(repr(stacks))


def test_a_program_that_was_overwritten_before_it_was_seen_gets_no_wrong_names(built):
    shutil.copy(built / "static", "app")
    stacks = unseen(f"./app work; sleep 0.02; cp {built}/other app")
    assert "wrong" not in stacks
    assert any(name.startswith("app+0x") for name in stacks)


def test_what_the_program_has_mounted_it_can_unmount(built, unshare):
    os.mkdir("m")
    script = f"mount -t tmpfs none m; cp {built}/static m/app; m/app work await go; umount m"
    perf = profiler([*unshare, "sh", "-ec", script], ["page-faults"])
    with perf.stream(0.01, output="run", stacks=each_fault()) as stream:
        wait_for(lambda: next(stream) and "work" in load("run").stacks, "the names")
        Path("go").touch()
        assert stream.wait().returncode == 0


def test_copies_of_one_library_in_memory_are_kept_once(built):
    loads = ["load", "memfd", built / "plugin.so", "work"] * 5
    perf = profiler([built / "hidden", *loads, "await", "go"], ["page-faults"])

    def has_all():
        stacks = next(stream) and load("run").stacks
        return "plugin_work" in stacks and stacks["plugin_work"].own_samples == 1000

    with perf.stream(0.01, output="run", stacks=each_fault(stack_size=1024)) as stream:
        wait_for(has_all, "the samples")
        held = map(os.readlink, Path(f"/proc/{descendant('perfloom-stacks')}/fd").iterdir())
        assert sum("memfd:plugin" in link for link in held) == 1
        Path("go").touch()
