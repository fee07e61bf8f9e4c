"""How the interposer is built and cached. Most tests have an mpicc that only pretends."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from helpers import (
    IS_ROOT,
    PERFLOOM,
    descendants,
    execute,
    output_of,
    perfloom,
    unwrapped,
    wait_for,
)
from interposer_helpers import fixture_program, record
from mpi_helpers import ALL_MPIS, MPIS, mpi_tool

from profiler import ProfilerError
from profiler._measure import mpi_interposer

PRETENDER = """#!/bin/sh
PATH=/usr/bin:/bin
here=$(dirname "$0")
case " $* " in *" -E "*) for last; do :; done; : >"$last"; exit ;; esac
echo "$(basename "$0") $1" >>"$here/log"
while [ "$1" != -o ]; do shift; done
echo half >"$2"
while [ -e "$here/hold" ]; do sleep 0.01; done
echo whole >"$2"
echo "$here/libmpi.so"
"""


class Toolchain:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        (folder / "libmpi.so").write_text("1")
        self.add("mpicc")

    def add(self, name, script=PRETENDER):
        (self.folder / name).write_text(script)
        (self.folder / name).chmod(0o755)

    @property
    def runs(self):
        log = self.folder / "log"
        return log.read_text().splitlines() if log.exists() else []


@pytest.fixture
def tools(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return Toolchain(tmp_path / "bin")


def test_it_is_built_once_into_a_private_folder(tools, tmp_path, monkeypatch):
    path = Path(mpi_interposer.library())
    assert path.parent == tmp_path / "cache/perfloom"
    assert path.parent.stat().st_mode & 0o777 == 0o700
    monkeypatch.setattr(subprocess, "Popen", None)
    variables = {"LD_PRELOAD": "theirs.so"}
    mpi_interposer.preload(variables)
    assert variables == {"LD_PRELOAD": f"theirs.so:{path}"}
    assert len(tools.runs) == 1


def test_whatever_it_was_made_from_has_a_part_in_its_name(tools, tmp_path, monkeypatch):
    sources = shutil.copytree(mpi_interposer.SOURCES, tmp_path / "src")
    monkeypatch.setattr(mpi_interposer, "SOURCES", str(sources))
    changes = [
        lambda: None,
        lambda: (tools.folder / "libmpi.so").write_text("1.1"),
        lambda: tools.add("mpicc", f"{PRETENDER}\n"),
        lambda: monkeypatch.setenv("MPICC", "mpicc '-cc=other cc'"),
        lambda: (sources / "workload/record/message.h").write_text(""),
        lambda: monkeypatch.setattr(mpi_interposer.tracing, "LIBRARY", "/moved/libperfloom.so"),
    ]
    paths = set()
    for change in changes:
        change()
        paths.add(mpi_interposer.library())
    assert len(paths) == len(tools.runs) == len(changes)
    assert tools.runs[-1] == "mpicc -cc=other cc"


@pytest.mark.parametrize(
    ("variable", "name"),
    [
        ("OMPI_COMM_WORLD_RANK", "mpicc.openmpi"),
        ("PMI_RANK", "mpicc.mpich"),
        ("SLURM_PROCID", "mpicc"),
    ],
)
def test_the_compiler_is_the_launchers(tools, monkeypatch, variable, name):
    for mpi in MPIS:
        tools.add(f"mpicc.{mpi}")
    monkeypatch.setenv(variable, "0")
    mpi_interposer.library()
    assert [run.split()[0] for run in tools.runs] == [name]


def test_a_modules_compiler_comes_before_the_systems(tools, tmp_path, monkeypatch):
    system = Toolchain(tmp_path / "system")
    system.add("mpicc.mpich")
    monkeypatch.setenv("PATH", f"{tools.folder}:{system.folder}")
    monkeypatch.setenv("PMI_RANK", "0")
    mpi_interposer.library()
    assert (len(tools.runs), len(system.runs)) == (1, 0)


def start_builder(spawn):
    return spawn([*PERFLOOM, "config", "--mpi"], stdout=subprocess.PIPE, start_new_session=True)


def test_ranks_that_start_at_once_share_one_build(tools, spawn):
    (tools.folder / "hold").touch()
    ranks = [start_builder(spawn) for _ in range(3)]

    def waiting():
        lines = Path("/proc/locks").read_text().splitlines()
        return {rank.pid for rank in ranks if any(f" {rank.pid} " in line for line in lines)}

    wait_for(lambda: len(waiting()) == 3, "all to ask for the lock")
    (tools.folder / "hold").unlink()
    (path,) = {rank.communicate()[0].strip() for rank in ranks}
    assert Path(path).read_text() == "whole\n"
    assert len(tools.runs) == 1


def test_a_builder_that_is_killed_leaves_nothing_in_the_way(tools, spawn, tmp_path):
    (tools.folder / "hold").touch()
    builder = start_builder(spawn)
    (draft,) = wait_for(lambda: list(tmp_path.glob("cache/perfloom/*/*.so")), "half a library")
    os.killpg(builder.pid, signal.SIGKILL)
    wait_for(lambda: not descendants(), "the compiler to die")
    (tools.folder / "hold").unlink()
    os.utime(draft.parent, (0, 0))
    assert Path(mpi_interposer.library()).read_text() == "whole\n"
    assert not draft.parent.exists()


def test_it_is_built_where_files_cannot_be_locked_or_linked(tools, monkeypatch):
    def refuse(*arguments):
        raise OSError(38, "Function not implemented")

    monkeypatch.setattr(mpi_interposer.fcntl, "flock", refuse)
    monkeypatch.setattr(os, "link", refuse)
    assert Path(mpi_interposer.library()).read_text() == "whole\n"


@pytest.mark.parametrize("flaw", ["no folder", "open to all", "another user's"])
def test_an_unfit_cache_gives_way_to_a_temporary_one(tools, tmp_path, flaw):
    cache = tmp_path / "cache/perfloom"
    if flaw == "no folder":
        cache.parent.touch()
    elif flaw == "open to all":
        mpi_interposer.library()
        cache.chmod(0o777)
    elif IS_ROOT:
        mpi_interposer.library()
        os.chown(cache, 65534, -1)
    else:
        pytest.skip("only root can give a folder away")
    assert Path(mpi_interposer.library()).parent == tmp_path / f"perfloom-cache-{os.geteuid()}"


def test_what_config_has_built_serves_where_there_is_no_compiler(tools):
    path = perfloom("config", "--mpi").stdout.strip()
    (tools.folder / "mpicc").unlink()
    assert mpi_interposer.library() == path


def test_without_mpicc_the_program_does_not_start(tools, tmp_path):
    (tools.folder / "mpicc").unlink()
    result = perfloom("record", "--mpi", "--", "/bin/echo", "started", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (125, "")
    assert "needs mpicc" in unwrapped(result.stderr)
    assert "libopenmpi-dev or libmpich-dev" in unwrapped(result.stderr)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("absent -x", "MPICC names absent.*libopenmpi-dev"),
        ("mpicc 'x", "MPICC is no command"),
        ("broken", "(?s)could not build.*mpi.h: No such file.*libopenmpi-dev"),
    ],
)
def test_a_compiler_that_fails_is_named(tools, tmp_path, monkeypatch, command, message):
    tools.add("broken", "#!/bin/sh\necho 'mpi.h: No such file' >&2; exit 1")
    monkeypatch.setenv("MPICC", command)
    with pytest.raises(ProfilerError, match=message):
        mpi_interposer.library()
    assert not [*tmp_path.glob("cache/*/*.so"), *tmp_path.glob("cache/*/*.tmp")]


def test_a_cache_may_have_spaces_in_its_path(tmp_path):
    env = os.environ | {"MPICC": mpi_tool("mpicc")}
    built = Path(perfloom("config", "--mpi", env=env).stdout.strip())
    shutil.copytree(built.parent, tmp_path / "my cache/perfloom")
    env["XDG_CACHE_HOME"] = str(tmp_path / "my cache")
    (rank,) = record(tmp_path, 1, [fixture_program("mpi_short", "openmpi"), "greet"], env=env)
    assert len(rank.messages()) == 2


@pytest.mark.parametrize("mpi", ALL_MPIS)
def test_the_sources_compile_without_warnings(mpi, tmp_path):
    compiler, env = [mpi_tool("mpicc", mpi)], {"OMPI_CC": "cc", **os.environ}
    fitting = mpi_interposer._fit(compiler, str(tmp_path), env)
    flags = [*mpi_interposer._FLAGS, *fitting, "-Wall", "-Wextra", "-fsyntax-only"]
    command = [*compiler, *flags, *mpi_interposer._sources(".c")]
    result = execute(command, cwd=mpi_interposer.SOURCES, env=env)
    assert (result.returncode, result.stderr) == (0, "")
    assert "loom_messages_lose" not in (tmp_path / "others.c").read_text()


@pytest.mark.parametrize("mpi", ALL_MPIS)
def test_it_has_the_newer_functions_that_the_library_has_and_no_others(mpi):
    def functions(path):
        words = output_of(["nm", "-D", "--defined-only", path]).split()
        return {word for word in words if word.startswith(("MPI", "PMPI"))}

    env = os.environ | {"MPICC": mpi_tool("mpicc", mpi)}
    path = perfloom("config", "--mpi", env=env).stdout.strip()
    (library,) = re.findall(r"=> (\S*/libmpi(?:ch)?\.so\S*)", output_of(["ldd", path]))
    ours, theirs = functions(path), functions(library)
    assert ours <= theirs
    newer = {name for name in theirs if re.search(r"_init(_c)?$|Isendrecv|Pready|end_c$", name)}
    assert len(newer) > 40
    assert newer <= ours
