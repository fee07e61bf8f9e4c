"""The MPI calls and messages of a recording, added up by rank, by function and by pair."""

from __future__ import annotations

from collections import namedtuple

from profiler import _native
from profiler._probes.folders import are_folded
from profiler._probes.region_sums import Part, mpi_functions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any, NamedTuple

    from profiler._probes.folders import Folders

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


def _add_up(calls: Iterable[MpiCall]) -> MpiCall:
    figures: list[Any] = [None if None in all_ else sum(all_) for all_ in zip(*calls, strict=True)]
    return MpiCall(*figures)


class MpiFacts:
    """`Mpi` describes the attributes that it has too."""

    def __init__(self, folders: Folders) -> None:
        self.folders = folders
        self.traffic = folders.traffic()
        self.has_bytes = not are_folded(folders.in_mpi)
        self.has_waits = self.has_bytes and self.traffic.is_matched
        self.size = max((process["mpi_size"] for process in folders.in_mpi), default=0)
        self.per_rank = self._tally()
        self.calls = self._over_all_ranks()
        self.seconds = {
            rank: sum((c.seconds for name, c in calls.items() if name not in START_AND_END), 0.0)
            for rank, calls in self.per_rank.items()
        }
        self.late_sender_seconds = {
            rank: _add_up(calls.values()).late_sender_seconds
            for rank, calls in self.per_rank.items()
        }
        self.pairs = {
            (pair["sender"], pair["receiver"]): MpiPair(
                pair["messages"], pair["bytes"], self._waited(pair["late_ns"], pair["unsure"])
            )
            for pair in (self.traffic.flows["pairs"] if self.has_bytes else ())
            # With a selection, a rank may wait for a message that is sent only later.
            if pair["messages"] or pair["late_ns"]
        }

    def _waited(self, late_ns: int, is_unsure: int = False) -> float | None:
        return late_ns / 1e9 if self.has_waits and not is_unsure else None

    def _call_of(self, part: Part, process: _native.ProcessRegions, end_ns: int) -> MpiCall:
        time_ns, none = part.exclusive_ns, 0 if self.has_bytes else None
        # After damage, a call may seem open only because its return is lost.
        unfinished = 0 if process["problems"] else part.unfinished
        if unfinished and self.has_bytes and not process["end_is_known"]:
            since_ns = part.until_ns
            if selection := self.folders.selection:
                since_ns, end_ns = max(since_ns, selection.begin_ns), min(end_ns, selection.end_ns)
            time_ns += max(end_ns - since_ns, 0)
        return MpiCall(part.calls, time_ns / 1e9, none, none, self._waited(0), unfinished)

    def _tally(self) -> dict[int, dict[str, MpiCall]]:
        parts: dict[int, dict[str, list[MpiCall]]] = {}
        for process, end_ns in self.traffic.processes:
            rank = process["mpi_rank"] if process["mpi_size"] else process["rank"]
            for part in mpi_functions(process):
                call = self._call_of(part, process, end_ns)
                parts.setdefault(rank, {}).setdefault(part.name, []).append(call)
        for account in self.traffic.flows["accounts"] if self.has_bytes else ():
            waited = self._waited(account["late_ns"], account["is_unsure"])
            call = MpiCall(0, 0.0, account["sent"], account["received"], waited, 0)
            parts.get(account["rank"], {}).get(account["name"], []).append(call)
        return {
            rank: {name: _add_up(calls) for name, calls in parts[rank].items()}
            for rank in sorted(parts)
        }

    @property
    def ranks(self) -> set[int]:
        """Those that called MPI. With a selection, some may have no calls in it."""
        if self.folders.selection:
            return {process["mpi_rank"] for process in self.folders.in_mpi}
        return set(self.per_rank)

    def _over_all_ranks(self) -> dict[str, MpiCall]:
        parts: dict[str, list[MpiCall]] = {}
        for calls in self.per_rank.values():
            for name, call in calls.items():
                parts.setdefault(name, []).append(call)
        totals = ((name, _add_up(calls)) for name, calls in parts.items())
        return dict(sorted(totals, key=lambda pair: -pair[1].seconds))

    def seconds_in(self, function: str) -> dict[int, float]:
        """Of each rank. One that never called it has spent 0 s in it."""
        return {
            rank: calls[function].seconds if function in calls else 0.0
            for rank, calls in self.per_rank.items()
        }


MpiCall.__module__ = MpiMessage.__module__ = MpiPair.__module__ = "profiler"
