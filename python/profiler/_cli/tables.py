"""A recording's rows and tables as CSV, JSON or HDF5. Each returns whether it is complete."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

from profiler._base import folder_layout, plain_text, progress
from profiler._base.errors import ArgumentError
from profiler._cli import formats
from profiler._cli.rows import write_rows
from profiler._cli.terminal import Output, complain, is_own_file
from profiler._counters.replay import Replay
from profiler._counters.summary import facts_of
from profiler._counters.summary_text import record_with
from profiler._measure.stream import Stream
from profiler._outputs import tables
from profiler._outputs.tables import TableOptions
from profiler._recordings.recording import Recording, opened, state_of
from profiler._tables import as_csv, as_json
from profiler._tables.table import Table


@contextlib.contextmanager
def _output(path: str) -> Iterator[Output]:
    """An earlier file is replaced only by a whole one."""
    from profiler._outputs.exports.drafts import new_file

    with contextlib.ExitStack() as stack:
        fd = stack.enter_context(new_file(path)).fileno() if is_own_file(path) else None
        yield stack.enter_context(Output(path, fd))


def _open(folder: str, span: tuple[int, int] | None = None) -> Replay:
    replay = Replay(folder, True, span)
    replay.join()
    return replay


def _rows_of(recording: Recording) -> Replay:
    (folder,) = state_of(recording).folders
    return _open(folder.path, folder.rows_span)


def _write_rows(replay: Replay, writer: formats.Format) -> bool:
    with Stream(replay) as stream, replay.work("writing rows"):
        write_rows(stream, writer, stops_with_reader=True)
    return stream.complete or writer.output.has_failed


def _point_to_stacks(recording: Recording) -> None:
    """Its table of functions is empty, and the user may have expected the sampled ones."""
    if facts_of(recording).has_stacks and not state_of(recording).has_calls:
        from profiler._outputs.exports.stacks import pointer_to_stacks

        pointer = pointer_to_stacks(plain_text.printable(recording.path))
        complain(f"This export has no functions, as no calls were traced. {pointer}")


def _stacks_as_csv(recording: Recording, options: TableOptions) -> str:
    from profiler._counters.stack_caveats import stack_caveats
    from profiler._stacks.function_table import FIGURES, split_table
    from profiler._stacks.hotspots import paths_of

    if (stacks := recording.stacks) is None:
        raise ArgumentError(f"{recording.path} has no sampled stacks. Record it again with -g.")
    for caveat in stack_caveats(facts_of(recording)):
        complain(caveat)
    # Two hosts may have the same pid.
    per_rank = options.per_rank or (options.per_thread and state_of(recording).is_launch)
    table, keys = split_table(paths_of(stacks), options.per_thread, per_rank)
    named = table.with_columns({table.column("function"): table["name"]})
    figures = (key for key in FIGURES if key != "inlined")
    return as_csv.text(named.select("function", *keys, *figures))


def _table_as_csv(recording: Recording, name: str, options: TableOptions) -> str:
    if name == "stacks":
        return _stacks_as_csv(recording, options)
    if name == "regions":
        return as_csv.text(tables.of_names(recording.regions, options))
    if name == "calls":
        _point_to_stacks(recording)
        return as_csv.text(tables.of_names(recording.calls, options))
    if not recording.mpi:
        remedy = record_with(facts_of(recording).run, "--mpi")
        raise ArgumentError(f"{recording.path} has no MPI calls. {remedy}")
    return as_csv.text(tables.of_mpi(recording)[name])


def _ranks_as_csv(recording: Recording, path: str, options: TableOptions) -> None:
    ranks = {rank: own for rank, own in recording.ranks.items() if own.seconds}
    if len({tuple(own.totals) for own in ranks.values()}) > 1:
        raise ArgumentError(
            f"The ranks of {recording.path} have different events, so their rows don't fit one "
            "table. Export one at a time with --rank, or as JSON or HDF5."
        )
    with _output(path) as output:
        output.is_apart = False  # The remarks are made once, below.
        writer = formats.Csv(output, options.with_metrics)
        for rank, own in progress.each("", ranks.items()):
            writer.rank = rank
            if not output.has_failed:
                _write_rows(_rows_of(own), writer)
    for remark in formats.remarks(recording):
        complain(remark)


def write_csv(source: str | Recording, path: str, options: TableOptions, table: str | None) -> bool:
    """The rows, unless `table` is "regions", "calls", "stacks", "mpi_calls" or "mpi_pairs"."""
    if isinstance(source, Recording):
        is_launch = state_of(source).is_launch
    else:
        is_launch = folder_layout.rank_folders(source) is not None
    if table is None and not is_launch:
        replay = _rows_of(source) if isinstance(source, Recording) else _open(source)
        with _output(path) as output:
            return _write_rows(replay, formats.Csv(output, options.with_metrics))
    recording = opened(source, differences=True, keeps_rows=False)
    if table is None:
        _ranks_as_csv(recording, path, options)
    else:
        with _output(path) as output:
            output.write_data(_table_as_csv(recording, table, options))
    return recording.complete


def _records(named: dict[str, Table]) -> dict[str, Any]:
    return {name: as_json.records(table) for name, table in named.items()}


def _rank_as_json(own: Recording, records: dict[str, Any], writer: formats.Json) -> None:
    (folder,) = state_of(own).folders
    writer.rank, writer.tables, writer.problems = folder.rank, records, own.regions.problems
    _write_rows(_rows_of(own), writer)


def write_json(source: str | Recording, path: str, options: TableOptions) -> bool:
    recording = opened(source, differences=True, keeps_rows=False)
    _point_to_stacks(recording)
    records = _records(tables.of_probes(recording, options) | tables.of_mpi(recording))
    with _output(path) as output:
        writer = formats.Json(output, options.with_metrics)
        if not state_of(recording).is_launch:
            _rank_as_json(recording, records, writer)
            return recording.complete or output.has_failed
        separator = '{"ranks": [\n'
        for own in progress.each("", recording.ranks.values()):
            output.write(separator)
            separator = ","
            if not output.has_failed:
                _rank_as_json(own, _records(tables.of_probes(own, options)), writer)
        whole = formats.document(recording) | records
        whole |= {"problems": recording.problems, **tables.absent_ranks(recording)}
        output.write(f"],{json.dumps(whole, indent=2)[1:]}\n")
    return recording.complete


def write_hdf5(source: str | Recording, path: str, options: TableOptions) -> bool:
    from profiler._outputs import hdf5

    if path == "-":
        raise ArgumentError("HDF5 can't go to standard output. Name a file with -o.")
    recording = opened(source, differences=True)
    _point_to_stacks(recording)
    hdf5.write_recording(recording, path, options)
    return recording.complete
