"""Compiles the guest's Python modules here, which is many times faster than under emulation."""

import shutil
import subprocess
import sys
from pathlib import Path


def _interpreter(python: str) -> str | None:
    """Bytecode suits every architecture, and only one version of Python."""
    if python == f"python{sys.version_info.major}.{sys.version_info.minor}":
        return sys.executable
    return shutil.which(python, path="/usr/bin")


def precompile(python: str, root: Path, *folders: str) -> None:
    """Compiles `folders` of the guest's `root` for `python`, such as "python3.11"."""
    interpreter = _interpreter(python)
    if not interpreter:
        print(f"guest: it would start faster if {python} were installed here too", flush=True)
        return
    options = ["-qq", "-j0", "--invalidation-mode=unchecked-hash", "-x/tests?/"]
    # A module that does not compile is for the guest to report, if it ever imports it.
    subprocess.run([interpreter, "-m", "compileall", *options, *folders], cwd=root)
