"""A recording's rows and tables as CSV, JSON or HDF5. Each returns whether it is complete."""

import argparse
import contextlib
import json
from collections.abc import Iterator
from typing import Any

from profiler._base import folder_layout, plain_text, progress
from profiler._base.absent_ranks import Absent
from profiler._base.errors import ArgumentError
from profiler._cli import formats
from profiler._cli.rows import write_rows
from profiler._cli.terminal import Output, complain, is_own_file
from profiler._counters.replay import Replay
from profiler._counters.summary_text import record_with
from profiler._measure.stream import Stream
from profiler._probes import mpi_tables, regions_table
from profiler._probes.mpi import mpi_facts_of
from profiler._probes.regions import sums_of
from profiler._recordings.recording import Recording, read
from profiler._tables import as_csv, as_json
from profiler._tables.table import Table


@contextlib.contextmanager
def _output(path: str) -> Iterator[Output]:
    """An earlier file is replaced only by a whole one."""
    from profiler._outputs.exports.drafts import new_file

    with contextlib.ExitStack() as stack:
        fd = stack.enter_context(new_file(path)).fileno() if is_own_file(path) else None
        yield stack.enter_context(Output(path, fd))


def _open(folder: str) -> Replay:
    replay = Replay(folder, differences=True)
    replay.join()
    return replay


def _write_rows(replay: Replay, writer: formats.Format) -> bool:
    with Stream(replay) as stream, replay.work("writing rows"):
        write_rows(stream, writer, stops_with_reader=True)
    return stream.complete or writer.output.has_failed


def _point_to_stacks(recording: Recording) -> None:
    """Its table of functions is empty, and the user may have expected the sampled ones."""
    if recording._facts().has_stacks and not recording._has_calls:
        from profiler._outputs.exports.stacks import pointer_to_stacks

        pointer = pointer_to_stacks(plain_text.printable(recording.path))
        complain(f"This export has no functions, as no calls were traced. {pointer}")


def _table(recording: Recording, kind: str, arguments: argparse.Namespace) -> Table:
    sums = sums_of(recording.calls if kind == "function" else recording.regions)
    return regions_table.for_files(sums, arguments.per_thread, arguments.per_rank)


def _stacks_as_csv(recording: Recording, arguments: argparse.Namespace) -> str:
    from profiler._counters.stack_caveats import stack_caveats
    from profiler._stacks.function_table import FIGURES, split_table
    from profiler._stacks.hotspots import paths_of

    if (stacks := recording.stacks) is None:
        raise ArgumentError(f"{recording.path} has no sampled stacks. Record it again with -g.")
    for caveat in stack_caveats(recording._facts()):
        complain(caveat)
    # Two hosts may have the same pid.
    per_rank = arguments.per_rank or (arguments.per_thread and recording._is_launch)
    table, keys = split_table(paths_of(stacks), arguments.per_thread, per_rank)
    named = table.with_columns({table.column("function"): table["name"]})
    figures = (key for key in FIGURES if key != "inlined")
    return as_csv.text(named.select("function", *keys, *figures))


def _mpi_tables(recording: Recording) -> dict[str, Table]:
    if not recording.mpi:
        return {}
    mpi = mpi_facts_of(recording.mpi)
    return {"mpi_calls": mpi_tables.calls_table(mpi), "mpi_pairs": mpi_tables.pairs_table(mpi)}


def _table_as_csv(recording: Recording, arguments: argparse.Namespace) -> str:
    if arguments.stacks:
        return _stacks_as_csv(recording, arguments)
    if not (arguments.mpi_calls or arguments.mpi_pairs):
        kind = "function" if arguments.calls else "region"
        if arguments.calls:
            _point_to_stacks(recording)
        return as_csv.text(_table(recording, kind, arguments))
    if not recording.mpi:
        remedy = record_with(recording._facts().run, "--mpi")
        raise ArgumentError(f"{recording.path} has no MPI calls. {remedy}")
    return as_csv.text(_mpi_tables(recording)["mpi_calls" if arguments.mpi_calls else "mpi_pairs"])


