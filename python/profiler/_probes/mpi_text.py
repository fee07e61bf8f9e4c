"""The cost of communication, in plain text."""

from __future__ import annotations

from collections.abc import Iterator

from profiler._base import plain_text
from profiler._base.absent_ranks import Absent
from profiler._base.plain_text import Block
from profiler._base.spread import spread_of
from profiler._probes import mpi_tables
from profiler._probes.mpi_facts import START_AND_END, MpiFacts
from profiler._tables import as_text, kinds
from profiler._tables.spread_columns import spread_columns
from profiler._tables.table import Column, Table

NO_MPI = (
    "No MPI call was recorded. The program has to call MPI_Init, link its MPI as a shared library, "
    "and keep LD_PRELOAD."
)

_FUNCTIONS_ACROSS = 4
_WIDEST_MATRIX = 12
_LATE_PAIRS = 5


def _by_function(mpi: MpiFacts, most: int | None) -> list[Block]:
    table = mpi_tables.functions_table(mpi)
    shown = table.top(most, "seconds").select(
        "function", "calls", "seconds", *spread_columns([]), "bytes_sent", "bytes_received"
    )
    blocks: list[Block] = [as_text.grid(shown)]
    if more := len(table) - len(shown):
        blocks.append(f"... and {plain_text.plural(more, 'more function')}")
    return blocks


def _by_rank(mpi: MpiFacts, most: int | None) -> list[Block]:
    """Of many ranks, those with the least time in MPI and those with the most."""
    names = [name for name in mpi.calls if name not in START_AND_END][:_FUNCTIONS_ACROSS]
    table = mpi_tables.ranks_table(mpi).with_columns(
        {
            Column(name, kinds.SECONDS, title=plain_text.short(name)): [
                *mpi.seconds_in(name).values()
            ]
            for name in names
        }
    )
    shown = sorted(range(len(table)), key=table["seconds"].__getitem__)
    if most and len(shown) > most:
        del shown[most // 2 : most // 2 - most]
    grid = as_text.grid(table.take(sorted(shown)))
    if more := len(table) - len(shown):
        grid.rows.append(f"... and {plain_text.plural(more, 'rank')} between these in time")
    spreads = Table(spread_columns([spread_of(mpi.seconds), spread_of(mpi.late_sender_seconds)]))
    for column in spreads.columns:
        grid.rows.append([column.heading, *as_text.cells(spreads, column), *[""] * len(names)])
    return [grid]


def _matrix(mpi: MpiFacts) -> list[Block]:
    size = max(mpi.size, *(max(pair) + 1 for pair in mpi.pairs))
    block = -(-size // _WIDEST_MATRIX)
    starts = range(0, size, block)
    cells: dict[tuple[int, int], int] = {}
    for (sender, receiver), pair in mpi.pairs.items():
        cell = sender - sender % block, receiver - receiver % block
        cells[cell] = cells.get(cell, 0) + pair.bytes
    labels = [f"{start}+" if block > 1 else str(start) for start in starts]
    table = Table({Column("from \\ to", kinds.FORMATTED): labels}).with_columns(
        {
            Column(label, kinds.BYTES): [cells.get((sender, receiver)) for sender in starts]
            for label, receiver in zip(labels, starts, strict=True)
        }
    )
    messages = plain_text.plural(sum(pair.messages for pair in mpi.pairs.values()), "message")
    blocks = f", in blocks of {block:,} ranks" if block > 1 else ""
    return [f"Bytes from rank to rank, in {messages}{blocks}", as_text.grid(table)]


def _late_senders(mpi: MpiFacts) -> list[Block]:
    pairs = mpi_tables.pairs_table(mpi).select(
        Column("sender", kinds.ID, title="late sender"),
        Column("receiver", kinds.ID, title="kept waiting"),
        Column("late_sender_seconds", kinds.SECONDS, title="seconds"),
        "messages",
    )
    waits = pairs["late_sender_seconds"]
    worst = [row for row in pairs.largest(_LATE_PAIRS, "late_sender_seconds") if waits[row]]
    return [as_text.grid(pairs.take(worst))] if worst else []


def _about_ranks(mpi: MpiFacts) -> Iterator[str]:
    stuck: dict[str, list[int]] = {}
    for rank, calls in mpi.per_rank.items():
        for name in (name for name, call in calls.items() if call.unfinished):
            stuck.setdefault(name, []).append(rank)
    for name, ranks in stuck.items():
        counted = "It counts up to then" if mpi.has_bytes else "That call's time is left out"
        yield f"{name} had not returned on {plain_text.named_ranks(ranks)} at the end. {counted}."
    if len(present := mpi.ranks) < mpi.size:
        others = Absent(mpi.size, present)
        yield (
            f"The MPI calls of {plain_text.named_ranks(others)} are not here, so it is unknown how "
            "late their messages were."
        )
    if mpi.traffic.has_several_worlds:
        yield (
            "Each process was alone in its MPI_COMM_WORLD, so all are rank 0 here. Use the "
            "launcher that belongs to the program's MPI."
            if mpi.size == 1
            else "Several MPI jobs are added up by rank here, so late senders can't be found."
        )


def _about_messages(mpi: MpiFacts) -> Iterator[str]:
    flows = mpi.traffic.flows
    if not mpi.has_bytes:
        yield "Only call trees were kept, so messages and bytes are not known."
        return
    if mpi.traffic.has_gaps:
        yield (
            "Some calls were rotated away or are damaged. The figures are too low, and late "
            "senders can't be found."
        )
    ranks = mpi.ranks
    pairs = [p for p in flows["pairs"] if {p["sender"], p["receiver"]} <= ranks]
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
        if count and mpi.has_waits:
            yield f"{plain_text.plural(count, 'message')} {text}"
    if not all(pair.messages for pair in mpi.pairs.values()):
        yield "A message counts only if its send is selected, so a wait may have none."
    if flows["foreign"]:
        yield (
            f"The matrix leaves out {plain_text.plural(flows['foreign'], 'message')} to or from "
            "processes outside MPI_COMM_WORLD."
        )


def mpi_caveats(mpi: MpiFacts) -> list[str]:
    return [*_about_ranks(mpi), *_about_messages(mpi)]


def mpi_blocks(mpi: MpiFacts, most: int | None = plain_text.MOST_SHOWN) -> list[Block]:
    if not mpi.per_rank:
        return ["No MPI call is selected." if mpi.ranks else plain_text.wrap(NO_MPI)]
    sections: list[list[Block]] = [
        _by_function(mpi, most),
        _by_rank(mpi, most),
        _matrix(mpi) if mpi.pairs else [],
        _late_senders(mpi),
        [*map(plain_text.wrap, mpi_caveats(mpi))],
    ]
    return [block for section in sections if section for block in ("", *section)][1:]
