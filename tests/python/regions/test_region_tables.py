"""Regions as text, CSV, JSON, pandas and HDF5, and how threads' totals are added up."""

import csv
import json
import math
import os
import sys
import threading
import weakref
from array import array
from pathlib import Path

import h5py
import pytest
from helpers import perfloom, require_event, unwrapped
from region_helpers import FAULTS, WRITES, calls, record, write

from profiler import ProfilerError, _native, load, region, regions

pytestmark = pytest.mark.usefixtures("in_tmp_path")

FIGURES = ["calls", "unfinished", "seconds", "seconds.exclusive"]
SUFFIXES = ["", ".exclusive", ".status", ".exclusive.status", ".coverage"]
#: Each name as it is given, and as it comes back.
ODD = {
    **{name: name for name in ["", " ", 'a,"b"\nc', "d\re", "\x1b[2J", "größe/%s", "x" * 1024]},
    **{name: name for name in ["=1+1", "@a", "-1", "raw\udcff"]},
    "nul\0nul": "nul\\x00nul",
    "half\ud800": "half\\ud800",
    "y" * 1025: "y" * 1021 + "...",
    "é" * 600: "é" * 510 + "...",
}


def read_csv(path):
    with open(path, newline="", encoding="utf-8", errors="surrogateescape") as file:
        return list(csv.DictReader(file))


def read_hdf5(path):
    with h5py.File(path) as file:
        return {
            name: (data.asstr() if data.dtype == object else data)[:].tolist()
            for name, data in file["regions"].items()
        }


@pytest.fixture
def r():
    """It is still running, so "open" has no figures."""
    require_event(WRITES)
    with regions([WRITES], scope="thread") as measurement:
        with region("outer"):
            write(1)
            region("inner")(write)(1000)
        thread = threading.Thread(target=region("inner")(write), args=[20])
        thread.start()
        thread.join()
        region.begin("open")
        yield measurement


def test_the_table_has_the_longest_first_and_no_zero_for_what_is_unknown(r):
    rows = [line.split() for line in str(r).splitlines()]
    assert rows[0] == ["region", "calls", "seconds", WRITES]
    found = {row[0]: [row[1], row[-1]] for row in rows[1:5]}
    assert (found["outer"], found["inner"]) == (["1", "1,001"], ["2", "1,020"])
    assert (found["exclusive"][1], rows[4]) == ("1", ["open", "1", "-", "not-counted"])


def test_a_long_table_is_cut_in_python_and_whole_in_a_report():
    with regions(output="run") as r:
        for number in range(60):
            region(f"name{number}")(os.getpid)()
    assert (str(r).count("name"), "and 10 shorter regions" in str(r)) == (50, True)
    assert perfloom("report").stdout.count("\nname") == 60


def test_pandas_csv_and_hdf5_hold_the_same_table(r):
    table = r.to_pandas()
    r.to_csv("out.csv")
    r.to_hdf5(Path("out.h5"))
    rows, datasets = read_csv("out.csv"), read_hdf5("out.h5")
    headings = ["region", *FIGURES, *(WRITES + suffix for suffix in SUFFIXES)]
    assert [table.index.name, *table.columns] == list(rows[0]) == list(datasets) == headings
    truth = {
        "outer": [1, 0, 1001, 1, "exact"],
        "inner": [2, 0, 1020, 1020, "exact"],
        "open": [1, 1, None, None, "not-counted"],
    }
    chosen = ["calls", "unfinished", WRITES, f"{WRITES}.exclusive", f"{WRITES}.status"]
    assert sorted(table.index) == sorted(truth)
    for index, name in enumerate(table.index):
        for heading, value in zip(chosen, truth[name], strict=True):
            assert rows[index][heading] == ("" if value is None else str(value))
            for cell in (table.loc[name, heading], datasets[heading][index]):
                assert math.isnan(cell) if value is None else cell == value
    assert table.loc["outer", "seconds.exclusive"] == r["outer"].exclusive.seconds


