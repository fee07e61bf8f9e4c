"""The ratios that can be derived from a set of events."""

from __future__ import annotations

from profiler import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

# The generic event above the line: the metric's name, the event below the line, and its wording.
_RATIOS = {
    "instructions": ("ipc", "cycles", "{:.2f} instructions per cycle"),
    "cycles": ("ghz", "task-clock", "{:.3f} GHz"),
    "branch-misses": ("branch-miss-rate", "branches", "{:.2%} of branches missed"),
    "cache-misses": ("cache-miss-rate", "cache-references", "{:.2%} of cache references missed"),
    "L1-dcache-load-misses": ("l1d-miss-rate", "L1-dcache-loads", "{:.2%} of L1d loads missed"),
    "L1-icache-load-misses": ("l1i-miss-rate", "L1-icache-loads", "{:.2%} of L1i loads missed"),
    "LLC-load-misses": ("llc-miss-rate", "LLC-loads", "{:.2%} of LLC loads missed"),
    "dTLB-load-misses": ("dtlb-miss-rate", "dTLB-loads", "{:.2%} of dTLB loads missed"),
    "iTLB-load-misses": ("itlb-miss-rate", "iTLB-loads", "{:.2%} of iTLB loads missed"),
}


class Metric:
    """`factor` times one column, over a second column or else over the elapsed seconds."""

    def __init__(self, name: str, inputs: list[int], wording: str, factor: float = 1) -> None:
        self.name = name
        self.inputs = inputs
        self.factor = factor
        self.describe = wording.format

    def of(self, totals: Sequence[float | None], seconds: float | None) -> float | None:
        above, below, *_ = *(totals[column] for column in self.inputs), seconds
        return above * self.factor / below if above is not None and below else None


def _is_comparable(a: _native.Column, b: _native.Column) -> bool:
    """User-mode instructions over all cycles is no IPC. An unsupported event has no modes yet."""
    same_scope = (
        not (a["flags"] ^ b["flags"]) & _native.COLUMN_MACHINE_WIDE and a["cpu"] == b["cpu"]
    )
    return same_scope and (a["modes"] == b["modes"] or bool(a["reason"] or b["reason"]))


def cpu_suffix(column: _native.Column) -> str:
    return f"@cpu{column['cpu']}" if column["flags"] & _native.COLUMN_PER_CPU else ""


def find_metrics(columns: list[_native.Column]) -> Iterator[Metric]:
    for index, column in enumerate(columns):
        generic, cpu = column["generic"], cpu_suffix(column)
        if generic in ("task-clock", "cpu-clock"):
            # On the whole machine the clocks run while a CPU is idle too.
            if not column["flags"] & _native.COLUMN_MACHINE_WIDE:
                yield Metric(f"cpu-utilisation{cpu}", [index], "{:.3f} CPUs used", 1e-9)
        elif column["unit"] == "Joules":
            yield Metric(f"watts:{column['name']}{cpu}", [index], "{:.2f} W")
        elif generic is not None and generic in _RATIOS:
            name, below, wording = _RATIOS[generic]
            # One of the same group is best, because it was counted over the same time.
            partners = [
                (other["group"] != column["group"], position)
                for position, other in enumerate(columns)
                if other["generic"] == below and _is_comparable(column, other)
            ]
            if partners:
                yield Metric(name + cpu, [index, min(partners)[1]], wording)
