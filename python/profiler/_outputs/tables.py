"""The tables of a recording, under the names that they have in JSON and HDF5."""

from __future__ import annotations

from typing import Any, NamedTuple

from profiler._base.absent_ranks import Absent
from profiler._probes import mpi_tables
from profiler._probes.mpi import mpi_facts_of
from profiler._probes.regions import ByName, sums_of
from profiler._probes.regions_table import for_files
from profiler._recordings.recording import Recording
from profiler._tables.table import Table


class TableOptions(NamedTuple):
    per_thread: bool = False
    per_rank: bool = False
    #: Whether the rows of counts get IPC and the like.
    with_metrics: bool = False


def of_names(result: ByName[Any], options: TableOptions) -> Table:
    return for_files(sums_of(result), options.per_thread, options.per_rank)


def of_probes(recording: Recording, options: TableOptions) -> dict[str, Table]:
    return {
        "regions": of_names(recording.regions, options),
        "functions": of_names(recording.calls, options),
    }


def of_mpi(recording: Recording) -> dict[str, Table]:
    if not recording.mpi:
        return {}
    mpi = mpi_facts_of(recording.mpi)
    return {"mpi_calls": mpi_tables.calls_table(mpi), "mpi_pairs": mpi_tables.pairs_table(mpi)}


def absent_ranks(recording: Recording) -> dict[str, list[Any]]:
    ranks = recording.ranks
    return Absent(len(ranks) + len(recording.absent_ranks), ranks).tables()
