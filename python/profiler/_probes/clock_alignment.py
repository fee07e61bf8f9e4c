"""Works out how to move the times of each host, or time namespace, onto one clock."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from profiler._native import Alignment, ClockOffset, Header

#: Twice what NTP may slew. More is a fault of the measurement.
_STEEPEST_DRIFT = 1e-3
_MOST_STEPS = 10_000_000


def _signed(number: int) -> int:
    """Damage can give any number, and C takes 64 bits."""
    return (number + 2**63) % 2**64 - 2**63


def _fit(offsets: list[ClockOffset]) -> tuple[ClockOffset, float]:
    """The comparison to start from, and the drift. Each is right to half its round trip."""
    ordered = sorted(offsets, key=lambda offset: offset["local_ns"])
    first, last = ordered[0], ordered[-1]
    gain, span = last["offset_ns"] - first["offset_ns"], last["local_ns"] - first["local_ns"]
    doubt = (first["round_trip_ns"] + last["round_trip_ns"]) / 2
    if doubt < abs(gain) <= span * _STEEPEST_DRIFT:
        return first, gain / span
    return min(offsets, key=lambda offset: offset["round_trip_ns"]), 0.0


class Clocks:
    """The common clock is that of the first header."""

    def __init__(
        self, headers: Iterable[Header], measured: Mapping[int, list[ClockOffset]]
    ) -> None:
        boots: dict[int, int] = {}
        for header in headers:
            if header["clock"]:
                boots.setdefault(header["clock"], header["realtime_ns"] - header["monotonic_ns"])
        common = next(iter(boots.values()), 0)
        by_wall = {clock: boot - common for clock, boot in boots.items()}
        self._alignments: dict[int, Alignment] = {
            clock: {"clock": clock, "local_ns": 0, "offset_ns": _signed(offset), "drift": 0.0}
            for clock, offset in by_wall.items()
        }
        #: The clocks that were compared with rank 0's, which is among them, and how closely.
        self.doubts_ns: dict[int, int] = {}
        for clock in boots.keys() & measured.keys():
            start, drift = _fit(measured[clock])
            base = by_wall.setdefault(start["reference"], by_wall[clock] - start["offset_ns"])
            self._alignments[clock] = {
                "clock": clock,
                "local_ns": start["local_ns"],
                "offset_ns": _signed(base + start["offset_ns"]),
                "drift": drift,
            }
            self.doubts_ns[clock] = start["round_trip_ns"] // 2
            self.doubts_ns.setdefault(start["reference"], 0)

    def __len__(self) -> int:
        return len(self._alignments)

    def alignments(self, clocks: Iterable[int]) -> list[Alignment]:
        """Of those that need one."""
        known = filter(None, map(self._alignments.get, set(clocks)))
        return [alignment for alignment in known if alignment["offset_ns"] or alignment["drift"]]

    def align(self, clock: int, time_ns: int) -> int:
        for known in self.alignments([clock]):
            time_ns += known["offset_ns"] + int((time_ns - known["local_ns"]) * known["drift"])
        return time_ns

    def to_local(self, clock: int, time_ns: int) -> int:
        """The reverse of `align`."""
        for known in self.alignments([clock]):
            time_ns -= known["offset_ns"]
            time_ns -= int((time_ns - known["local_ns"]) * known["drift"] / (1 + known["drift"]))
        return time_ns

    def put_in_order(self, leads: Mapping[tuple[int, int], int]) -> bool:
        """Takes, for pairs of clocks, the most by which a message from the first seemed to reach
        the second before it left. Puts clocks forward until none does, and returns whether it did.
        """
        leads = {pair: lead for pair, lead in leads.items() if pair[0] != pair[1]}
        shifts = dict.fromkeys((clock for pair in leads for clock in pair), 0)
        for _ in range(min(len(shifts), _MOST_STEPS // (len(leads) + 1)) + 1):
            before = dict(shifts)
            for (sender, receiver), lead in leads.items():
                shifts[receiver] = max(shifts[receiver], shifts[sender] + lead)
            if shifts == before:
                break
        else:
            return False  # The clocks' rates differ, so no constant does it.
        for clock in shifts.keys() & self._alignments.keys():
            alignment = self._alignments[clock]
            alignment["offset_ns"] = _signed(alignment["offset_ns"] + shifts[clock])
        return any(shifts.values())
