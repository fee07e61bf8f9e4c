"""Running ranks under a real Open MPI, which stays on this machine."""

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
from helpers import PATIENCE, descendants, execute, output_of, wait_for

CHECKOUT = Path(__file__).resolve().parents[2]
SYSTEM_PYTHON = "/usr/bin/python3"
OPTIONS = [
    *("--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--host", "localhost"),
    *("--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"),
    *("--mca", "plm", "isolated", "--mca", "mpi_yield_when_idle", "1"),
    *("--mca", "odls_base_sigkill_timeout", "0"),
]


def unavailable(what):
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    give_up(f"{what}; `./dev test python` installs it")


@functools.cache
def _launcher():
    path = shutil.which("mpiexec.openmpi") or shutil.which("mpiexec")
    is_open_mpi = path and "open-mpi" in execute([path, "--version"]).stdout
    return path if is_open_mpi else None


def mpiexec(ranks, command, env=None, **options):
    """As `helpers.execute`. Ranks that hang fail the test, and are ended."""
    if not _launcher():
        unavailable("Open MPI's mpiexec is not on PATH")
    words = [_launcher(), *OPTIONS, "-n", str(ranks), *map(os.fspath, command)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    before = {process.pid for process in descendants()}
    # Launchers that start at the same moment race for one session folder.
    with tempfile.TemporaryDirectory(prefix="mpi-", dir="/tmp") as session:
        env = {**(os.environ if env is None else env), "OMPI_MCA_orte_tmpdir_base": session}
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
        import profiler

        (packages,) = folder.glob("lib/python*/site-packages")
        (packages / "profiler").symlink_to(Path(profiler.__file__).parent)
        shutil.copy(Path(sysconfig.get_path("platlib"), "perfloom-compat.pth"), packages)
        (packages / "perfloom-compat").symlink_to(
            Path(sysconfig.get_path("platlib"), "perfloom-compat")
        )
    else:
        pip = [sys.executable, "-m", "pip", "--python", interpreter]
        output_of([*pip, "install", "--no-deps", CHECKOUT], timeout=280)
    return interpreter
