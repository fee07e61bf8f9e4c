"""Packs the guest's whole file system: the packages, and after them perfloom and its tests."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import bytecode
import cross
from packages import System

# The emulated CPU has to unpack every byte, at each boot.
_UNUSED = re.compile(r"\.a$|^usr/(include|share)/|/(perl|perl-base|gconv|tests|config-3[^/]*)/")
_BUILT_HERE = shutil.ignore_patterns("__pycache__", "*.so", "perfloomd", "lib")


def _paths(root: Path) -> Iterator[str]:
    for folder, folders, files in os.walk(root):
        for name in sorted((*folders, *files)):
            yield str(Path(folder, name).relative_to(root))


def _append(image: BinaryIO, root: Path, paths: list[str]) -> None:
    subprocess.run(
        ["cpio", "--create", "--format=newc", "--null", "--owner=0:0", "--quiet"],
        input=os.fsencode("\0".join(paths)),
        stdout=image,
        cwd=root,
        check=True,
    )


def _stage(source: Path, system: System, scratch: Path, arguments: list[str]) -> Path:
    stage = scratch / "stage"
    home = stage / "perfloom"
    for folder in ("python/profiler", "tests/hardware"):
        shutil.copytree(source / folder, home / folder, ignore=_BUILT_HERE)
    shutil.copy(source / "pyproject.toml", home)
    shutil.copy(Path(__file__).with_name("init.sh"), stage / "init")
    (home / "arguments").write_text(f"set -- {shlex.join(arguments)}\n")
    cross.build_package(source, system, scratch, home / "python/profiler")
    cross.build_programs(source, home / "programs")
    bytecode.precompile(system.python, stage, "perfloom/python")
    # Some tests run as an ordinary user, whatever the umask here.
    subprocess.run(["chmod", "-R", "a+rX", stage], check=True)
    (stage / "init").chmod(0o755)
    return stage


def build(source: Path, system: System, scratch: Path, arguments: list[str]) -> Path:
    """Returns an image, in `scratch`, that runs pytest with `arguments`."""
    stage = _stage(source, system, scratch, arguments)
    path = scratch / "initramfs"
    with path.open("wb") as image:
        _append(image, system.root, [p for p in _paths(system.root) if not _UNUSED.search(p)])
        _append(image, stage, list(_paths(stage)))
    return path
