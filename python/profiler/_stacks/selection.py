"""Applies a selection to sampled stacks."""

from __future__ import annotations

from profiler._probes.selection import Choices, Selection, Task
from profiler._stacks.paths import Paths
from profiler._stacks.source import Source


class SampledChoices(Choices):
    content = "samples"

    def __init__(self, source: Source) -> None:
        super().__init__(source.sites, source.origin_ns)
        self._source = source

    def tasks(self) -> list[Task]:
        """In order of their ids, which start at 1."""
        both = zip(self._source.legend["tasks"], self._source.tasks, strict=True)
        return [
            Task(
                raw["rank"], t["rank"], t["pid"], t["tid"], t["name"] or "", t["process_name"] or ""
            )
            for raw, t in both
        ][1:]


def narrowed(source: Source, paths: Paths, selection: Selection) -> Paths:
    if selection.has_span:
        paths = paths.only((selection.begin_ns, selection.end_ns))
    if selection.tasks is not None:
        tasks = enumerate(SampledChoices(source).tasks(), 1)
        paths = paths.only(frozenset(index for index, task in tasks if task in selection.tasks))
    for region in selection.regions:
        paths = paths.only(region)
    return paths
