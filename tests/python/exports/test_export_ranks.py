"""Exports of launches that have no MPI calls."""

import os
import pstats
import shutil
from pathlib import Path

import exported
import pytest
from export_readers import Cube, Trace
from exported import FIB_CALLS, app, needs_otf2, otf2, peak_of_export
from exported_mpi import group_names
from helpers import execute

from profiler._outputs import exports
from profiler._recordings import recording

pytestmark = [pytest.mark.usefixtures("in_tmp_path"), needs_otf2]

FIB = "with trace(include=['fib']): fib(5)"


def as_rank(rank, code, size=2):
    place = {"PMI_RANK": str(rank), "PMI_SIZE": str(size), "PERFLOOM_LAUNCH": "one"}
    return execute(app(code), env=os.environ | place)


def test_children_and_idle_ranks_have_groups_of_their_own():
    assert as_rank(0, exported.EMPTY).stderr == as_rank(1, exported.FAMILY).stderr == ""
    trace = otf2()
    first, second, child = group_names(trace)
    assert (first, second) == ("MPI Rank 0", "MPI Rank 1")
    assert child.startswith("Process ")
    assert child.endswith(" of rank 1")
    assert (trace.paths[0], trace.paths[1]["__main__:main",]) == ({}, 1)
    assert not any("unknown" in text for text in trace.definitions["LOCATION_GROUP"])
    assert Cube().groups == [(first, 0), (second, 1), (child, 2)]
    tracks = Trace().tracks.values()
    names = sorted(track.process.process_name for track in tracks if track.HasField("process"))
    assert (names[:2], names[2].endswith(" of rank 1")) == ([first, second], True)


def test_a_killed_rank_is_named():
    as_rank(0, FIB)
    as_rank(1, exported.KILLED)
    (problem,) = exports.write_pstats("run.loom", "run.pstats")
    assert "of rank 1 crashed" in problem


def test_many_ranks_with_one_pid_stay_apart_and_need_few_descriptors():
    as_rank(0, FIB)
    (first,) = Path("run.loom").glob("launch-*/rank-0")
    for rank in range(1, 100):
        shutil.copytree(first, first.with_name(f"rank-{rank}"))
    for name in ("otf2", "cubex", "pstats", "perfetto"):
        assert peak_of_export(name, f"run.{name}") < 100
    assert [sum(paths.values()) for paths in otf2().paths.values()] == [FIB_CALLS[5]] * 100
    assert pstats.Stats("run.pstats").total_calls == 100 * FIB_CALLS[5]
    assert Cube().own("visits", "fib") == [1] * 100
    threads = [piece["track"].thread for piece in Trace().slices]
    assert len({thread.pid for thread in threads}) == 100
    assert all(thread.pid == thread.tid for thread in threads)


def test_in_cubex_many_ranks_that_did_little_share_a_location():
    as_rank(0, FIB, 300)
    as_rank(299, f"with trace(include=['fib']):\n    {exported.WIDE}", 300)
    (first,) = Path("run.loom").glob("launch-*/rank-0")
    for rank in range(1, 299):
        shutil.copytree(first, first.with_name(f"rank-{rank}"))
    cube = Cube()
    assert cube.groups[-2:] == [
        ("MPI Rank 299", 299),
        (f"Sum of {301 - len(cube.groups)} ranks", 300),
    ]
    assert (cube.total("visits", "fib"), cube.total("visits", "wide7")) == (299 * FIB_CALLS[5], 1)
    assert Path("profile.cubex").stat().st_size < 3_000_000


def test_in_cubex_a_crowd_of_absent_ranks_has_no_locations():
    as_rank(7, FIB, 100_000)
    cube = Cube(is_whole=False)
    assert (cube.groups, cube.total("visits", "fib")) == ([("MPI Rank 7", 7)], FIB_CALLS[5])


def test_a_plain_recording_is_read_once(monkeypatch):
    exported.run(FIB)
    monkeypatch.delattr(recording, "read")
    assert otf2().entries() == {"__main__:fib": FIB_CALLS[5]}
