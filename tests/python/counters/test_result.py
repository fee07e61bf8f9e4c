"""The result as a list, an array, a data frame, a pickle and a text."""

import copy
import csv
import io
import json
import pickle
import sys
import tracemalloc
from collections.abc import Sequence

import numpy
import pandas
import pytest
from helpers import output_of, python

from profiler import ProfilerError, ProfilerWarning, profiler

NAMES = ["task-clock", "PERF_COUNT_SW_PAGE_FAULTS", "minor-faults"]
#: No machine counts this: context switches happen in kernel mode.
NEVER = "context-switches:u"


@pytest.fixture(scope="module")
def data(workload):
    return profiler(workload("pages", 2000, "spin", 200), [NAMES[:1], NAMES[1:]]).run(0.0001)


@pytest.fixture(scope="module")
def with_gap(workload):
    with pytest.warns(ProfilerWarning):
        return profiler(workload("spin", 30), [[NEVER, "page-faults"]]).run(0.001)


def test_it_is_a_sequence_of_lists_of_ints(data):
    rows = list(data)
    assert isinstance(data, Sequence)
    assert len(rows) == len(data) == len(data.times) > 1
    assert {type(row) for row in rows} == {list}
    assert {type(value) for row in rows for value in row} == {int}
    assert data == rows == data.tolist()
    assert rows == data
    assert data != rows[:-1]
    assert data != [*rows[:-1], [0, 0, 0]]
    assert list(reversed(data)) == rows[::-1]
    assert rows[1] in data
    assert [-1, -1, -1] not in data
    assert data.index(rows[-1]) == rows.index(rows[-1])
    assert data.count(rows[0]) == rows.count(rows[0])
    assert max(data) == max(rows)


@pytest.mark.parametrize(
    "index",
    [0, 1, -1, -2, True, numpy.int64(1), numpy.int8(-1), numpy.uint8(1)]
    + [slice(*s) for s in [(None,), (1, 3), (-3, None), (5, 2), (10**30,), (None, None, -7)]],
    ids=repr,
)
def test_indexing_is_a_lists(data, index):
    assert data[index] == list(data)[index]


def test_bad_indexes_fail_as_a_lists_do(data):
    for index in (len(data), -len(data) - 1, 10**30):
        with pytest.raises(IndexError):
            data[index]
    for index in ("task-clock", 1.0, None):
        with pytest.raises(TypeError):
            data[index]
    with pytest.raises(ValueError, match="zero"):
        data[::0]


def test_it_concatenates_as_a_list_does(data):
    rows = list(data)
    assert data + [NAMES] == rows + [NAMES]  # noqa: RUF005
    assert [NAMES] + data == [NAMES] + rows  # noqa: RUF005
    assert data + data == rows + rows


def test_the_summary_describes_the_run(data, workload):
    assert data.columns == NAMES
    assert data.totals == dict(zip(NAMES, data[-1], strict=True))
    assert data.status == dict.fromkeys(NAMES, "exact")
    assert data.coverage == dict.fromkeys(NAMES, 1.0)
    assert data.reasons == {}
    assert data.command == workload("pages", 2000, "spin", 200)
    assert (data.returncode, data.complete, data.timed_out) == (0, True, False)


def test_changing_what_it_hands_out_changes_nothing(data):
    rows = data.tolist()
    data[0][0] = -1
    data.columns.clear()
    data.totals.clear()
    data.to_numpy()[:] = -1
    frame = data.to_pandas()
    frame.iloc[:, :] = -1
    assert data == rows
    assert list(data.totals) == data.columns == NAMES


def test_the_standard_library_takes_it(data):
    text = io.StringIO()
    csv.writer(text).writerows(data)
    assert [list(map(int, row)) for row in csv.reader(text.getvalue().splitlines())] == data
    assert json.loads(json.dumps(data.tolist())) == data


