"""The cost of communication, from a recording of MPI calls."""

from __future__ import annotations

from profiler._base.errors import ArgumentError, require_extra
from profiler._base.repr_mixin import Shown
from profiler._probes.mpi_facts import MpiFacts, MpiMessage, MpiPair

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    import pandas
    from numpy.typing import NDArray

    from profiler._base.plain_text import Block
    from profiler._probes.folders import Folders


_LARGEST_MATRIX = 16_384


class Mpi(Shown):
    """Ranks are those of MPI_COMM_WORLD. It prints as tables."""

    def __init__(self, folders: Folders) -> None:
        facts = self._facts = MpiFacts(folders)
        #: The number of ranks that MPI had.
        self.size = facts.size
        #: For each rank that called MPI, each function's figures.
        self.per_rank = facts.per_rank
        #: Each function's figures, added up over the ranks. The longest come first.
        self.calls = facts.calls
        #: Each rank's time in MPI, over all its threads, without MPI_Init and MPI_Finalize.
        self.seconds = facts.seconds
        #: The part of that in which a rank waited for a message whose send had not begun.
        self.late_sender_seconds = facts.late_sender_seconds
        #: By sender and receiver.
        self.pairs = facts.pairs

    def _require_messages(self, whole: bool) -> None:
        if not self._facts.has_bytes:
            raise ArgumentError(
                "This recording has only call trees, and no messages. Record again without "
                "--no-timeline."
            )
        if whole and not self._facts.has_waits:
            cause = "some are damaged. Record again"
            if self._facts.traffic.has_several_worlds:
                cause = "they are of several MPI jobs. Record one job"
            elif any(process["starts_late"] for process in self._facts.traffic.in_mpi):
                cause = "some were rotated away. Record without --keep"
            raise ArgumentError(f"Messages can't be matched: {cause}.")

    def matrix(self, figure: str = "bytes") -> NDArray[Any]:
        """Senders by receivers, of "bytes", "messages" or "late_sender_seconds"."""
        import numpy

        if figure not in MpiPair._fields:
            raise ArgumentError(
                f"There is no figure {figure!r}. Give {', '.join(MpiPair._fields)}."
            )
        is_time = figure == "late_sender_seconds"
        self._require_messages(whole=is_time)
        size = max([self.size, *(max(pair) + 1 for pair in self.pairs)])
        if size > _LARGEST_MATRIX:
            raise ArgumentError(
                f"A matrix is limited to {_LARGEST_MATRIX:,} ranks, and there are {size:,}. Use "
                "pairs, which has only those that talked."
            )
        matrix = numpy.zeros((size, size), float if is_time else numpy.uint64)
        for cell, pair in self.pairs.items():
            value = getattr(pair, figure)
            matrix[cell] = numpy.nan if value is None else value
        return matrix

    def messages(self) -> Iterator[MpiMessage]:
        """Each point-to-point message of which both ends were recorded, read anew."""
        self._require_messages(whole=True)
        origin_ns = self._facts.folders.origin_ns
        return (
            MpiMessage(
                found["sender"],
                found["receiver"],
                found["tag"],
                found["bytes"],
                (found["sent_ns"] - origin_ns) / 1e9,
                (found["received_ns"] - origin_ns) / 1e9,
            )
            for found in self._facts.folders.deliveries()
        )

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each rank and function."""
        require_extra("to_pandas()", "pandas")
        from profiler._probes.mpi_tables import calls_table
        from profiler._tables import as_pandas

        return as_pandas.frame(calls_table(self._facts), ["rank", "function"], infers_types=True)

    def _blocks(self) -> list[Block]:
        from profiler._probes.mpi_text import mpi_blocks

        return mpi_blocks(self._facts)


def mpi_facts_of(mpi: Mpi) -> MpiFacts:
    return mpi._facts


Mpi.__module__ = "profiler"
