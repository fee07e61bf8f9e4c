"""How the ranks of a job agree, through files, with no MPI call and no rank waiting for another.

Each step is one operation that only its first maker gets, which holds on NFS too.
"""

from __future__ import annotations

import os

_PREFIX = ".scorep-"


def _is_first_to_make(path: str) -> bool:
    try:
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666))
    except FileExistsError:
        return False
    return True


def is_last(folder: str, rank: int, size: int) -> bool:
    """True for exactly one rank, once all have asked. Ranks meet in pairs, and the later of two
    goes on for both, since counting a file for each would take quadratic time."""
    while size > 1:
        if (rank ^ 1) < size and _is_first_to_make(f"{folder}/pair-{rank // 2}-of-{size}"):
            return False
        rank, size = rank // 2, (size + 1) // 2
    return True


def remove_folder(path: str) -> None:
    """One of plain files. It is out of the other ranks' sight at once."""
    gone = f"{path}.{os.urandom(4).hex()}"
    os.rename(path, gone)
    for name in os.listdir(gone):
        os.unlink(f"{gone}/{name}")
    os.rmdir(gone)


def _text_of(link: str) -> str:
    try:
        return os.readlink(link)
    except OSError:
        return ""


def _is_first_to_link(link: str, text: str) -> bool:
    try:
        os.symlink(text, link)
    except FileExistsError:
        return False
    return True


class Rendezvous:
    """A hidden folder in which the first rank of a run leaves its decision for the others. The
    last one to come removes it."""

    def __init__(self, parent: str, launch: str, rank: int, size: int) -> None:
        from hashlib import sha256

        self._rank, self._size = rank, size
        self._prefix = f"{_PREFIX}{sha256(os.fsencode(f'{launch} {size}')).hexdigest()[:16]}-"
        while not self._join(parent, self._prefix):
            pass

    def _join(self, parent: str, prefix: str) -> bool:
        """A launch may make several runs, so a rank that comes again is in the next one."""
        rests = (name[len(prefix) :] for name in os.listdir(parent) if name.startswith(prefix))
        numbers = sorted(int(rest) for rest in rests if rest.isdecimal())
        for place, number in enumerate([*numbers, max(numbers, default=0) + 1]):
            self._path = f"{parent}/{prefix}{number}"
            if place == len(numbers):
                try:  # noqa: SIM105 - contextlib would be imported before the script.
                    os.mkdir(self._path)
                except FileExistsError:
                    pass
            try:
                if _is_first_to_make(f"{self._path}/rank-{self._rank}"):
                    return True
            except FileNotFoundError:
                break
        return False

    def decision(self) -> str:
        """Empty while there is none."""
        try:
            # Opening the folder makes NFS forget that the name was absent.
            os.close(os.open(self._path, os.O_RDONLY))
            return os.readlink(f"{self._path}/decision")
        except FileNotFoundError:
            return ""

    def propose(self, text: str) -> bool:
        """Returns whether it is the decision."""
        return _is_first_to_link(f"{self._path}/decision", text)

    def sign(self, folder: str) -> None:
        """Leaves its name for `succeed`."""
        _is_first_to_link(f"{folder}/rendezvous", os.path.basename(self._path))

    def succeed(self, folder: str, new_name: str) -> None:
        """The earlier run that signed `folder` has been renamed, and not all its ranks had come."""
        name = os.path.basename(_text_of(f"{folder}/rendezvous"))
        earlier = f"{os.path.dirname(self._path)}/{name}"
        try:
            if name.startswith(self._prefix):
                _is_first_to_link(f"{earlier}/renamed", new_name)
            elif name.startswith(_PREFIX):
                remove_folder(earlier)
        except OSError:
            return

    def new_name(self) -> str:
        """Of this run's directory, if the launch's next run has renamed it."""
        return _text_of(f"{self._path}/renamed")

    def withdraw(self) -> None:
        try:
            os.unlink(f"{self._path}/rank-{self._rank}")
            os.rmdir(self._path)
        except OSError:
            return

    def leave(self) -> None:
        if is_last(self._path, self._rank, self._size):
            remove_folder(self._path)
