"""The tables of MPI calls and messages."""

from __future__ import annotations

from profiler._base.spread import spread_of
from profiler._probes.mpi_facts import MpiFacts
from profiler._tables import kinds
from profiler._tables.spread_columns import spread_columns
from profiler._tables.table import Column, Table

_FUNCTION = Column("function", kinds.NAME)
_LATE = Column("late_sender_seconds", kinds.SECONDS, title="for late senders")
# In the order of the fields of MpiCall, and of MpiPair.
_OF_CALL = (
    Column("calls", kinds.COUNT),
    Column("seconds", kinds.SECONDS),
    Column("bytes_sent", kinds.BYTES, title="sent (B)"),
    Column("bytes_received", kinds.BYTES, title="received (B)"),
    _LATE,
    Column("unfinished", kinds.COUNT),
)
_OF_PAIR = Column("messages", kinds.COUNT), Column("bytes", kinds.BYTES), _LATE


def functions_table(mpi: MpiFacts) -> Table:
    """Added up over the ranks, with the spread of the seconds. The longest come first."""
    rows = ((name, *call) for name, call in mpi.calls.items())
    spreads = (spread_of(mpi.seconds_in(name)) for name in mpi.calls)
    return Table.of_rows([_FUNCTION, *_OF_CALL], rows).with_columns(spread_columns(spreads))


def ranks_table(mpi: MpiFacts) -> Table:
    return Table(
        {
            Column("rank", kinds.ID): [*mpi.per_rank],
            Column("seconds", kinds.SECONDS, title="seconds in MPI"): [*mpi.seconds.values()],
            _LATE: [*mpi.late_sender_seconds.values()],
        }
    )


def calls_table(mpi: MpiFacts) -> Table:
    """A row for each rank and function."""
    rows = ((rank, name, *call) for rank, own in mpi.per_rank.items() for name, call in own.items())
    return Table.of_rows([Column("rank", kinds.ID), _FUNCTION, *_OF_CALL], rows)


def pairs_table(mpi: MpiFacts) -> Table:
    rows = ((*ranks, *pair) for ranks, pair in sorted(mpi.pairs.items()))
    return Table.of_rows(
        [Column("sender", kinds.ID), Column("receiver", kinds.ID), *_OF_PAIR], rows
    )