def test_each_format_can_keep_threads_apart(r):
    table = r.to_pandas(per_thread=True)
    r.to_csv("out.csv", per_thread=True)
    r.to_hdf5("out.h5", per_thread=True)
    assert table.index.names == ["region", "pid", "tid"]
    assert table.loc[("inner", os.getpid(), threading.get_native_id()), WRITES] == 1000
    assert sorted(table.loc["inner", WRITES]) == [20, 1000]
    tids = [int(row["tid"]) for row in read_csv("out.csv")]
    assert read_hdf5("out.h5")["tid"] == tids
    assert sorted(tids) == sorted(tid for _, _, tid in table.index)


def test_a_result_with_no_regions_is_an_empty_table():
    with regions([FAULTS]) as r:
        pass
    r.to_csv("out.csv")
    r.to_hdf5("out.h5")
    assert (len(r.to_pandas()), read_csv("out.csv")) == (0, [])
    assert read_hdf5("out.h5") == {heading: [] for heading in ["region", *FIGURES]}


def test_a_region_that_was_never_entered_is_missing_aloud():
    with regions([]) as found:
        with pytest.raises(KeyError, match=r"No region is named 'solv'\. None was recorded"):
            found["solv"]
        with region("solve"):
            pass
    with pytest.raises(KeyError, match="nearest names are: 'solve'"):
        found["solv"]


def test_a_region_has_units_and_metrics():
    with regions(["task-clock"]) as r, region("a"):
        sum(range(10000))
    assert r["a"].units == {"task-clock": "ns"}
    assert list(r["a"].metrics.values()) == [
        pytest.approx(r["a"].totals["task-clock"] / 1e9 / r["a"].seconds)
    ]


def test_odd_names_stay_text_everywhere():
    with regions([FAULTS], output="run") as r:
        for name in ODD:
            region.begin(name)
            region.end(name)
    names = list(ODD.values())
    assert calls(r) == calls(load("run").regions) == dict.fromkeys(names, 1)
    assert list(r.to_pandas().index) == [span.name for span in r.spans()] == names
    for text in (str(r), perfloom("report").stdout):
        assert all(line.isprintable() and len(line) < 200 for line in text.split("\n"))
        assert "\\x1b[2J" in text

    r.to_csv("own.csv")
    for options in (["--regions", "-o", "out.csv"], ["-o", "out.json"], ["-o", "out.h5"]):
        result = perfloom("export", *options)
        assert (result.returncode, result.stderr) == (0, "")
    inert = ["'" * name.startswith(("=", "@", "-")) + name for name in names]
    assert [row["region"] for row in read_csv("own.csv")] == inert
    assert read_csv("out.csv") == read_csv("own.csv")
    assert [row["region"] for row in json.loads(Path("out.json").read_text())["regions"]] == names
    assert read_hdf5("out.h5")["region"] == [name.replace("\udcff", "\\udcff") for name in names]


def test_export_writes_the_rows_and_the_regions_as_hdf5(marked):
    record(marked("nest", 1000), "-I", "1ms", "-e", "software/config=2/")
    recording = load("run", reset_on_sample=True)
    assert perfloom("export", "--format", "hdf5", "-o", "out").returncode == 0
    with h5py.File("out") as file:
        assert (file.attrs["complete"], file.attrs["returncode"]) == (True, 0)
        assert list(file["samples"]) == ["time", FAULTS, "software%2Fconfig=2%2F"]
        assert file["samples/time"][:].tolist() == list(recording.samples.times)
        faults = file["samples"][FAULTS]
        assert (faults.dtype, faults.attrs["status"]) == ("int64", "exact")
        assert faults[:].tolist() == [row[0] for row in recording.samples]
        assert faults[:].sum() == faults.attrs["total"] == recording.totals[FAULTS]
    assert read_hdf5("out")[FAULTS] == [each.totals[FAULTS] for each in recording.regions.values()]


