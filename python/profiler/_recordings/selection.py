"""The selected part of a recording, as a recording of its own."""

from __future__ import annotations

from typing import Any

from profiler import _native
from profiler._probes.selected_streams import SelectedSites, select_sites
from profiler._probes.selection import Choices, Selection, Task, seconds_text
from profiler._recordings.recording import Recording, part_of, stack_source_of, state_of


class _RecordingChoices(Choices):
    content = "samples, regions or calls"

    def __init__(self, recording: Recording) -> None:
        sites = state_of(recording).sites
        super().__init__(sites, sites.origin_ns)
        self._source = stack_source_of(recording)

    def sampled_tasks(self) -> list[_native.Task]:
        return self._source.legend["tasks"][1:] if self._source else []

    def tasks(self) -> list[Task]:
        """With the threads that have only samples."""
        from profiler._stacks.selection import SampledChoices

        source = self._source
        return [*super().tasks(), *(SampledChoices(source).tasks() if source else ())]


def select(recording: Recording, **conditions: Any) -> Recording:
    """Takes the arguments of `Stacks.select`."""
    selection = Selection().narrowed(_RecordingChoices(recording), **conditions)
    return part_of(recording, select_sites(state_of(recording).sites, selection))


def why_empty(recording: Recording) -> str | None:
    """For a selected part that has no row, mark or sample: the cause and the remedy."""
    state = state_of(recording)
    if not isinstance(sites := state.sites, SelectedSites):
        return None
    has_marks = any(process["regions"] or process["functions"] for process in sites.processes)
    if has_marks or state.facts.native["span"]["rows"]:
        return None
    if (stacks := recording.stacks) is not None and stacks.samples:
        return None
    selection, clocks = sites.selection, sites.clocks
    end_ns = max(clocks.align(site.header["clock"], site.end_ns) for site in sites.sites)
    if selection.begin_ns >= selection.end_ns:
        cause = "the span is empty. Give a --to that is later than --from"
    elif selection.begin_ns > end_ns:
        seconds = seconds_text(round((end_ns - sites.origin_ns) / 1e9, 6))
        cause = f"the recording ends at {seconds} s. Give an earlier --from"
    elif selection.has_rows and recording.rotated:
        cause = "that time was rotated away. Give a later --to, or record without --keep"
    else:
        cause = "no row, sample, region or call meets all conditions. Select more"
    return f"Nothing is selected: {cause}."
