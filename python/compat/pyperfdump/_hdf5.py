"""The HDF5 file: a group for each region, with datasets of the shape (ranks, 1, steps + 1)."""

from __future__ import annotations

import contextlib
import io
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import h5py
import numpy

import _perfloom_boot
from pyperfdump._files import ELSEWHERE, RUNTIME, Dump, locked
from pyperfdump._messages import error

with _perfloom_boot.OwnPackage():
    from profiler._tables.as_hdf5 import link_name

NOT_COUNTED = -1
_CHUNK_VALUES = 64
_METADATA_BYTES = 16 << 10  # more than a group or a dataset takes, with the index nodes it splits
_CHILD = """
import pickle, sys
sys.path[:] = pickle.load(sys.stdin.buffer)
function, arguments = pickle.load(sys.stdin.buffer)
try:
    function(*arguments)
except RuntimeError as problem:
    sys.exit(str(problem))
"""


def has_mpi() -> bool:
    return bool(h5py.get_config().mpi)


def call(function: Callable[..., None], *arguments: object) -> None:
    """An HDF5 that is built for MPI shuts down with it. A new process then has to do the work."""
    mpi = sys.modules.get("mpi4py.MPI")
    if not (mpi and mpi.Is_finalized() and has_mpi()):
        function(*arguments)
        return
    request = pickle.dumps(sys.path) + pickle.dumps((function, arguments))
    child = subprocess.run([sys.executable, "-I", "-c", _CHILD], input=request, capture_output=True)
    if child.returncode != 0:
        raise error(
            child.stderr.decode(errors="replace").strip()
            or "HDF5 failed after MPI had ended. Call finalize() before MPI.Finalize()."
        )


def _is_plain(name: str) -> bool:
    """Whether HDF5 can hold the name as it is."""
    return link_name(name) == name.replace("%", "%25")


def _group_parts(dump: Dump) -> list[str]:
    """Readers look a region up by its name, so "a/b" is a path, unless a dataset is in its way."""
    parts = dump.region.split("/")
    if all(map(_is_plain, parts)) and not any(part in dump.values for part in parts[1:]):
        return parts
    return [link_name(dump.region)]


def _type_of(link: str) -> numpy.dtype[Any]:
    return numpy.dtype("float64" if link == RUNTIME else "int64")


def _is_series(item: Any, link: str, ranks: int) -> bool:
    return (
        isinstance(item, h5py.Dataset)
        and item.shape is not None
        and item.shape[:2] == (ranks, 1)
        and item.maxshape[2:] == (None,)
        and item.dtype.newbyteorder("=") == _type_of(link)
    )


def _check_group(path: str, group: Any, names: Iterable[str], ranks: int) -> None:
    for link in map(link_name, names):
        if link in group and not _is_series(group.get(link), link, ranks):
            raise error(
                f"Cannot extend {path}: {group.name}/{link} is not a dataset of {_type_of(link)} "
                f"with the shape ({ranks}, 1, unlimited). {ELSEWHERE}"
            )


@contextlib.contextmanager
def _opened(path: str, raw: io.FileIO, mode: str) -> Iterator[Any]:
    """Through a Python file, HDF5 takes no lock of its own, and a failed write is an OSError."""
    try:
        file = h5py.File(raw, mode)
    except OSError as problem:
        if problem.errno:
            raise
        raise error(
            f"Cannot extend {path}: it is not an HDF5 file, or is damaged. {ELSEWHERE}"
        ) from None
    with file:
        yield file


def check(path: str, events: list[str], ranks: int) -> None:
    """Raises if there is a file, and its regions can't take further steps."""

    def visit(_: str, item: Any) -> None:
        if isinstance(item, h5py.Group) and isinstance(item.get(RUNTIME), h5py.Dataset):
            _check_group(path, item, [*events, RUNTIME], ranks)

    if os.path.exists(path):
        with locked(path) as raw:
            if raw.seek(0, os.SEEK_END):
                with _opened(path, raw, "r") as file:
                    file.visititems(visit)


def _by_group(dumps: list[Dump]) -> dict[tuple[str, ...], dict[int, Dump]]:
    groups: dict[tuple[str, ...], dict[int, Dump]] = {}
    for dump in dumps:
        groups.setdefault(tuple(_group_parts(dump)), {})[dump.rank] = dump
    return groups


