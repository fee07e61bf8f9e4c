"""The selected part of a recording, as a recording of its own."""

from __future__ import annotations

from typing import Any

from profiler._probes.selected_folders import SelectedFolders, select_folders
from profiler._probes.selection import Choices, Selection, Task, marked_tasks, seconds_text
from profiler._recordings.recording import Recording, part_of, stack_source_of, state_of


def select(recording: Recording, **conditions: Any) -> Recording:
    """Takes the arguments of `Stacks.select`."""
    folders, source = state_of(recording).folders, stack_source_of(recording)

    def tasks() -> list[Task]:
        sampled = source.tasks[1:] if source else []
        return [*marked_tasks(folders, sampled), *sampled]

    choices = Choices(folders, folders.origin_ns, tasks, "samples, regions or calls")
    return part_of(recording, select_folders(folders, Selection().narrowed(choices, **conditions)))


def why_empty(recording: Recording) -> str | None:
    """For a selected part that has no row, mark or sample: the cause and the remedy."""
    state = state_of(recording)
    if not isinstance(folders := state.folders, SelectedFolders):
        return None
    has_marks = any(process["regions"] or process["functions"] for process in folders.processes)
    if has_marks or state.facts.native["span"]["rows"]:
        return None
    if (stacks := recording.stacks) is not None and stacks.samples:
        return None
    selection, clocks = folders.selection, folders.clocks
    end_ns = max(clocks.align(folder.header["clock"], folder.end_ns) for folder in folders)
    if selection.begin_ns >= selection.end_ns:
        cause = "the span is empty. Give a --to that is later than --from"
    elif selection.begin_ns > end_ns:
        seconds = seconds_text(round((end_ns - folders.origin_ns) / 1e9, 6))
        cause = f"the recording ends at {seconds} s. Give an earlier --from"
    elif selection.has_rows and recording.rotated:
        cause = "that time was rotated away. Give a later --to, or record without --keep"
    else:
        cause = "no row, sample, region or call meets all conditions. Select more"
    return f"Nothing is selected: {cause}."
