"""A recording as HDF5: a group for each table, with a dataset for each column."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy

from profiler._base import checks, progress
from profiler._base.errors import missing_extra
from profiler._counters.numpy_columns import value_columns
from profiler._counters.samples import Samples, columns_of
from profiler._counters.summary import facts_of
from profiler._counters.totals_table import totals_table
from profiler._outputs import tables
from profiler._outputs.exports.drafts import new_file
from profiler._recordings.recording import Recording, state_of, take_samples
from profiler._tables import as_hdf5
from profiler._tables.as_hdf5 import link_name, valid_text


@contextlib.contextmanager
def create(path: checks.Path) -> Iterator[Any]:
    """An earlier file is replaced only by a whole one."""
    try:
        import h5py
    except ImportError:
        raise missing_extra("HDF5", "hdf5", "h5py") from None
    # Through a Python file, a full disk is an OSError. HDF5's own driver may crash on it.
    with new_file(path) as raw, h5py.File(raw, "w", track_order=True) as file:
        yield file


def _set_attributes(target: Any, attributes: dict[str, Any]) -> None:
    for key, value in attributes.items():
        if value is not None:
            target.attrs[key] = valid_text(value) if isinstance(value, str) else value


def _write_samples(file: Any, samples: Samples, with_metrics: bool) -> None:
    import shlex

    facts = ("host", "cpu", "kernel", "start_time", "returncode", "complete", "seconds", "missed")
    _set_attributes(file, {"command": shlex.join(samples.command)})
    _set_attributes(file, {name: getattr(samples, name) for name in (*facts, "sample_period")})

    # If earlier rows were rotated away, the first holds their counts too.
    rows = slice(int(bool(facts_of(samples).progress["starts_late"])), None)
    group = file.create_group("samples", track_order=True)
    group["time"] = numpy.asarray(samples.times)[rows]
    values = value_columns(columns_of(samples), facts_of(samples).scales())
    totals = totals_table(samples).select("event", "unit", "status", "count", "coverage", "note")
    for (key, *figures), column in zip(totals.rows(), values, strict=True):
        attributes = zip(("unit", "status", "total", "coverage", "note"), figures, strict=True)
        _set_attributes(group.create_dataset(link_name(key), data=column[rows]), dict(attributes))
    for key, column in samples.row_metrics().items() if with_metrics else ():
        group[link_name(key)] = column[rows]


def write_recording(recording: Recording, path: str, options: tables.TableOptions) -> None:
    state = state_of(recording)
    with create(path) as file:
        for rank, own in progress.each("", recording.ranks.items()):
            place = file.create_group(f"ranks/{rank}") if state.is_launch else file
            _write_samples(place, take_samples(own), options.with_metrics)
        for name, table in (
            tables.of_probes(recording, options) | tables.of_mpi(recording)
        ).items():
            if name != "functions" or state.has_calls:
                as_hdf5.write(file, name, table)
        file.attrs["complete"] = recording.complete
        if state.is_launch:
            file.update(tables.absent_ranks(recording))