def test_the_dataframe_constructor_takes_it(data, with_gap):
    frame = pandas.DataFrame(data, columns=["a", "b", "c"])
    pandas.testing.assert_frame_equal(frame, pandas.DataFrame(list(data), columns=["a", "b", "c"]))
    frame = pandas.DataFrame(with_gap, columns=with_gap.columns)
    assert frame[NEVER].isna().all()
    assert frame["page-faults"].tolist() == [row[1] for row in with_gap]


def test_to_pandas(data, with_gap):
    frame = data.to_pandas()
    assert list(frame.columns) == NAMES
    assert frame.index.tolist() == list(data.times)
    assert frame.to_numpy().tolist() == data
    assert with_gap.to_pandas().dtypes.tolist() == [numpy.float64, numpy.int64]


def test_a_missing_extra_names_the_install_command(data, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ProfilerError, match=r"pip install 'perfloom\[pandas\]'"):
        data.to_pandas()


def test_numpy(data, with_gap):
    for matrix in (data.to_numpy(), numpy.array(data), numpy.asarray(data)):
        assert (matrix.shape, matrix.dtype) == ((len(data), 3), numpy.int64)
        assert matrix.tolist() == data
    assert numpy.asarray(data, dtype=float).dtype == numpy.float64
    assert (numpy.diff(data.times) > 0).all()
    matrix = with_gap.to_numpy()
    assert numpy.isnan(matrix[:, 0]).all()
    assert matrix[:, 1].tolist() == [row[1] for row in with_gap]


def test_numpy_is_reached_without_an_object_for_each_value(workload):
    data = profiler(workload("spin", 200), [["task-clock"] * 20]).run(0)
    data.to_numpy()
    tracemalloc.start()
    try:
        matrix = data.to_numpy()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 2 * matrix.nbytes + 20_000


@pytest.mark.parametrize("clone", [lambda x: pickle.loads(pickle.dumps(x)), copy.deepcopy])
def test_it_survives_pickling(data, with_gap, clone):
    for original in (data, with_gap):
        twin = clone(original)
        assert twin == original
        for name in ("times", "totals", "status", "reasons", "missed", "returncode"):
            assert getattr(twin, name) == getattr(original, name)
        assert str(twin) == str(original)


def test_errors_and_streamed_rows_survive_pickling(workload):
    with pytest.raises(ProfilerError) as caught:
        profiler(["/absent"], ["task-clock"]).run()
    error, twin = caught.value, pickle.loads(pickle.dumps(caught.value))
    assert (type(twin), twin.args, twin.errno) == (type(error), error.args, error.errno)
    (row,) = pickle.loads(pickle.dumps(profiler(workload(), ["task-clock"]))).stream()
    twin = pickle.loads(pickle.dumps(row))
    assert (twin, twin.time) == (row, row.time)


def test_it_prints_as_a_short_table(data):
    text = str(data)
    assert text == repr(data)
    assert len(text.splitlines()) <= 20
    assert all(name in text for name in NAMES)
    assert all(f"{value:,}" in text for value in data[0] + data[-1])
    assert f"{len(data):,} rows" in text
    assert "exit status 0" in text


def test_the_table_explains_a_gap(with_gap):
    assert "None" in str(with_gap)
    assert with_gap.reasons[NEVER] in " ".join(str(with_gap).split())


def test_the_table_keeps_escape_codes_from_the_terminal():
    text = str(profiler(["true", "\x1b[2J", b"\xff"], ["task-clock"]).run())
    assert text.replace("\n", "").isprintable()


def test_an_event_named_twice_keeps_both_columns(workload):
    data = profiler(workload("pages", 100), [["faults", "task-clock"], ["faults"]]).run()
    assert data.columns == ["faults", "task-clock", "faults"]
    assert list(data.totals.values()) == data[-1]
    assert data[-1][0] == data[-1][2]
    assert data.to_pandas().shape == (1, 3)


def test_a_run_loads_no_heavy_library():
    code = """
        import sys
        from profiler import profiler
        str(profiler(["true"], ["task-clock"]).run(0.001))
        print(*{"numpy", "pandas", "rich"} & set(sys.modules))
    """
    assert output_of(python(code)) == "\n"
