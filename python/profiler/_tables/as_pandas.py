"""A table as a DataFrame."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy
import pandas

from profiler._tables import kinds
from profiler._tables.table import Table

STATUS = pandas.CategoricalDtype(list(kinds.STATUSES))


def _series(values: Sequence[Any], kind: kinds.Kind, infers_types: bool) -> Any:
    if infers_types and len(values):
        return pandas.Series([numpy.nan if value is None else value for value in values])
    dtype: Any = STATUS if kind is kinds.STATUS else kind.dtype
    return pandas.Series(list(values), dtype=dtype)


def frame(
    table: Table, index: Sequence[str] = (), *, infers_types: bool = False
) -> pandas.DataFrame:
    """Each column has the type of its kind, also in an empty frame.

    With `infers_types`, pandas goes by the values where there are any. So whole numbers stay
    integers unless one is missing, which is NaN.
    """
    result = pandas.DataFrame(
        {c.key: _series(table[c.key], c.kind, infers_types) for c in table.columns}
    )
    if not index:
        return result
    result = result.set_index(list(index))
    # pandas warns of a look-up in an unsorted index of several levels.
    return result.sort_index() if len(index) > 1 else result