def test_export_keeps_threads_apart_on_request(marked):
    record(marked("cancel", 1), "--region-events", "none")
    for ending in ("csv", "json", "h5"):
        assert perfloom("export", "--per-thread", "-o", f"out.{ending}").returncode == 0
    assert [row["calls"] for row in read_csv("out.csv")] == ["5000"] * 4
    rows = json.loads(Path("out.json").read_text())["regions"]
    assert [row["tid"] for row in rows] == read_hdf5("out.h5")["tid"]
    assert len({row["tid"] for row in rows}) == 4
    whole = perfloom("export", "--regions", "--format", "csv").stdout.splitlines()
    assert [line.split(",")[:2] for line in whole] == [["region", "calls"], ["step", "20000"]]
    refusal = perfloom("export", "--format", "hdf5")
    assert (refusal.returncode != 0, "-o" in unwrapped(refusal.stderr)) == (True, True)


@pytest.mark.parametrize("method", ["to_csv", "to_hdf5"])
@pytest.mark.parametrize("path", ["missing/out", ".", "/dev/full"])
def test_a_file_that_cannot_be_written_is_named(r, method, path):
    with pytest.raises(ProfilerError, match=r"Cannot write .*(another path|Name a file)"):
        getattr(r, method)(path)
    assert os.listdir() == []


def test_a_missing_extra_names_its_install_command_and_csv_needs_none(r, monkeypatch):
    for name in ("pandas", "h5py"):
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(ProfilerError, match=r"pip install 'perfloom\[pandas\]'"):
        r.to_pandas()
    with pytest.raises(ProfilerError, match=r"pip install 'perfloom\[hdf5\]'"):
        r.to_hdf5("out.h5")
    r.to_csv("out.csv")
    assert os.listdir() == ["out.csv"]


EXACT, ESTIMATED = _native.STATUS_EXACT, _native.STATUS_ESTIMATED
NOT_COUNTED, UNSUPPORTED = _native.STATUS_NOT_COUNTED, _native.STATUS_UNSUPPORTED


def share(status, count=0, running=0, lost=0, time=0):
    total = {"status": status, "count": count, "raw": count, "running_ns": running, "lost_ns": lost}
    return total | {"time_ns": time}


@pytest.mark.parametrize(
    ("shares", "status", "count", "lost"),
    [
        ([share(EXACT, 5, 10), share(EXACT, 7, 30)], EXACT, 12, 0),
        ([share(EXACT, 5, 10), share(ESTIMATED, 8, 10, 30)], ESTIMATED, 13, 30),
        ([share(EXACT, 6, 10), share(NOT_COUNTED, lost=20, time=99)], ESTIMATED, 18, 20),
        ([share(ESTIMATED, 8, 10, 30), share(NOT_COUNTED, lost=20)], ESTIMATED, 12, 50),
        ([share(EXACT, 6, 10), share(UNSUPPORTED, time=5)], ESTIMATED, 9, 5),
        ([share(EXACT, 6, 10), share(NOT_COUNTED)], EXACT, 6, 0),
        ([share(EXACT), share(NOT_COUNTED, lost=20)], NOT_COUNTED, 0, 20),
        ([share(NOT_COUNTED, lost=1), share(NOT_COUNTED, lost=2)], NOT_COUNTED, 0, 3),
        ([share(UNSUPPORTED, time=1)] * 2, UNSUPPORTED, 0, 2),
    ],
)
def test_threads_that_could_not_count_get_the_rate_of_the_others(shares, status, count, lost):
    columns = {key: array("q", [share[key] for share in shares]) for key in shares[0]}
    one_group = array("Q", [0, 1]), array("Q", [0, 2])
    whole = _native.groups_totals(*one_group, columns, columns["time_ns"])
    assert [*zip(whole["status"], whole["count"], whole["lost_ns"], strict=True)] == [
        (status, count, lost)
    ]


def test_a_look_into_a_running_measurement_is_freed_without_the_garbage_collector():
    with regions([FAULTS]) as running:
        with region("step"):
            pass
        seen = weakref.ref(running["step"])
        assert seen() is None
    assert running["step"] is running["step"]
