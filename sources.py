"""The files that sources.bzl means. Run as a program, it prints those of the fuzzers."""

import runpy
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parent
_LISTS = runpy.run_path(str(ROOT / "sources.bzl"))
FOLDERS: dict[str, list[str]] = _LISTS["FOLDERS"]
PROGRAMS: dict[str, tuple[str, list[str]]] = _LISTS["PROGRAMS"]


def _matching(patterns: Iterable[str]) -> list[str]:
    return sorted(str(path.relative_to(ROOT)) for one in patterns for path in ROOT.glob(one))


def used_by(*folders: str) -> set[str]:
    """Those folders, and all that they use."""
    found = set(folders)
    for folder in reversed(FOLDERS):
        if folder in found:
            found.update(FOLDERS[folder])
    return found & FOLDERS.keys()


def of_folders(folders: Iterable[str]) -> list[str]:
    reserved = {f"{folder}/{name}" for folder, names in PROGRAMS.values() for name in names}
    return [path for path in _matching(f"{one}/*.c" for one in folders) if path not in reserved]


def of_program(name: str) -> list[str]:
    """A process has one probe, so a module of Python's takes it from libperfloom.so."""
    folder, own = PROGRAMS[name]
    shared = {PROGRAMS["libperfloom.so"][0]} - {folder}
    return [*(f"{folder}/{one}" for one in own), *of_folders(used_by(folder) - shared)]


def of_interposer() -> list[str]:
    return _matching(_LISTS["INTERPOSER"])


if __name__ == "__main__":
    print(*of_folders(used_by(*_LISTS["FUZZED"])))
