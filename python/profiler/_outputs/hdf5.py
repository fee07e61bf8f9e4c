"""Samples and regions as HDF5: a group for each table, with a dataset for each column."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy

from profiler._base import checks
from profiler._base.errors import missing_extra
from profiler._counters.numpy_columns import value_columns
from profiler._counters.totals_table import totals_table
from profiler._outputs.exports.drafts import new_file
from profiler._tables.as_hdf5 import link_name, valid_text

if TYPE_CHECKING:
    from profiler._counters.samples import Samples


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


def write_table(file: Any, name: str, columns: dict[str, list[Any]]) -> None:
    import h5py

    group = file.create_group(name, track_order=True)
    for heading, values in columns.items():
        if heading in ("region", "function", "file") or heading.endswith(".status"):
            data = numpy.array([valid_text(value or "") for value in values], h5py.string_dtype())
        else:
            data = numpy.array(values, float if None in values else None)
        group[link_name(heading)] = data


def write_samples(file: Any, samples: Samples, with_metrics: bool) -> None:
    import shlex

    facts = ("host", "cpu", "kernel", "start_time", "returncode", "complete", "seconds", "missed")
    _set_attributes(file, {"command": shlex.join(samples.command)})
    _set_attributes(file, {name: getattr(samples, name) for name in (*facts, "sample_period")})

    # If earlier rows were rotated away, the first holds their counts too.
    rows = slice(int(bool(samples._facts().progress["starts_late"])), None)
    group = file.create_group("samples", track_order=True)
    group["time"] = numpy.asarray(samples.times)[rows]
    values = value_columns(samples._columns, samples._facts().scales())
    totals = totals_table(samples).select("event", "unit", "status", "count", "coverage", "note")
    for (key, *figures), column in zip(totals.rows(), values, strict=True):
        attributes = zip(("unit", "status", "total", "coverage", "note"), figures, strict=True)
        _set_attributes(group.create_dataset(link_name(key), data=column[rows]), dict(attributes))
    for key, column in samples.row_metrics().items() if with_metrics else ():
        group[link_name(key)] = column[rows]
