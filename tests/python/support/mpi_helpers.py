"""Running ranks under a real Open MPI or MPICH, which stays on this machine."""

import functools
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest
from helpers import CHECKOUT, PATIENCE, copy_package, descendants, execute, output_of, wait_for

SYSTEM_PYTHON = "/usr/bin/python3"
MPIS = ["openmpi", "mpich"]
#: It says that it is MPI 3.1, and has most of MPI 4. `./dev` fetches it.
OPEN_MPI_5 = CHECKOUT / "build/conda/openmpi/bin"
ALL_MPIS = [*MPIS, "openmpi5"]
WITH_MPI_4 = ["mpich", "openmpi5"]
OPTIONS = {
    "openmpi": [
        *("--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--host", "localhost"),
        *("--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"),
        *("--mca", "plm", "isolated", "--mca", "mpi_yield_when_idle", "1"),
        *("--mca", "odls_base_sigkill_timeout", "0"),
    ],
    # Its launcher refuses to be held to the loopback interface. With one host it connects nowhere.
    "openmpi5": [
        *("--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--host", "localhost"),
        *("--mca", "pml", "ob1", "--mca", "btl", "self,sm", "--mca", "osc", "sm"),
        *("--mca", "mpi_yield_when_idle", "1"),
    ],
    "mpich": [
        *("-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"),
        *("-genv", "UCX_TLS", "self,sm", "-genv", "FI_PROVIDER", "shm"),
    ],
}
_NAMES = {"openmpi": "Open MPI", "mpich": "MPICH"}
_VERSION_WORDS = {"openmpi": "open-mpi", "mpich": "HYDRA"}


def unavailable(what):
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    give_up(f"{what}; `./dev test python` installs it")


@functools.cache
def _launcher(mpi):
    path = shutil.which(f"mpiexec.{mpi}") or shutil.which("mpiexec")
    return path if path and _VERSION_WORDS[mpi] in execute([path, "--version"]).stdout else None


def mpi_tool(name, mpi="openmpi"):
    """The path of that MPI's "mpiexec", "mpicc" or "mpifort"."""
    if mpi == "openmpi5":
        if not (OPEN_MPI_5 / name).exists():
            pytest.skip("no Open MPI 5; `./dev test python` fetches it with micromamba or conda")
        return str(OPEN_MPI_5 / name)
    launcher = _launcher(mpi)
    path = launcher and Path(launcher).with_name(Path(launcher).name.replace("mpiexec", name))
    if not path or not path.exists():
        unavailable(f"{_NAMES[mpi]}'s {name} is not on PATH")
    return str(path)


def compile_mpi(source, output, *flags, mpi="openmpi"):
    """Builds a C or Fortran file, and returns the program's path."""
    is_c = Path(source).suffix == ".c"
    compiler = mpi_tool("mpicc" if is_c else "mpifort", mpi)
    language = ["-std=c11", "-D_GNU_SOURCE", "-pthread"] if is_c else []
    env = {"OMPI_CC": "cc", **os.environ}  # conda's asks for a compiler of conda's
    output_of([compiler, *language, "-o", output, source, *flags], env=env)
    return str(output)


def _for_mpi4py(env, folder):
    """mpi4py's wheel knows MPICH as libmpi.so.12, which Debian calls libmpich.so.12."""
    for library in Path("/usr/lib").glob("*/libmpich.so.12"):
        Path(folder, "libmpi.so.12").symlink_to(library)
        break
    search = ":".join(filter(None, [env.get("LD_LIBRARY_PATH"), folder]))
    return {"MPI4PY_MPIABI": "mpich", **env, "LD_LIBRARY_PATH": search}


def mpiexec(ranks, command, env=None, mpi="openmpi", **options):
    """As `helpers.execute`. Ranks that hang fail the test, and are ended.

    The command may go on with other ranks' commands: [..., ":", "-n", "1", ...].
    """
    words = [mpi_tool("mpiexec", mpi), *OPTIONS[mpi], "-n", str(ranks), *map(os.fspath, command)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    before = {process.pid for process in descendants()}
    # Launchers that start at the same moment race for one session folder.
    with tempfile.TemporaryDirectory(prefix="mpi-", dir="/tmp") as session:
        env = {**(os.environ if env is None else env), "OMPI_MCA_orte_tmpdir_base": session}
        env.setdefault("XDG_CACHE_HOME", os.environ["XDG_CACHE_HOME"])
        if mpi == "mpich":
            env = _for_mpi4py(env, session)
        if mpi == "openmpi5":
            env |= {"MPICC": mpi_tool("mpicc", mpi), "PRTE_MCA_prte_tmpdir_base": session}
        with subprocess.Popen(words, text=True, env=env, **pipes, **options) as launcher:
            try:
                stdout, stderr = launcher.communicate(timeout=PATIENCE)
            except subprocess.TimeoutExpired:
                launcher.send_signal(signal.SIGTERM)  # After SIGKILL the ranks would live on.
                pytest.fail(f"the ranks hang: {launcher.communicate()}")
    wait_for(lambda: {process.pid for process in descendants()} <= before, "the ranks to exit")
    return subprocess.CompletedProcess(words, launcher.returncode, stdout, stderr)


def python_with_parallel_hdf5(folder):
    """An interpreter, made in `folder`, that has perfloom and Debian's h5py for MPI."""
    probe = (
        "import h5py, mpi4py, sysconfig\n"
        "assert h5py.get_config().mpi\n"
        "print(sysconfig.get_config_var('SOABI'))"
    )
    env = os.environ | {"H5PY_ALWAYS_USE_MPI": "1"}
    found = os.path.exists(SYSTEM_PYTHON) and execute([SYSTEM_PYTHON, "-I", "-c", probe], env=env)
    if not found or found.returncode != 0:
        unavailable(f"{SYSTEM_PYTHON} lacks python3-h5py-mpi")
    output_of([SYSTEM_PYTHON, "-m", "venv", "--system-site-packages", "--without-pip", folder])
    interpreter = folder / "bin" / "python"
    if found.stdout.strip() == sysconfig.get_config_var("SOABI"):
        (packages,) = folder.glob("lib/python*/site-packages")
        copy_package(packages)
        shutil.copy(Path(sysconfig.get_path("platlib"), "perfloom-compat.pth"), packages)
        (packages / "perfloom-compat").symlink_to(
            Path(sysconfig.get_path("platlib"), "perfloom-compat")
        )
    else:
        pip = [sys.executable, "-m", "pip", "--python", interpreter]
        output_of([*pip, "install", "--no-deps", CHECKOUT], timeout=280)
    return interpreter
