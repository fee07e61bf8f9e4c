"""The processes above this one, as far as /proc shows them."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_SHELLS = ("sh", "ash", "bash", "dash", "ksh", "mksh", "zsh", "csh", "tcsh", "fish")
#: The kernel's PROC_PID_INIT_INO.
_FIRST_NAMESPACE = "pid:[4026531836]"


def _read(pid: int | str, name: str) -> str:
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


def _link(pid: int | str, name: str) -> str:
    try:
        return os.readlink(f"/proc/{pid}/{name}")
    except OSError:
        return ""


def _status(pid: int | str) -> list[str]:
    """The fields of `stat` from the third on. The second, the name, may hold any character."""
    return _read(pid, "stat").rpartition(")")[2].split()


class Ancestor:
    """One that is hidden, as another user's is under hidepid, has no words."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        status = _status(pid)
        self.parent, self.start = (int(status[1]), int(status[19])) if status else (0, 0)
        self.words = _read(pid, "cmdline").rstrip("\0").split("\0") if status else []
        self.name = os.path.basename(self.words[0]) if status else ""

    def environment(self) -> dict[str, str] | None:
        """As it started. None if that is private, or was overwritten with a title."""
        pairs = (entry.partition("=") for entry in _read(self.pid, "environ").split("\0"))
        return {name: value for name, equals, value in pairs if equals} or None

    def is_prompt(self) -> bool:
        """Whether it is a shell that takes its commands from a terminal."""
        operands = [
            word
            for before, word in zip(self.words, self.words[1:], strict=False)
            if not word.startswith("-") and before not in ("--rcfile", "--init-file", "-o")
        ]
        is_shell = self.name.lstrip("-") in _SHELLS and not operands
        return is_shell and _link(self.pid, "fd/0").startswith(("/dev/pts/", "/dev/tty"))


def ancestors() -> Iterator[Ancestor]:
    """The parent first."""
    status = _status("self")
    pid = int(status[1]) if status else 0
    while pid:
        yield (ancestor := Ancestor(pid))
        pid = ancestor.parent


def has_terminal() -> bool:
    return _status("self")[4:5] not in ([], ["0"])


def is_in_container() -> bool:
    """Whether a pid namespace hides the earlier ancestors."""
    return _link("self", "ns/pid") != _FIRST_NAMESPACE
