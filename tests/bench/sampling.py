"""How many ticks arrive, how evenly, and what they cost the target."""

import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy
from common import EVENTS, Figure, alternate, build
from numpy.typing import NDArray

from profiler import profiler

ROUNDS = 21
WORK_SECONDS = 0.5


class Run(NamedTuple):
    work: float
    #: Of the ticks, and last of the exit.
    times: NDArray[Any]


class Samplers:
    def __init__(self, folder: Path) -> None:
        self._bare_loop = build("bare_loop", folder)
        self._file = folder / "output"
        self._target = [build("busy", folder), str(10**8)]
        self._target[1] = str(int(10**8 * WORK_SECONDS / self.nothing().work))

    def _work(self, *tool: str | Path) -> float:
        return float(subprocess.check_output([*tool, *self._target]))

    def nothing(self) -> Run:
        return Run(self._work(), numpy.empty(0))

    def ours(self, period: float) -> Run:
        data = profiler(self._target, EVENTS, stdout=self._file).run(period)
        return Run(float(self._file.read_text()), numpy.array(data.times))

    def perf(self, period: float) -> Run:
        interval = f"-I{period * 1e3:.0f}"
        work = self._work("perf", "stat", interval, "-x,", "-e", ",".join(EVENTS), "-o", self._file)
        lines = [line for line in self._file.read_text().splitlines() if EVENTS[0] in line]
        return Run(work, numpy.array([float(line.split(",")[0]) for line in lines]))

    def bare(self, mode: str, period: float) -> Run:
        work = self._work(self._bare_loop, mode, f"{period * 1e9:.0f}", self._file)
        return Run(work, numpy.fromfile(self._file))


def _delivered(run: Run, period: float) -> float:
    return float((len(run.times) - 1) / (run.times[-1] // period))


def _interval_error(run: Run, period: float) -> float:
    return float(numpy.median(abs(numpy.diff(run.times[:-1]) - period))) * 1e6


def _drift(run: Run, period: float) -> float:
    """How far the ticks' phase moves from the first tenth of the run to the last."""
    phase = numpy.unwrap(run.times[:-1] % period, period=period)
    tenth = len(phase) // 10
    return float(numpy.median(phase[-tenth:]) - numpy.median(phase[:tenth])) * 1e6


def _compare(name: str, values: dict[str, float], form: str, target: str, is_met: bool) -> Figure:
    others = ", ".join(f"{k} {form.format(v)}" for k, v in values.items() if k != "ours")
    return Figure(name, form.format(values["ours"]), others, target, is_met)


def _at_period(samplers: Samplers, period: float, label: str, share: float) -> Iterator[Figure]:
    tools: dict[str, Callable[[], Run]] = {"ours": partial(samplers.ours, period)}
    if period >= 1e-3:
        tools["perf"] = partial(samplers.perf, period)
    tools["bare loop"] = partial(samplers.bare, "spin" if period < 5e-5 else "sleep", period)
    runs = alternate(ROUNDS, {"nothing": samplers.nothing, **tools})
    alone = runs.pop("nothing")

    def medians(figure: Callable[[Run, float], float]) -> dict[str, float]:
        return {tool: median(figure(run, period) for run in runs[tool]) for tool in runs}

    ticks = medians(_delivered)
    yield _compare(f"Ticks at {label}", ticks, "{:.1%}", f"{share:.0%}", ticks["ours"] >= share)
    added = {
        tool: median(run.work / base.work - 1 for run, base in zip(runs[tool], alone, strict=True))
        for tool in runs
    }
    name = f"Target's added time at {label}"
    if "perf" in runs:
        error, drift = medians(_interval_error), medians(_drift)
        is_steady = error["ours"] <= error["perf"] / 10
        yield _compare(f"Interval error at {label}", error, "{:.1f} us", "perf's / 10", is_steady)
        is_flat = abs(drift["ours"]) <= error["perf"] / 10
        yield _compare(f"Drift in {WORK_SECONDS} s", drift, "{:+,.1f} us", "none", is_flat)
        yield _compare(name, added, "{:+.1%}", "perf's", added["ours"] <= added["perf"])
    elif period >= 1e-4:
        is_cheap = added["ours"] <= 1.2 * added["bare loop"]
        yield _compare(name, added, "{:+.1%}", "1.2 x bare loop's", is_cheap)
    else:
        yield _compare(name, added, "{:+.1%}", "", True)._replace(is_met=None)


def measure(folder: Path) -> Iterator[Figure]:
    samplers = Samplers(folder)
    yield from _at_period(samplers, 1e-3, "1 ms", 0.99)
    yield from _at_period(samplers, 1e-4, "100 us", 0.98)
    yield from _at_period(samplers, 1e-5, "10 us", 0.90)
