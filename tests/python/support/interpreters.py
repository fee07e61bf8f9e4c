"""The versions of CPython that this machine has."""

import os
import re
import sys
from pathlib import Path

from helpers import CHECKOUT


def interpreters() -> dict[int, Path]:
    """By minor version: this one, then those of pyenv, of PATH and of `./dev test pythons`."""
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    folders = [
        *sorted(pyenv.glob("versions/*/bin")),
        *(Path(folder) for folder in os.get_exec_path() if Path(folder).name != "shims"),
        *sorted(CHECKOUT.glob("build/conda/*/bin")),
    ]
    found = {sys.version_info.minor: Path(sys.executable)}
    for path in (path for folder in folders for path in sorted(folder.glob("python3.*"))):
        if match := re.fullmatch(r"python3\.(1\d)", path.name):
            found.setdefault(int(match[1]), path)
    return found
