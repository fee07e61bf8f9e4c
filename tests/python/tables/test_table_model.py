"""One declaration of a table, and what each renderer makes of it."""

from array import array

import h5py
import numpy
from helpers import output_of, python

from profiler._tables import as_csv, as_hdf5, as_json, as_pandas, as_text, kinds
from profiler._tables.table import Column, Mapped, Table


def example():
    return Table(
        {
            Column("name", kinds.NAME): ["=a", "b\x1b", "c"],
            Column("calls", kinds.COUNT): memoryview(array("q", [1000, 2, 2])),
            Column("seconds", kinds.SECONDS, title="own s"): lambda: [0.5, None, 2.0],
            Column("a/b", kinds.VALUE, "ns", status="status"): [7, None, 9000],
            Column("status", kinds.STATUS): ["exact", "not-counted", "estimated"],
        }
    )


def test_text_has_the_chosen_rows_and_columns():
    shown = example().top(None, "seconds").select("name", "calls", "seconds", "a/b")
    assert as_text.grid(shown).lines() == [
        "name   calls     own s     a/b (ns)",
        "c          2  2.000000       ~9,000",
        "=a     1,000  0.500000            7",
        "b\\x1b      2         -  not-counted",
    ]


def test_files_and_frames_have_the_keys_and_the_plain_values(tmp_path):
    table = example()
    assert as_csv.text(table).splitlines()[:3] == [
        "name,calls,seconds,a/b,status",
        "'=a,1000,0.5,7,exact",
        "b\x1b,2,,,not-counted",
    ]
    assert as_json.records(table.select("name", "a/b"))[1] == {"name": "b\x1b", "a/b": None}
    with h5py.File(tmp_path / "t.h5", "w") as file:
        as_hdf5.write(file, "t", table)
        assert file["t/calls"].dtype == numpy.int64
        assert numpy.isnan(file["t/a%2Fb"][1])
        assert file["t/name"].asstr()[0] == "=a"
    types = ["int64", "float64", "float64", "category"]
    for part in table, table.take([]):
        assert [str(dtype) for dtype in as_pandas.frame(part, ["name"]).dtypes] == types
    whole = as_pandas.frame(table.take([0, 2]), infers_types=True)
    assert whole["a/b"].dtype == numpy.int64


def test_only_the_values_that_are_shown_are_worked_out():
    named = []
    table = Table(
        {
            Column("calls", kinds.COUNT): [5, 9, 1, 9],
            Column("name", kinds.NAME): Mapped(lambda row: named.append(row) or "f", range(4)),
            Column("unused", kinds.COUNT): lambda: 1 / 0,
        }
    )
    shown = table.top(2, "calls").select("name").with_columns({Column("n", kinds.ID): [1, 2]})
    assert as_text.rows(shown) == [["f", "1"], ["f", "2"]]
    assert named == [1, 3]


def test_text_needs_no_numpy():
    code = "import sys, profiler._tables.as_text; print('numpy' in sys.modules)"
    assert output_of(python(code)).strip() == "False"
