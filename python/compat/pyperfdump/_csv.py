"""The CSV file."""

from __future__ import annotations

import os

from pyperfdump._files import RUNTIME, Dump, locked


def _cell(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if any(c in text for c in ',"\r\n') else text


def _number(name: str, value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.9f}" if name == RUNTIME else str(value)


def lines(dumps: list[Dump], with_ranks: bool) -> str:
    return "".join(
        f"{dump.rank}," * with_ranks
        + f"{_cell(dump.region)},{_cell(name)},{_number(name, value)}\n"
        for dump in dumps
        for name, value in dump.values.items()
    )


def append(path: str, dumps: list[Dump], with_ranks: bool) -> None:
    data = lines(dumps, with_ranks).encode(errors="backslashreplace")
    with locked(path) as file:
        size = file.seek(0, os.SEEK_END)
        if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
            data = b"\n" + data
        try:
            while data:
                data = data[file.write(data) :]
        except OSError:
            file.truncate(size)  # Half a number would pass for a count.
            raise
