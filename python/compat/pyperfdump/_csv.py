"""The CSV file."""

from __future__ import annotations

import os

import _perfloom_boot
from pyperfdump._files import RUNTIME, Dump, locked

with _perfloom_boot.OwnPackage():
    from profiler._tables.as_csv import csv_lines


def _number(name: str, value: float | None) -> float | str | None:
    return f"{value:.9f}" if name == RUNTIME and value is not None else value


def lines(dumps: list[Dump], with_ranks: bool) -> str:
    return csv_lines(
        [*[dump.rank] * with_ranks, dump.region, name, _number(name, value)]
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