def _series_in(group: Any, ranks: int) -> dict[str, Any]:
    return {link: item for link, item in group.items() if _is_series(item, link, ranks)}


def _room_needed(path: str, file: Any, dumps: list[Dump], ranks: int) -> int:
    """An upper bound in bytes. It raises if something in the file is in the way."""
    names, room = dumps[0].values, 0
    for parts in _by_group(dumps):
        group = file
        for part in parts:
            if group is not None and part in group and not isinstance(group.get(part), h5py.Group):
                raise error(f"Cannot extend {path}: {'/'.join(parts)} is no group. {ELSEWHERE}")
            group = None if group is None else group.get(part)
            room += _METADATA_BYTES + 4 * len(part.encode())
        lengths = dict.fromkeys(map(link_name, names), 0)
        if group is not None:
            _check_group(path, group, names, ranks)
            lengths |= {link: item.shape[2] for link, item in _series_in(group, ranks).items()}
        longest = max(lengths.values())
        for length in lengths.values():
            # A step may be a chunk, with an entry in the index.
            room += _METADATA_BYTES + (longest - length + 2) * (8 * ranks + 128)
    return room


def _reserve(raw: io.FileIO, room: int) -> None:
    size = raw.seek(0, os.SEEK_END)
    try:
        os.posix_fallocate(raw.fileno(), size, room)
    except OSError:
        raw.truncate(size)
        raise


def _prepare(path: str, raw: io.FileIO, dumps: list[Dump], ranks: int) -> None:
    """Takes the disk space first, since a write that fails halfway would ruin the earlier steps.
    HDF5 gives back the rest when it closes the file."""
    if not raw.seek(0, os.SEEK_END):
        _reserve(raw, _METADATA_BYTES)
        raw.truncate(0)
        h5py.File(raw, "w").close()
    with _opened(path, raw, "r") as file:
        room = _room_needed(path, file, dumps, ranks)
    # The heap that holds a group's names grows by doubling.
    _reserve(raw, room + raw.seek(0, os.SEEK_END) // 64)


def _add_step(group: Any, dumps: dict[int, Dump], ranks: int, rows: range) -> None:
    """All datasets of the group get it, so that an index means the same dump in each."""
    names = {link_name(name): name for name in next(iter(dumps.values())).values}
    series = _series_in(group, ranks)
    for link in names:
        if link not in series:
            series[link] = group.create_dataset(
                link,
                (ranks, 1, 1),
                _type_of(link),
                maxshape=(ranks, 1, None),
                chunks=(ranks, 1, max(1, _CHUNK_VALUES // ranks)),
            )
    length = max(1, *(dataset.shape[2] for dataset in series.values())) + 1
    for link, dataset in series.items():
        first = max(0, dataset.shape[2] - 1)
        block = numpy.full((len(rows), 1, length - first), NOT_COUNTED, _type_of(link))
        block[:, 0, -1] = 0
        for index, rank in enumerate(rows):
            value = dumps[rank].values[names[link]] if rank in dumps and link in names else None
            if value is not None:
                block[index, 0, -2] = value if link == RUNTIME else round(value)
        dataset.resize(length, axis=2)
        dataset[rows.start : rows.stop, :, first:] = block


def _write(file: Any, dumps: list[Dump], ranks: int, rows: range) -> None:
    for parts, by_rank in _by_group(dumps).items():
        _add_step(file.require_group("/".join(parts)), by_rank, ranks, rows)


def append(path: str, dumps: list[Dump], ranks: int) -> None:
    with locked(path) as raw:
        _prepare(path, raw, dumps, ranks)
        with _opened(path, raw, "r+") as file:
            _write(file, dumps, ranks, range(ranks))


def prepare_parallel(path: str, dumps: list[Dump], ranks: int) -> None:
    """One rank finds what can go wrong, as a failure amid collective calls would strand the rest.
    The lock is not kept: on NFS it would block MPI-IO's own."""
    with locked(path) as raw:
        _prepare(path, raw, dumps, ranks)


def append_parallel(path: str, dumps: list[Dump], comm: Any) -> None:
    """All ranks make the same changes to the structure, and each writes its own row."""
    with h5py.File(path, "r+", driver="mpio", comm=comm) as file:
        _write(file, dumps, comm.size, range(comm.rank, comm.rank + 1))
