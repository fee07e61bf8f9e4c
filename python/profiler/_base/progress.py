"""Long work says how far it is, and the command shows that on a terminal.

    with Work("Reading rows", total) as work:
        work.advance(count)

Outside `shown()`, which the command enters, this costs next to nothing and shows nothing.
"""

from __future__ import annotations

import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterator
    from typing import TypeVar

    from profiler._cli.status_line import StatusLine

    Item = TypeVar("Item")

_PIECE_BYTES = 64 << 10  # as in replay.c and marks/reader.c

_new_line: Callable[[], StatusLine] | None = None
_line: StatusLine | None = None


class Work:
    """Without a `total`, the bar pulses. Work may nest, and the labels are then joined.

    `beside_target` is for work during which a target runs, and may write to the terminal. That is
    drawn only by `advance`, so call that between runs, where it costs the target nothing.
    """

    def __init__(self, label: str, total: float | None = None, beside_target: bool = False) -> None:
        self.label = label
        self.total = total
        self.beside_target = beside_target
        self.done: float = 0
        self.shown_share: float = 0
        self.began = time.monotonic()

    def advance(self, amount: float = 1) -> None:
        self.done += amount
        if _line and self.beside_target:
            _line.draw()

    def __enter__(self) -> Work:
        global _line  # noqa: PLW0603
        if _new_line and not _line:
            _line = _new_line()
        if _line:
            _line.add(self)
        return self

    def __exit__(self, *unused: object) -> None:
        if _line:
            _line.remove(self)


def each(label: str, items: Collection[Item]) -> Iterator[Item]:
    """The items, as work that advances by one for each."""
    with Work(label, len(items) if len(items) > 1 else None) as work:
        for item in items:
            yield item
            work.advance()


def reading(label: str, folder: str, steps: Callable[[str, int], int]) -> Work:
    """The work of reading a folder. `steps` tells a file's from its name and its pieces."""
    if not _new_line:
        return Work(label)
    try:
        with os.scandir(folder) as files:
            sizes = {file.name: file.stat().st_size for file in files}
    except OSError:  # They are being rotated, or the reader will say what is wrong.
        return Work(label)
    return Work(label, sum(steps(name, -(-size // _PIECE_BYTES)) for name, size in sizes.items()))


def is_terminal_dumb() -> bool:
    return os.environ.get("TERM", "") in ("", "dumb", "unknown")


class shown:
    """Within it, work is shown on standard error, if that is a terminal that can erase a line."""

    def __init__(self, new_line: Callable[[], StatusLine]) -> None:
        self._new_line = new_line

    def __enter__(self) -> None:
        global _new_line  # noqa: PLW0603
        _new_line = self._new_line if os.isatty(2) and not is_terminal_dumb() else None

    def __exit__(self, *unused: object) -> None:
        global _new_line, _line
        line, _line, _new_line = _line, None, None
        if line:
            line.close()


class aside:
    """Keeps the terminal free while text is written to `fd`, unless that is a plain file.

    A pipe counts, because its reader may well be a pager.
    """

    def __init__(self, fd: int) -> None:
        self._line = _line if _line and not os.path.isfile(fd) else None

    def __enter__(self) -> None:
        if self._line:
            self._line.pause()

    def __exit__(self, *unused: object) -> None:
        if self._line:
            self._line.resume()
