"""Cube profiles, as pycubexr reads them."""

import signal
import tarfile
from pathlib import Path
from xml.parsers import expat

import exported
import pytest
from export_readers import Cube
from exported import FIB_CALLS, WIDE, app, run
from helpers import HAS_PMU, perfloom, require_event
from region_helpers import WRITES

from profiler import load
from profiler._outputs import exports

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_the_tree_has_calls_and_regions_for_each_thread():
    run(exported.FAMILY)
    cube = Cube()
    assert [name.split()[0] for name in sorted(cube.locations)] == ["Master", "Master", "Thread"]
    fibs = [cube.own("visits", *path) for path in cube.nodes if path[-1:] == ("fib",)]
    by_location = dict(zip(map(sum, zip(*fibs, strict=True)), cube.locations, strict=True))
    assert sorted(by_location) == [FIB_CALLS[5], FIB_CALLS[10], FIB_CALLS[15]]
    assert by_location[FIB_CALLS[5]].startswith("Thread")
    assert sorted(cube.own("visits", "main", "solve", "leaf")) == [0, 0, 1]
    fib = cube.regions["__main__:fib"]
    assert (Path(fib.mod).name, fib.begin, fib.paradigm) == ("app.py", 5, "user")
    for name in ("fib", "leaf"):
        reported = load("run.loom").calls[f"__main__:{name}"].exclusive.seconds
        assert cube.total("time", name) == pytest.approx(reported)


def test_counters_belong_to_their_paths():
    require_event(WRITES)
    run(exported.COUNTED)
    cube = Cube()
    assert cube.by_path(cube.counter()) == {("outer",): 10, ("outer", "inner"): 6}


def test_where_calls_have_no_readings_the_counts_stay_with_the_regions():
    command = app("""
        from region_helpers import touch
        def inner():
            with region("inner"): touch(1000)
        def work():
            touch(2000)
            inner()
        with region("outer"): work()
    """)
    events = "page-faults" if HAS_PMU else "page-faults,cycles"
    assert perfloom("record", "-e", events, "--include", "work", "--", *command).returncode == 0
    cube, regions = Cube(), load("run.loom").regions
    assert cube.counter() == "page-faults"
    assert cube.by_path("page-faults") == {
        ("outer",): regions["outer"].exclusive.totals["page-faults"],
        ("outer", "work"): 0,
        ("outer", "work", "inner"): regions["inner"].totals["page-faults"],
    }


def test_counters_that_nothing_read_are_no_metrics():
    command = app("fib(5)")
    assert perfloom("record", "-e", "page-faults", "--include=fib", "--", *command).returncode == 0
    assert list(Cube().metrics) == ["visits", "time"]


def test_a_folded_recording_gives_the_same_tree():
    require_event(WRITES)
    found = []
    for timeline in (True, False):
        run(f"""
            def step():
                with region("part"):
                    write(1)
                    fib(2)
            with trace(events=[WRITES], include=["fib", "step"], timeline={timeline}):
                for _ in range(20000): step()
        """)
        cube = Cube()
        found.append((cube.by_path("visits"), cube.by_path(cube.counter())))
    assert not list(Path("run.loom").glob("probe-*.000000.stream")), "nothing was folded"
    assert found[0] == found[1]
    assert found[1][0]["step", "part", "fib", "fib"] == 40000
    assert found[1][0]["step", "part"] == found[1][1]["step", "part"] == 20000


def test_deep_recursion_is_written_whole():
    run("""
        sys.setrecursionlimit(10000)
        def down(n): return n and down(n - 1)
        with trace(include=["down"]): down(4999)
    """)
    assert exports.write_cubex("run.loom", "profile.cubex") == []
    # pycubexr recurses.
    tags, parser = [], expat.ParserCreate()
    parser.StartElementHandler = lambda tag, _: tags.append(tag)
    parser.EndElementHandler = lambda tag: tags.append(f"/{tag}")
    with tarfile.open("profile.cubex") as archive:
        parser.ParseFile(archive.extractfile("anchor.xml"))
    assert [tag for tag in tags if "cnode" in tag] == ["cnode"] * 5001 + ["/cnode"] * 5001


def test_the_least_busy_of_many_threads_share_a_location():
    run(f"""
        def main():
            in_threads(1, lambda: fib(25))
            for _ in range(400): in_threads(1, leaf)
        with trace(include=["main", "fib", "leaf"]):
            {WIDE}
            main()
    """)
    cube = Cube()
    assert Path("profile.cubex").stat().st_size < 3_000_000  # all 402 would take 19 MB
    *own, rest = cube.locations
    assert rest == f"Sum of {402 - len(own)} threads"
    assert cube.own("visits", "wide7") == [name == "Master thread" for name in cube.locations]
    assert sorted(cube.own("visits", "fib")[:-1])[-2:] == [0, 1]
    assert cube.own("visits", "leaf")[-1] == 402 - len(own)
    assert (cube.total("visits", "leaf"), cube.total("visits", "fib")) == (400, FIB_CALLS[25])
    reported = load("run.loom").calls["__main__:leaf"].exclusive.seconds
    assert cube.total("time", "leaf") == pytest.approx(reported)


def test_the_least_busy_of_many_processes_share_a_location():
    run(f"""
        with trace(include=["leaf"]):
            for _ in range(200):
                if not os.fork():
                    leaf()
                    os._exit(0)
                os.wait()
            {WIDE}
    """)
    cube = Cube()
    assert Path("profile.cubex").stat().st_size < 3_000_000
    assert cube.groups[-1] == (f"Sum of {202 - len(cube.groups)} processes", len(cube.groups) - 1)
    assert (cube.total("visits", "leaf"), cube.total("visits", "wide7")) == (200, 1)


def test_many_threads_that_do_alike_keep_their_locations():
    run(f"""
        def work():
            {WIDE}
        with trace(include=["leaf"]):
            for _ in range(200): in_threads(1, work)
    """)
    assert Cube().own("visits", "wide7") == [1] * 200


def test_odd_names_stay_text():
    run(exported.ODD_NAMES)
    assert {path[0] for path in Cube().nodes if path} == exported.ESCAPED_NAMES
    run(exported.ODD_BYTES)
    assert Cube().regions["__main__:odd"].mod == exported.ESCAPED_FILE


def test_an_empty_profile_can_be_read():
    run(exported.EMPTY)
    cube = Cube()
    assert (list(cube.nodes), cube.own("visits")) == ([()], [0])


def test_a_killed_process_keeps_its_calls():
    run(exported.KILLED, -signal.SIGKILL)
    assert Cube(is_whole=False).total("visits", "fib") == FIB_CALLS[10]
