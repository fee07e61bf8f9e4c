"""The folders of a recording, as a selection leaves them."""

from __future__ import annotations

from typing import Any

from profiler import _native
from profiler._base import progress
from profiler._base.errors import ArgumentError
from profiler._probes.clock_alignment import Clocks
from profiler._probes.folders import Folder, Folders, are_folded
from profiler._probes.selection import (
    FOLDED,
    FOREVER_NS,
    Choices,
    Selection,
    Task,
    marked_tasks,
    sampled_tasks,
)
from profiler._probes.stack_streams import read_profile


class SelectedFolder(Folder):
    """Its readers of marks give only what is selected, always on the common clock."""

    def __init__(self, whole: Folder, selection: Selection, clocks: Clocks) -> None:
        vars(self).update(vars(whole))
        self._whole, self.selection, self._clocks = whole, selection, clocks
        self._handles: list[_native.Selection] = []
        self.rows_span = self._row_time(selection.begin_ns), self._row_time(selection.end_ns)
        if not selection.has_rows:
            self.rows_span = 0, 0
        self.lacks_times = selection.has_span and are_folded(whole.processes)
        self._has_functions = not self.lacks_times
        self.processes = [] if self.lacks_times else self.read(self.mark_reader())

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_handles": []}

    def unselected(self) -> Folder:
        return self._whole

    def _row_time(self, time_ns: int) -> int:
        local_ns = self._clocks.to_local(self.header["clock"], time_ns)
        return min(max(local_ns - self.start_ns, 0), FOREVER_NS)

    def _new_handle(self) -> _native.Selection:
        """Each region is looked for within the one before, and on all threads."""
        begin_ns, end_ns, tasks, regions, _ = self.selection
        handle = _native.trace_selection_new(begin_ns, end_ns)
        for index, name in enumerate(regions):
            outer, handle = handle, _native.trace_selection_new(begin_ns, end_ns)
            finder = _native.trace_selection_find_region(handle, name)
            self._whole.find_regions(finder, self._clocks, outer if index else None)
            _native.trace_selection_end_region(handle)
        if tasks is not None:
            _native.trace_selection_drop_threads(handle)
            for task in (task for task in tasks if task.folder_rank == self.rank):
                names = task.name, task.process_name
                _native.trace_selection_add_thread(handle, task.pid, task.tid, *names)
        return handle

    @property
    def handle(self) -> _native.Selection:
        """Readers borrow it, so if threads race to make it, all get the first."""
        if not self._handles:
            self._handles.append(self._new_handle())
        return self._handles[0]

    def mark_reader(
        self, clocks: Clocks | None = None, with_spans: bool = False
    ) -> _native.MarkReader:
        if self.lacks_times:
            raise ArgumentError(FOLDED)
        reader = self._whole.mark_reader(self._clocks, with_spans)
        _native.mark_reader_select(reader, self.handle)
        return reader


class SelectedFolders(Folders):
    selection: Selection

    def __init__(self, whole: Folders, folders: list[Folder], selection: Selection) -> None:
        super().__init__(folders)
        self._whole, self.selection, self._clocks = whole, selection, whole.clocks

    @property
    def clocks(self) -> Clocks:
        return self._clocks

    def unselected(self) -> Folders:
        return self._whole

    def each_alone(self) -> list[SelectedFolders]:
        """As the ranks of a launch have them."""
        return [SelectedFolders(self._whole, [folder], self.selection) for folder in self]


def select_folders(whole: Folders, selection: Selection) -> SelectedFolders:
    folders = progress.each("selecting", whole)
    return SelectedFolders(
        whole, [SelectedFolder(s, selection, whole.clocks) for s in folders], selection
    )


def narrowed(folders: Folders, **conditions: Any) -> SelectedFolders:
    """For regions and calls. It takes the arguments of `Stacks.select`."""
    whole = folders.unselected()

    def tasks() -> list[Task]:
        profile = read_profile(whole)
        legend = _native.subset_legend(_native.subset_new(profile))
        return marked_tasks(whole, sampled_tasks(legend, whole)[1:])

    choices = Choices(whole, whole.origin_ns, tasks, "regions or calls")
    selection = (folders.selection or Selection()).narrowed(choices, **conditions)
    if selection.has_span and are_folded(whole.processes):
        raise ArgumentError(FOLDED)
    return select_folders(whole, selection)
