"""How the ranks differ, and what they sent each other."""

from __future__ import annotations

from profiler import _native
from profiler._base import plain_text
from profiler._outputs.html.digest import Content, cells_of
from profiler._probes.mpi import Mpi, mpi_facts_of
from profiler._recordings.recording import Recording, state_of

_WIDEST_MATRIX = 128
_MOST_EVENTS = 16


def _matrix(mpi: Mpi) -> Content:
    """Of many ranks, a cell is a block. A pair that never talked is None."""
    size = max(mpi.size, *(max(pair) + 1 for pair in mpi.pairs))
    block = -(-size // _WIDEST_MATRIX)
    width = -(-size // block)
    figures: dict[str, list[list[float | None]]] = {
        name: [[None] * width for _ in range(width)] for name in ("messages", "bytes", "late")
    }
    for (sender, receiver), pair in mpi.pairs.items():
        for rows, value in zip(figures.values(), pair, strict=True):
            if value is not None:
                row = rows[sender // block]
                row[receiver // block] = (row[receiver // block] or 0) + value
    if not mpi_facts_of(mpi).has_waits:
        del figures["late"]
    return {"size": size, "block": block, "figures": figures}


def _figure(title: str, kind: str, values: dict[int, float | None], ranks: list[int]) -> Content:
    return {"title": title, "kind": kind, "values": [values.get(rank) for rank in ranks]}


def ranks(recording: Recording, sums: _native.DigestSums, ids: dict[int, int]) -> Content | None:
    mpi = recording.mpi if recording.mpi and recording.mpi.per_rank else None
    own = recording.ranks if state_of(recording).is_launch else {}
    numbers = sorted({*own, *(mpi.per_rank if mpi else ())})
    if len(numbers) < 2 and not (mpi and mpi.pairs):
        return None
    figures = []
    if mpi:
        inside = _figure("seconds in MPI", "seconds", {**mpi.seconds}, numbers)
        rows = {ids[rank]: row for row, rank in enumerate(numbers) if rank in ids}
        cells = cells_of(sums, rows, with_totals=False) if mpi_facts_of(mpi).has_bytes else None
        figures.append({**inside, "cells": cells})
        figures.append(
            _figure("seconds waiting for late senders", "seconds", mpi.late_sender_seconds, numbers)
        )
    if own:
        elapsed = {rank: part.seconds or None for rank, part in own.items()}
        figures.append(_figure("seconds elapsed", "seconds", elapsed, numbers))
        totals = {rank: part.totals for rank, part in own.items()}
        for key, unit in [*recording.units.items()][:_MOST_EVENTS]:
            values = {rank: counts.get(key) for rank, counts in totals.items()}
            figures.append(_figure(plain_text.heading(key, unit), "count", values, numbers))
    return {
        "numbers": numbers,
        "hosts": [plain_text.printable(own[rank].host) if rank in own else "" for rank in numbers],
        "figures": figures,
        "matrix": _matrix(mpi) if mpi and mpi.pairs else None,
    }
