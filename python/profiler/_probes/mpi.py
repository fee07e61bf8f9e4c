"""The cost of communication, from a recording of MPI calls."""

from __future__ import annotations

from collections import namedtuple

from profiler import _native
from profiler._base.errors import ArgumentError, require_extra
from profiler._base.repr_mixin import Shown

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any, NamedTuple

    import pandas
    from numpy.typing import NDArray

    from profiler._base.plain_text import Block
    from profiler._probes.probe_streams import Sites

    class MpiCall(NamedTuple):
        calls: int
        seconds: float
        bytes_sent: int | None
        bytes_received: int | None
        late_sender_seconds: float | None
        unfinished: int

    class MpiPair(NamedTuple):
        messages: int
        bytes: int
        late_sender_seconds: float | None

    class MpiMessage(NamedTuple):
        sender: int
        receiver: int
        tag: int
        bytes: int
        sent: float
        received: float

else:
    MpiCall = namedtuple(
        "MpiCall", "calls seconds bytes_sent bytes_received late_sender_seconds unfinished"
    )
    MpiCall.__doc__ = "All calls of one MPI function. What the recording can't tell is None."
    MpiPair = namedtuple("MpiPair", "messages bytes late_sender_seconds")
    MpiPair.__doc__ = "All point-to-point messages from one rank to another."
    MpiMessage = namedtuple("MpiMessage", "sender receiver tag bytes sent received")
    MpiMessage.__doc__ = "When its send began and its receive ended, in seconds since the start."

START_AND_END = ("MPI_Init", "MPI_Init_thread", "MPI_Finalize")
_LARGEST_MATRIX = 16_384


def _add_up(calls: Iterable[MpiCall]) -> MpiCall:
    figures: list[Any] = [None if None in all_ else sum(all_) for all_ in zip(*calls, strict=True)]
    return MpiCall(*figures)


class Mpi(Shown):
    """Ranks are those of MPI_COMM_WORLD. It prints as tables."""

    def __init__(self, sites: Sites) -> None:
        self._sites = sites
        self._has_bytes = not sites.is_folded
        self._traffic = sites.traffic()
        self._has_waits = self._has_bytes and self._traffic.is_matched
        #: The number of ranks that MPI had.
        self.size = max((process["mpi_size"] for process in sites.in_mpi), default=0)
        #: For each rank that called MPI, each function's figures.
        self.per_rank = self._tally()
        #: By sender and receiver.
        self.pairs = {
            (pair["sender"], pair["receiver"]): MpiPair(
                pair["messages"], pair["bytes"], self._waited(pair["late_ns"], pair["unsure"])
            )
            for pair in (self._traffic.flows["pairs"] if self._has_bytes else ())
            if pair["messages"]
        }

    def _waited(self, late_ns: int, is_unsure: int = False) -> float | None:
        return late_ns / 1e9 if self._has_waits and not is_unsure else None

    def _call_of(
        self, part: _native.Region, process: _native.ProcessRegions, end_ns: int
    ) -> MpiCall:
        time_ns, none = part["exclusive"]["time_ns"], 0 if self._has_bytes else None
        # After damage, a call may seem open only because its return is lost.
        unfinished = 0 if process["problems"] else part["unfinished"]
        if unfinished and self._has_bytes and not process["end_is_known"]:
            time_ns += max(end_ns - part["until_ns"], 0)
        return MpiCall(part["calls"], time_ns / 1e9, none, none, self._waited(0), unfinished)

    def _tally(self) -> dict[int, dict[str, MpiCall]]:
        parts: dict[int, dict[str, list[MpiCall]]] = {}
        for process, end_ns in self._traffic.processes:
            rank = process["mpi_rank"] if process["mpi_size"] else process["rank"]
            for part in process["functions"]:
                if part["kind"] == _native.LABEL_MPI:
                    call = self._call_of(part, process, end_ns)
                    parts.setdefault(rank, {}).setdefault(part["name"], []).append(call)
        for account in self._traffic.flows["accounts"] if self._has_bytes else ():
            waited = self._waited(account["late_ns"], account["is_unsure"])
            call = MpiCall(0, 0.0, account["sent"], account["received"], waited, 0)
            parts.get(account["rank"], {}).get(account["name"], []).append(call)
        return {
            rank: {name: _add_up(calls) for name, calls in parts[rank].items()}
            for rank in sorted(parts)
        }

    @property
    def calls(self) -> dict[str, MpiCall]:
        """Each function's figures, added up over the ranks. The longest come first."""
        parts: dict[str, list[MpiCall]] = {}
        for calls in self.per_rank.values():
            for name, call in calls.items():
                parts.setdefault(name, []).append(call)
        totals = ((name, _add_up(calls)) for name, calls in parts.items())
        return dict(sorted(totals, key=lambda pair: -pair[1].seconds))

    @property
    def seconds(self) -> dict[int, float]:
        """Each rank's time in MPI, over all its threads, without MPI_Init and MPI_Finalize."""
        return {
            rank: sum(
                (call.seconds for name, call in calls.items() if name not in START_AND_END), 0.0
            )
            for rank, calls in self.per_rank.items()
        }

    @property
    def late_sender_seconds(self) -> dict[int, float | None]:
        """The part of that in which a rank waited for a message whose send had not begun."""
        return {
            rank: _add_up(calls.values()).late_sender_seconds
            for rank, calls in self.per_rank.items()
        }

    def _require_messages(self, whole: bool) -> None:
        if not self._has_bytes:
            raise ArgumentError(
                "This recording has only call trees, and no messages. Record again without "
                "--no-timeline."
            )
        if whole and not self._has_waits:
            cause = "some are damaged. Record again"
            if self._traffic.has_several_worlds:
                cause = "they are of several MPI jobs. Record one job"
            elif any(process["starts_late"] for process in self._traffic.in_mpi):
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
        origin_ns = self._sites.origin_ns
        return (
            MpiMessage(
                found["sender"],
                found["receiver"],
                found["tag"],
                found["bytes"],
                (found["sent_ns"] - origin_ns) / 1e9,
                (found["received_ns"] - origin_ns) / 1e9,
            )
            for found in self._sites.deliveries()
        )

    def _tables(self) -> dict[str, tuple[list[str], list[tuple[Any, ...]]]]:
        """The headings and the rows of each table that is exported."""
        calls = [(r, name, *c) for r, own in self.per_rank.items() for name, c in own.items()]
        pairs = [(*ranks, *pair) for ranks, pair in sorted(self.pairs.items())]
        return {
            "mpi_calls": (["rank", "function", *MpiCall._fields], calls),
            "mpi_pairs": (["sender", "receiver", *MpiPair._fields], pairs),
        }

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each rank and function."""
        require_extra("to_pandas()", "pandas")
        import pandas

        headings, rows = self._tables()["mpi_calls"]
        frame = pandas.DataFrame(rows, columns=headings).set_index(headings[:2])
        unknown = frame.columns[frame.isna().any()]
        return frame.sort_index().astype(dict.fromkeys(unknown, float))

    def _blocks(self) -> list[Block]:
        from profiler._probes.mpi_text import mpi_blocks

        return mpi_blocks(self)


Mpi.__module__ = MpiCall.__module__ = MpiMessage.__module__ = MpiPair.__module__ = "profiler"
