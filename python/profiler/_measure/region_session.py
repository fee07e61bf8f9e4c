"""Measures the regions of this process."""

from __future__ import annotations

from profiler import _native
from profiler._base import checks
from profiler._base.errors import ArgumentError, warn
from profiler._counters.summary import describe_refusals
from profiler._probes.regions import Regions, RegionsFacts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from profiler._base.checks import Path
    from profiler._probes.regions import Span

region = _native.region_function()


class regions(Regions):
    """Counts events for each `region` that any thread enters during the `with` block.

    It is also the result: a mapping from names to figures, which can be read at any time.

    Args:
        events: As `profiler` takes them. None or [] measures only calls and seconds.
        scope: "process" counts all threads while one is in a region. "thread" counts that one.
        output: Also write each entry to this recording, and those of forked children too.
        strict: Raise, instead of warning, if an event can't be counted.
    """

    def __init__(
        self,
        events: Iterable[str | Iterable[str]] | None = None,
        *,
        scope: str = "process",
        output: Path | None = None,
        strict: bool = False,
    ) -> None:
        self._settings = checks.probe_settings(events, scope, "events")
        self._destination = None if output is None else checks.destination(output)
        self._strict = bool(strict)
        self._live: _native.LiveTotals | None = None
        self._known = RegionsFacts([])

    def start(self) -> regions:
        """Starts afresh, as entering the `with` block does."""
        if self._live:
            raise ArgumentError("These regions are being measured already. Call stop() first.")
        self._live = _native.live_totals_open(self._settings, self._strict, self._destination or {})
        try:
            if reasons := self._facts().refusals():
                warn(describe_refusals(reasons, "The other events are measured."))
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self) -> None:
        """Ends the measurement. Regions that are still open count up to here, as unfinished."""
        live, self._live = self._live, None
        if not live:
            return
        try:
            _native.live_totals_stop(live)
        finally:
            self._known = RegionsFacts([_native.live_totals_report(live, False)])

    def __enter__(self) -> regions:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _facts(self) -> RegionsFacts:
        live = self._live
        return RegionsFacts([_native.live_totals_report(live, False)]) if live else self._known

    def _take(self) -> Regions:
        live = self._live
        return Regions(RegionsFacts([_native.live_totals_report(live, True)] if live else []))

    def spans(self) -> Iterator[Span]:
        if not self._destination:
            return super().spans()
        from profiler._recordings.recording import load

        return load(self._destination["path"]).regions.spans()

    def __reduce__(self) -> tuple[type[Regions], tuple[RegionsFacts]]:
        """A worker can return its result, though not its counters."""
        return Regions, (self._facts(),)


def take_figures(session: regions) -> Regions:
    """Those since the last call, which the session then forgets."""
    return session._take()
