"""Opens recordings."""

from __future__ import annotations

from profiler._base import folder_layout
from profiler._base.errors import ArgumentError, RecordingError, require_extra, warn
from profiler._base.repr_mixin import Shown, blocks_of
from profiler._base.spread import Spread, spread_of
from profiler._counters.replay import find, locate, read_rows
from profiler._counters.samples import Samples, give_stacks
from profiler._counters.summary import Facts, Summary, facts_of
from profiler._probes.calls import Calls, CallsFacts
from profiler._probes.mpi import Mpi
from profiler._probes.regions import Regions, RegionsFacts, regions_facts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    import pandas
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from profiler._base.checks import Path
    from profiler._base.plain_text import Block
    from profiler._outputs.plots.curves import Names
    from profiler._probes.folders import Folders
    from profiler._probes.selected_folders import SelectedFolders
    from profiler._probes.selection import Selection
    from profiler._stacks.hotspots import Stacks
    from profiler._stacks.source import Source


class RecordingState:
    """What reports and exports need to know of a recording, beyond its public attributes."""

    def __init__(self, facts: Facts, folders: Folders, is_launch: bool) -> None:
        self.facts, self.folders, self.is_launch = facts, folders, is_launch

    @property
    def selection(self) -> Selection | None:
        """If it is a part of a recording."""
        return self.folders.selection

    @property
    def has_rows(self) -> bool:
        """False if it is a part to which the sampler's rows can't be narrowed."""
        return self.selection is None or self.selection.has_rows

    @property
    def lacks_times(self) -> bool:
        """True if it is a span of a recording whose calls and regions are folded."""
        return any(folder.lacks_times for folder in self.folders)

    @property
    def ranks(self) -> set[int]:
        """Also those in the folder of their launcher. Of a part, only the selected ones."""
        if self.selection and self.selection.tasks is not None:
            return {task.rank for task in self.selection.tasks}
        return {folder.rank for folder in self.folders} | {
            p["rank"] for p in self.folders.processes
        }

    @property
    def has_calls(self) -> bool:
        """Whether tracing was asked for."""
        return bool(self.facts.run["probe"]["calls"]["is_wanted"])


class Recording(Shown, Summary):
    """What a NAME.loom folder holds. It has the attributes of `samples`, apart from the rows.

    If several ranks wrote it, totals, regions, calls and stacks are added up over them.
    """

    _is_launch = False

    def __init__(
        self,
        path: str,
        facts: Facts,
        folders: Folders,
        differences: bool,
        samples: Samples | None = None,
        source: Source | None = None,
    ) -> None:
        self.path = path
        self.regions = Regions(RegionsFacts(folders.processes, folders))
        self._state = RecordingState(facts, folders, self._is_launch)
        self._folders = folders
        self._differences = differences
        self._samples = samples
        self._calls: Calls | None = None
        self._mpi: Mpi | None = None
        self._source = source

    def _facts(self) -> Facts:
        return self._state.facts

    @property
    def samples(self) -> Samples:
        """A rank's are read when they are first asked for."""
        if self._samples is None:
            folder = self._folders[0]
            self._samples = read_rows(folder.path, self._differences, True, folder.rows_span)
            self._state.facts = facts_of(self._samples)
        give_stacks(self._samples, self._stack_source())
        return self._samples

    def _stack_source(self) -> Source | None:
        if self._source is None and self._state.facts.has_stacks:
            from profiler._stacks.source import Source

            self._source = Source(self._state.facts, self.problems, self._folders)
        return self._source

    @property
    def stacks(self) -> Stacks | None:
        """The sampled call stacks, or None if they were not asked for. They are read now."""
        source = self._stack_source()
        return source.stacks(self._state.selection) if source else None

    def _part(self, folders: SelectedFolders) -> Recording:
        (folder,) = folders
        facts = facts_of(read_rows(folder.path, self._differences, False, folder.rows_span))
        if not folders.selection.has_rows:
            facts = facts.without_events()
        return Recording(self.path, facts, folders, self._differences, source=self._stack_source())

    @property
    def ranks(self) -> dict[int, Recording]:
        """Each rank's own recording. Without a launcher, that is this one, as rank 0."""
        return {self._folders[0].rank: self}

    @property
    def absent_ranks(self) -> Sequence[int]:
        """Those that were launched, and of which there is nothing."""
        return []

    @property
    def spread(self) -> dict[str, Spread | None]:
        """Each event's total across the ranks. None if no rank counted it."""
        totals = {rank: recording.totals for rank, recording in self.ranks.items()}
        return {
            key: spread_of({rank: own.get(key) for rank, own in totals.items()})
            for key in self._facts().keys
        }

    @property
    def mpi(self) -> Mpi | None:
        """The MPI calls and messages, or None if they were not asked for."""
        if self._mpi is None and (self._folders.in_mpi or self._facts().run["probe"]["has_mpi"]):
            self._mpi = Mpi(self._folders)
        return self._mpi

    @property
    def calls(self) -> Calls:
        """Each function's calls and times, if they were traced."""
        if self._calls is None:
            processes = [p for folder in self._folders for p in folder.with_functions()]
            settings = self._facts().run["probe"]["calls"]
            self._calls = Calls(CallsFacts(processes, settings, bool(self.problems), self._folders))
        return self._calls

    @property
    def problems(self) -> list[str]:
        """What is damaged in it, and what failed while it was written."""
        return self._facts().problems + self.regions.problems

    @property
    def _is_intact(self) -> bool:
        return super()._is_intact and not self.regions.problems

    @property
    def rotated(self) -> bool:
        """Whether its earliest rows were rotated away. The totals still count from the start."""
        return bool(self._facts().progress["starts_late"])

    def to_pandas(self, *, tidy: bool = False) -> pandas.DataFrame:
        """That of `samples`. For a launch it has all ranks, on one clock."""
        require_extra("to_pandas()", "pandas")
        from profiler._outputs.dataframes import launch_samples

        if self._is_launch:
            return launch_samples(self._state.folders, self._differences, tidy)
        return self.samples.to_pandas(tidy=tidy)

    def plot(
        self,
        events: Names | None = None,
        *,
        metrics: Names | bool = False,
        cumulative: bool = False,
        regions: Names | bool = True,
        ax: Axes | Iterable[Axes] | None = None,
    ) -> Figure:
        """As `Samples.plot`, with the longest regions or the named ones shaded.

        A launch has a line for each rank instead.
        """
        require_extra("plot()", "plot", "matplotlib")
        from profiler._outputs.plots.timelines import plot_recording

        return plot_recording(self, events, metrics, cumulative, regions, ax)

    def _sample_blocks(self) -> list[Block]:
        return blocks_of(self.samples)

    def _blocks(self) -> list[Block]:
        from profiler._base.plain_text import printable

        blocks = [printable(self.path), *self._sample_blocks()]
        if regions_facts(self.regions).has_news:
            blocks += "", *blocks_of(self.regions)
        if self._state.has_calls:
            blocks += "", *blocks_of(self.calls)
        if self.mpi:
            blocks += "", *blocks_of(self.mpi)
        try:
            if self.stacks is not None:
                from profiler._stacks.hotspots import paths_of
                from profiler._stacks.hotspots_text import stack_blocks

                blocks += "", *stack_blocks(paths_of(self.stacks))
        except RecordingError as error:
            blocks += "", f"The stacks can't be read. {printable(str(error))}"
        return blocks