def _ranks_as_csv(recording: Recording, arguments: argparse.Namespace) -> None:
    ranks = {rank: own for rank, own in recording.ranks.items() if own.seconds}
    if len({tuple(own.totals) for own in ranks.values()}) > 1:
        raise ArgumentError(
            f"The ranks of {recording.path} have different events, so their rows don't fit one "
            "table. Export one at a time with --rank, or as JSON or HDF5."
        )
    with _output(arguments.output) as output:
        output.is_apart = False  # The remarks are made once, below.
        writer = formats.Csv(output, arguments.metrics)
        for rank, own in progress.each("", ranks.items()):
            writer.rank = rank
            if not output.has_failed:
                _write_rows(_open(own._sites.sites[0].folder), writer)
    for remark in formats.remarks(recording):
        complain(remark)


def write_csv(arguments: argparse.Namespace) -> bool:
    tables = ("regions", "calls", "stacks", "mpi_calls", "mpi_pairs", "per_thread", "per_rank")
    wants_table = any(getattr(arguments, table) for table in tables)
    if not wants_table and folder_layout.rank_folders(arguments.recording) is None:
        replay = _open(arguments.recording)
        with _output(arguments.output) as output:
            return _write_rows(replay, formats.Csv(output, arguments.metrics))
    recording = read(arguments.recording, differences=True, keeps_rows=False)
    if wants_table:
        with _output(arguments.output) as output:
            output.write_data(_table_as_csv(recording, arguments))
    else:
        _ranks_as_csv(recording, arguments)
    return recording.complete


def _tables_for_json(recording: Recording, arguments: argparse.Namespace) -> dict[str, Any]:
    kinds = ("region", "function")
    return {f"{kind}s": as_json.records(_table(recording, kind, arguments)) for kind in kinds}


def _rank_as_json(own: Recording, tables: dict[str, Any], writer: formats.Json) -> None:
    (site,) = own._sites.sites
    writer.rank, writer.tables, writer.problems = site.rank, tables, own.regions.problems
    _write_rows(_open(site.folder), writer)


def _absent(recording: Recording) -> dict[str, list[Any]]:
    ranks = recording.ranks
    return Absent(len(ranks) + len(recording.absent_ranks), ranks).tables()


def write_json(arguments: argparse.Namespace) -> bool:
    recording = read(arguments.recording, differences=True, keeps_rows=False)
    _point_to_stacks(recording)
    tables = _tables_for_json(recording, arguments)
    tables |= {name: as_json.records(table) for name, table in _mpi_tables(recording).items()}
    with _output(arguments.output) as output:
        writer = formats.Json(output, arguments.metrics)
        if not recording._is_launch:
            _rank_as_json(recording, tables, writer)
            return recording.complete or output.has_failed
        separator = '{"ranks": [\n'
        for own in progress.each("", recording.ranks.values()):
            output.write(separator)
            separator = ","
            if not output.has_failed:
                _rank_as_json(own, _tables_for_json(own, arguments), writer)
        whole = formats.document(recording) | tables
        whole |= {"problems": recording.problems, **_absent(recording)}
        output.write(f"],{json.dumps(whole, indent=2)[1:]}\n")
    return recording.complete


def write_hdf5(arguments: argparse.Namespace) -> bool:
    from profiler._outputs import hdf5
    from profiler._tables import as_hdf5

    if arguments.output == "-":
        raise ArgumentError("HDF5 can't go to standard output. Name a file with -o.")
    recording = read(arguments.recording, differences=True)
    _point_to_stacks(recording)
    with hdf5.create(arguments.output) as file:
        for rank, own in progress.each("", recording.ranks.items()):
            place = file.create_group(f"ranks/{rank}") if recording._is_launch else file
            hdf5.write_samples(place, own.samples, arguments.metrics)
            own._samples = None
        for kind in ("region", "function") if recording._has_calls else ("region",):
            as_hdf5.write(file, f"{kind}s", _table(recording, kind, arguments))
        for name, table in _mpi_tables(recording).items():
            as_hdf5.write(file, name, table)
        file.attrs["complete"] = recording.complete
        if recording._is_launch:
            file.update(_absent(recording))
    return recording.complete
