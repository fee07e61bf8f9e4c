"""The cost of communication, in plain text."""

from __future__ import annotations

from collections.abc import Iterator

from profiler._base import plain_text
from profiler._base.absent_ranks import Absent
from profiler._base.plain_text import Block, Grid
from profiler._base.spread import SPREAD_HEADINGS, seconds, spread_cells, spread_of
from profiler._probes.mpi import START_AND_END, Mpi

NO_MPI = (
    "No MPI call was recorded. The program has to call MPI_Init, link its MPI as a shared library, "
    "and keep LD_PRELOAD."
)

_FUNCTIONS_ACROSS = 4
_WIDEST_MATRIX = 12
_LATE_PAIRS = 5


def _size(count: int | None) -> str:
    if count is None or count < 10**6:
        return "-" if count is None else f"{count:,}"
    power = min((len(str(count)) - 1) // 3, 6)
    return f"{count / 1000**power:.1f}{'MGTPE'[power - 2]}"


def _by_function(mpi: Mpi, most: int | None) -> list[Block]:
    rows = [["function", "calls", "seconds", *SPREAD_HEADINGS, "sent (B)", "received (B)"]]
    calls = mpi.calls
    for name, call in [*calls.items()][:most]:
        times = {r: own[name].seconds if name in own else 0.0 for r, own in mpi.per_rank.items()}
        figures = f"{call.calls:,}", seconds(call.seconds), *spread_cells(spread_of(times))
        rows.append(
            [plain_text.short(name), *figures, *map(_size, (call.bytes_sent, call.bytes_received))]
        )
    more = len(calls) + 1 - len(rows)
    table = Grid(rows, "<" + ">" * (len(rows[0]) - 1))
    return [table, f"... and {plain_text.plural(more, 'more function')}"] if more else [table]


def _by_rank(mpi: Mpi, most: int | None) -> list[Block]:
    """Of many ranks, those with the least time in MPI and those with the most."""
    names = [name for name in mpi.calls if name not in START_AND_END][:_FUNCTIONS_ACROSS]
    inside, late = mpi.seconds, mpi.late_sender_seconds
    shown = sorted(inside, key=inside.__getitem__)
    if most and len(shown) > most:
        del shown[most // 2 : most // 2 - most]
    rows = [["rank", "seconds in MPI", "for late senders", *map(plain_text.short, names)]]
    for rank in sorted(shown):
        own = mpi.per_rank[rank]
        times = (own[name].seconds if name in own else 0.0 for name in names)
        rows.append([str(rank), *map(seconds, (inside[rank], late[rank], *times))])
    spreads = zip(spread_cells(spread_of(inside)), spread_cells(spread_of(late)), strict=True)
    for heading, cells in zip(SPREAD_HEADINGS, spreads, strict=True):
        rows.append([heading, *cells, *[""] * len(names)])
    lines: list[list[str] | str] = [*rows]
    if more := len(inside) - len(shown):
        lines.insert(
            len(shown) + 1, f"... and {plain_text.plural(more, 'rank')} between these in time"
        )
    return [Grid(lines, ">" * len(rows[0]))]


def _matrix(mpi: Mpi) -> list[Block]:
    size = max(mpi.size, *(max(pair) + 1 for pair in mpi.pairs))
    block = -(-size // _WIDEST_MATRIX)
    starts = range(0, size, block)
    cells: dict[tuple[int, int], int] = {}
    for (sender, receiver), pair in mpi.pairs.items():
        cell = sender - sender % block, receiver - receiver % block
        cells[cell] = cells.get(cell, 0) + pair.bytes
    rows = [["from \\ to", *(f"{start}{'+' * (block > 1)}" for start in starts)]]
    for sender, label in zip(starts, rows[0][1:], strict=True):
        rows.append([label, *(_size(cells.get((sender, receiver))) for receiver in starts)])
    messages = plain_text.plural(sum(pair.messages for pair in mpi.pairs.values()), "message")
    blocks = f", in blocks of {block:,} ranks" if block > 1 else ""
    return [
        f"Bytes from rank to rank, in {messages}{blocks}",
        Grid(rows, ">" * len(rows[0])),
    ]


def _late_senders(mpi: Mpi) -> list[Block]:
    waits = {key: pair.late_sender_seconds or 0 for key, pair in mpi.pairs.items()}
    worst = sorted(filter(waits.get, waits), key=lambda key: -waits[key])[:_LATE_PAIRS]
    rows = [["late sender", "kept waiting", "seconds", "messages"]]
    rows += [[*map(str, key), seconds(waits[key]), f"{mpi.pairs[key].messages:,}"] for key in worst]
    return [Grid(rows, ">>>>")] if worst else []


def _about_ranks(mpi: Mpi) -> Iterator[str]:
    stuck: dict[str, list[int]] = {}
    for rank, calls in mpi.per_rank.items():
        for name in (name for name, call in calls.items() if call.unfinished):
            stuck.setdefault(name, []).append(rank)
    for name, ranks in stuck.items():
        counted = "It counts up to then" if mpi._has_bytes else "That call's time is left out"
        yield f"{name} had not returned on {plain_text.named_ranks(ranks)} at the end. {counted}."
    if len(mpi.per_rank) < mpi.size:
        others = Absent(mpi.size, mpi.per_rank)
        yield (
            f"The MPI calls of {plain_text.named_ranks(others)} are not here, so it is unknown how "
            "late their messages were."
        )
    if mpi._traffic.has_several_worlds:
        yield (
            "Each process was alone in its MPI_COMM_WORLD, so all are rank 0 here. Use the "
            "launcher that belongs to the program's MPI."
            if mpi.size == 1
            else "Several MPI jobs are added up by rank here, so late senders can't be found."
        )


def _about_messages(mpi: Mpi) -> Iterator[str]:
    flows = mpi._traffic.flows
    if not mpi._has_bytes:
        yield "Only call trees were kept, so messages and bytes are not known."
        return
    if mpi._traffic.has_gaps:
        yield (
            "Some calls were rotated away or are damaged. The figures are too low, and late "
            "senders can't be found."
        )
    pairs = [p for p in flows["pairs"] if {p["sender"], p["receiver"]} <= mpi.per_rank.keys()]
    for count, text in (
        (sum(pair["unreceived"] for pair in pairs), "had no recorded receive."),
        (sum(pair["unsent"] for pair in pairs), "had no recorded send."),
        (
            sum(pair["unsure"] for pair in pairs),
            "can't be matched, as a send or a receive is missing.",
        ),
        (
            sum(pair["early"] for pair in pairs),
            "seemed to arrive too early, as clocks drift apart.",
        ),
    ):
        if count and mpi._has_waits:
            yield f"{plain_text.plural(count, 'message')} {text}"
    if flows["foreign"]:
        yield (
            f"The matrix leaves out {plain_text.plural(flows['foreign'], 'message')} to or from "
            "processes outside MPI_COMM_WORLD."
        )


def mpi_blocks(mpi: Mpi, most: int | None = plain_text.MOST_SHOWN) -> list[Block]:
    if not mpi.per_rank:
        return [plain_text.wrap(NO_MPI)]
    sections: list[list[Block]] = [
        _by_function(mpi, most),
        _by_rank(mpi, most),
        _matrix(mpi) if mpi.pairs else [],
        _late_senders(mpi),
        [*map(plain_text.wrap, [*_about_ranks(mpi), *_about_messages(mpi)])],
    ]
    return [block for section in sections if section for block in ("", *section)][1:]