def state_of(recording: Recording) -> RecordingState:
    return recording._state


def stack_source_of(recording: Recording) -> Source | None:
    """That of a part has all samples of the whole."""
    return recording._stack_source()


def part_of(recording: Recording, folders: SelectedFolders) -> Recording:
    return recording._part(folders)


def forget_stacks(recording: Recording) -> None:
    """Frees their memory. They are read again if they are asked for."""
    recording._source = None


def forget_functions(recording: Recording) -> None:
    """Likewise for the traced functions."""
    recording._calls = None
    for folder in state_of(recording).folders:
        folder.forget_functions()


def read_folder(
    path: str, differences: bool, keeps_rows: bool, rank: int | None = None
) -> Recording:
    """With `rank`, it is one of a launch's."""
    from profiler._probes.folders import Folder, Folders

    samples = read_rows(path, differences, keeps_rows)
    facts = facts_of(samples)
    folders = Folders([Folder(path, facts.native, rank)])
    return Recording(path, facts, folders, differences, samples if keeps_rows else None)


def read(path: Path, differences: bool, keeps_rows: bool = True) -> Recording:
    """Rows that are not kept, and those of a launch, are read again if they are asked for."""
    name = locate(path)
    folders = folder_layout.rank_folders(name)
    if folders is None:
        return read_folder(name, differences, keeps_rows)
    from profiler._recordings.launch import Launch

    launch = Launch(name, folders, differences)
    if len(launch.ranks) + len(launch.absent_ranks) > 1:
        return launch
    # As in a batch script, where nothing said that no other rank would come.
    alone = read_folder(folders[0], differences, keeps_rows)
    alone.path = name
    return alone


def opened(source: str | Recording, differences: bool, keeps_rows: bool = True) -> Recording:
    """A folder is read. A selected part has been read already."""
    return source if isinstance(source, Recording) else read(source, differences, keeps_rows)


def take_samples(recording: Recording) -> Samples:
    """Its `samples`, which it then forgets, so that only one rank's need be in memory."""
    samples, recording._samples = recording.samples, None
    return samples


def warn_of_problems(path: str, problems: list[str]) -> None:
    if problems:
        warn(f"{path} is not whole. {' '.join(problems)} The rest was read.")


def load(path: Path, *, reset_on_sample: bool = False) -> Recording:
    """Reads a recording, also one that was cut short, is damaged or is still being written.

    With `reset_on_sample`, each row holds the counts since the row before.
    """
    if folder_layout.has_repeats(name := find(path)):
        raise ArgumentError(
            f"{name} holds repeats. Read all with load_repeats(), or one by its path, such as "
            f"{folder_layout.run_folder(name, min(folder_layout.run_numbers(name), default=1))}."
        )
    recording = read(name, bool(reset_on_sample))
    warn_of_problems(recording.path, recording.problems)
    return recording


Recording.__module__ = "profiler"
