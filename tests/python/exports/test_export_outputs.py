"""What the four exports of calls have in common."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from exported import needs_otf2, peak_of_export, run
from helpers import execute, perfloom, python, unwrapped

from profiler import ProfilerError, _native
from profiler._outputs import exports

pytestmark = pytest.mark.usefixtures("in_tmp_path")

OTF2 = pytest.param("otf2", marks=needs_otf2)
each_format = pytest.mark.parametrize("name", [OTF2, "cubex", "pstats", "perfetto"])


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        run("""
            with trace("small"): fib(5)
            with trace("large"): fib(30)
            with trace("folded", timeline=False): fib(5)
            with trace("forks", include=["fib"]):
                for _ in range(60):
                    if not os.fork():
                        fib(5)
                        os._exit(0)
                    os.wait()
        """)
    return lambda name: shutil.copytree(folder / f"{name}.loom", "run.loom")


def export(name):
    return getattr(exports, f"write_{name}")("run.loom", f"out/a.{name}")


def outputs():
    return {path: path.is_file() and path.read_bytes() for path in Path("out").rglob("*")}


@pytest.fixture
def earlier(name, recordings):
    """What an export has left, before run.loom became a large recording."""
    os.mkdir("out")
    recordings("small")
    export(name)
    shutil.rmtree("run.loom")
    recordings("large")
    return outputs()


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        *(pytest.param("otf2", limit, marks=needs_otf2) for limit in (50, 5 << 20)),
        *((name, 50) for name in ("cubex", "pstats", "perfetto")),
    ],
)
def test_a_failed_write_is_explained_and_keeps_the_earlier_output(name, earlier, limit):
    code = f"""
        import resource
        from profiler import ProfilerError
        from profiler._outputs import exports
        resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
        try: exports.write_{name}("run.loom", "out/a.{name}")
        except ProfilerError as error: print(error)
    """
    result = execute(python(code))
    assert (result.returncode, result.stderr) == (0, "")
    assert "File too large. " in result.stdout
    assert outputs() == earlier


@each_format
def test_an_interrupt_keeps_the_earlier_output(name, earlier, monkeypatch):
    read, reads = _native.mark_reader_read, iter(range(1000))

    def interrupted(reader):
        if next(reads) == 10:
            signal.raise_signal(signal.SIGINT)
        return read(reader)

    monkeypatch.setattr(_native, "mark_reader_read", interrupted)
    with pytest.raises(KeyboardInterrupt):
        export(name)
    assert outputs() == earlier


@each_format
@pytest.mark.parametrize("recording", ["large", "forks"])
def test_memory_and_files_grow_with_neither_calls_nor_processes(name, recordings, recording):
    recordings("small")
    small = peak_of_export(name, f"a.{name}")
    shutil.rmtree("run.loom")
    recordings(recording)
    assert peak_of_export(name, f"a.{name}") < small + 7


@each_format
def test_damage_is_reported_and_the_rest_is_written(name, recordings):
    (stream,) = Path(recordings("large")).glob("probe-*.stream")
    whole = stream.read_bytes()
    stream.write_bytes(whole[:50000] + bytes(100) + whole[50100:200000])
    result = perfloom("export", "-o", f"a.{name}", "--format", name)
    assert result.returncode == 0
    (problem, *_) = getattr(exports, f"write_{name}")("run.loom", f"b.{name}")
    assert f"run.loom is incomplete. {problem}" in unwrapped(result.stderr)
    assert Path(f"a.{name}").stat().st_size


@pytest.mark.parametrize("name", ["otf2", "perfetto"])
def test_a_timeline_can_not_be_made_of_trees(name, recordings):
    recordings("folded")
    with pytest.raises(ProfilerError, match=r"only call trees\. Export it as cubex or pstats"):
        export(name)
    assert os.listdir() == ["run.loom"]


@needs_otf2
def test_they_work_while_python_exits_with_no_numpy(recordings):
    recordings("small")
    code = """
        import atexit, sys
        @atexit.register
        def export():
            from profiler._outputs import exports
            for name in ("otf2", "cubex", "pstats", "perfetto"):
                print(getattr(exports, f"write_{name}")("run.loom", f"a.{name}"))
            print("numpy" in sys.modules)
    """
    result = execute(python(code))
    assert (result.stdout.split(), result.stderr) == (["[]"] * 4 + ["False"], "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--format", "cubex"], "Name a file with -o"),
        (["--format", "pstats", "-o", "."], "no plain file"),
        (["-o", "absent/a.pftrace"], "No such file or directory. Give another path"),
        (["-o", "a.prof", "absent.loom"], "Cannot open the recording"),
    ],
)
def test_a_wrong_path_is_explained(recordings, options, message):
    recordings("small")
    result = perfloom("export", *options)
    assert result.returncode != 0
    assert message in " ".join(result.stderr.split())
    assert os.listdir() == ["run.loom"]


def test_a_lack_of_descriptors_is_not_blamed_on_the_path():
    code = """
import resource
from profiler import ProfilerError, _native
resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
for attempt in (lambda: _native.replay_open("."), lambda: _native.mark_reader_open(".", False)):
    try: attempt()
    except ProfilerError as error: print(error)
"""
    assert run(code).count("ulimit -n") == 2
