"""pyperfdump in one process: its calls, its settings and its counts."""

import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest
from dumps import datasets_of, environment, faults_in_csv, faults_in_hdf5, rows_of, script
from helpers import execute, needs_no_pmu, needs_pmu, output_of, python

import pyperfdump
from profiler import ProfilerError


@pytest.fixture
def run(tmp_path):
    """Runs a script that must succeed, by default for CSV."""

    def start(code, **settings):
        env = environment(**{"output_format": "csv", **settings})
        result = execute(python(script(code)), cwd=tmp_path, env=env)
        assert result.returncode == 0, result.stderr
        return result

    return start


@pytest.fixture
def file(tmp_path):
    return tmp_path / "perf_dump.csv"


def refusal(run, before="", **settings):
    result = run(f"{before}\ntry: init()\nexcept error as e: say(e)\nfinalize()", **settings)
    assert result.stderr.endswith("State: not initialized.\n")
    return result.stdout, result.stderr


def test_a_region_adds_up_its_profiles_and_nothing_else(run, file):
    result = run(
        """
        init()
        start_region("solve")
        profile(100)
        touch(1000); time.sleep(0.5)
        start_profile(); touch(200); time.sleep(0.05); end_profile()
        assert not os.listdir()
        end_region()
        assert os.listdir()
        start_region("idle"); touch(100); end_region()
        finalize()
        assert "mpi4py" not in sys.modules and "numpy" not in sys.modules
        """,
        events="page-faults,task-clock",
    )
    assert result.stderr == ""
    rows = rows_of(file)
    assert [row[1] for row in rows] == ["page-faults", "task-clock", "Runtime"] * 2
    assert faults_in_csv(file) == [("solve", 300), ("idle", 0)]
    assert 0 < int(rows[1][2]) < 0.05e9 <= float(rows[2][2]) * 1e9 < 0.5e9
    assert float(rows[5][2]) == 0


def test_the_adapter_adds_no_page_faults(run, file):
    run("""
        init()
        for _ in range(20):
            start_region()
            for _ in range(500): start_profile(); end_profile()
            end_region()
        """)
    assert [count for _, count in faults_in_csv(file)] == [0] * 20


def test_unnamed_regions_are_numbered_among_all_and_init_works_again(run, file):
    run("""
        init(); dump(None, 100); dump("named", 200); start_region(); end_region("x"); finalize()
        fds = os.listdir("/proc/self/fd")
        init(); dump(None, 300); finalize()
        assert os.listdir("/proc/self/fd") == fds
        """)
    expected = [("region_1", 100), ("named", 200), ("region_3", 0), ("region_4", 300)]
    assert faults_in_csv(file) == expected


def test_only_the_profiles_thread_counts_whichever_thread_ends_it(run, file):
    result = run("""
        import threading
        from concurrent.futures import ThreadPoolExecutor
        pool = ThreadPoolExecutor(1)
        def elsewhere(*call): pool.submit(*call).result()
        init()
        elsewhere(dump, "worker", 100)
        start_region("main"); start_profile(); elsewhere(touch, 1000); touch(200); end_profile()
        end_region()
        start_region("handed over")
        profile(100)
        elsewhere(start_profile); elsewhere(touch, 300); touch(1000); end_profile()
        elsewhere(profile, 100)
        end_region()
        start_region("ended")
        thread = threading.Thread(target=lambda: (touch(1), start_profile(), touch(600)))
        thread.start(); thread.join(); end_profile(); end_region()
        """)
    assert result.stderr == ""
    expected = [("worker", 100), ("main", 200), ("handed over", 500), ("ended", 600)]
    assert faults_in_csv(file) == expected


def test_calls_out_of_order_warn_and_do_nothing(run, file):
    result = run("""
        start_region("early"); start_profile(); end_profile(); end_region(); finalize()
        init(); init(); start_profile(); end_profile(); end_region()
        start_region(); start_region("second"); end_profile()
        start_profile(); touch(100); start_profile(); touch(100); end_profile()
        end_region(); finalize()
        """)
    warned = re.findall(r"(\w+)\(\) is ignored.* State: (.*)\.", result.stderr)
    early = ("start_region", "start_profile", "end_profile", "end_region", "finalize")
    assert warned == [
        *((call, "not initialized") for call in early),
        *((call, "initialized, in no region") for call in ("init", *early[1:4])),
        ("start_region", "in the region 'region_1', not profiling"),
        ("end_profile", "in the region 'region_1', not profiling"),
        ("start_profile", "in the region 'region_1', profiling"),
    ]
    assert faults_in_csv(file) == [("region_1", 200)]


@pytest.mark.parametrize("end", ["end_region()", "finalize()", "sys.exit()"])
def test_what_is_open_is_closed_and_written(run, file, end):
    result = run(f"init(); start_region('a'); start_profile(); touch(100); {end}")
    assert re.fullmatch(r".* closes what is open.* 'a', profiling\.\n", result.stderr)
    assert faults_in_csv(file) == [("a", 100)]


def test_the_exit_writes_hdf5_too_and_a_forks_exit_does_not(run, tmp_path):
    code = """
        init(); start_region("a"); profile(100)
        if os.fork(): os.wait()
        """
    run(code, output_format="hdf5")
    assert faults_in_hdf5(tmp_path / "perf_dump.h5") == {"a": [[100, 0]]}


@pytest.mark.parametrize("format", ["csv", "hdf5"])
def test_what_was_not_counted_is_not_0(run, tmp_path, file, format):
    code = """
        import resource, threading
        init()
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        def starved():
            resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
            profile(100)
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        for _ in range(2):
            start_region("a")
            thread = threading.Thread(target=starved); thread.start(); thread.join()
            end_region()
        dump("a", 200)
        """
    (warning,) = run(code, output_format=format).stderr.splitlines()
    assert re.search(r"'a': page-faults was not counted.*(ulimit|descriptor)", warning)
    if format == "csv":
        assert [row[2] for row in rows_of(file)[:4:2]] == ["", ""]
    else:
        assert faults_in_hdf5(tmp_path / "perf_dump.h5") == {"a": [[-1, -1, 200, 0]]}
        assert min(datasets_of(tmp_path / "perf_dump.h5")["a/Runtime"][0][:3]) > 0


def test_a_profile_that_began_before_a_fork_is_missing_in_the_child(run, file):
    result = run("""
        init(); start_region("a"); start_profile()
        if os.fork() == 0: end_profile(); end_region()
        else: os.wait()
        os._exit(0)
        """)
    assert "before a fork" in result.stderr
    assert rows_of(file) == [["a", "page-faults", ""], ["a", "Runtime", ""]]


def test_estimates_are_announced_once(run):
    """Software events never take turns, so the status is made up."""
    result = run("""
        import profiler
        profiler.Region.status = property(lambda self: {"page-faults": "estimated"})
        init(); dump("a", 100); dump("b", 100)
        """)
    (warning,) = result.stderr.splitlines()
    assert "page-faults are estimates" in warning


@pytest.mark.parametrize(
    ("events", "delimiter"),
    [
        (" perf::PAGE-FAULTS , task-clock,,task-clock, ", None),
        ("perf::PAGE-FAULTS,task-clock", ""),
        ("perf::PAGE-FAULTS| task-clock|", "|"),
        ("perf::PAGE-FAULTS   task-clock", " "),
    ],
)
def test_lists_as_people_type_them(run, file, events, delimiter):
    assert run("init(); dump('a', 100)", events=events, delimiter=delimiter, codes=1).stderr == ""
    assert [row[1] for row in rows_of(file)] == ["perf::PAGE-FAULTS", "task-clock", "Runtime"]


def test_an_event_with_commas_and_slashes(run, tmp_path, file):
    name = "software/config=2,config1=0/"
    for format in ("csv", "hdf5"):
        run("init(); dump('a', 100)", events=f"{name},task-clock", output_format=format)
    assert [row[1] for row in rows_of(file)] == [name, "task-clock", "Runtime"]
    assert faults_in_hdf5(tmp_path / "perf_dump.h5", name.replace("/", "%2F")) == {"a": [[100, 0]]}


@needs_no_pmu
def test_each_unusable_event_gets_its_reason_and_is_left_out(run, file):
    result = run("init(); dump('a', 100)", events="PAPI_TOT_INS,page-faults,page-fualts")
    first, second = result.stderr.splitlines()
    assert re.search("PAPI_TOT_INS: .*no hardware PMU", first)
    assert re.search("page-fualts: Unknown event.*page-faults", second)
    assert [row[1] for row in rows_of(file)] == ["page-faults", "Runtime"]


CODES = "0x80000032, -2147483589,+2147483698, 0X8000003B,12,cycles,0x180000032,"


@needs_no_pmu
def test_codes_stand_for_their_presets(run):
    message, warnings = refusal(run, events=" ", codes=CODES)
    assert "None of the events" in message
    named = re.findall(r"Cannot count (\S+): (it is not|this machine)", warnings)
    assert named == [
        *((code, "it is not") for code in ("12", "cycles", "0x180000032")),
        *((name, "this machine") for name in ("PAPI_TOT_INS", "PAPI_TOT_CYC")),
    ]


@needs_pmu
def test_codes_are_written_as_their_presets(run, file):
    run("init(); dump('a', 100)", events=None, codes=CODES)
    assert [row[1] for row in rows_of(file)] == ["PAPI_TOT_INS", "PAPI_TOT_CYC", "Runtime"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"events": None}, "Neither PDUMP_EVENTS nor PDUMP_CODES"),
        ({"events": ","}, "None of the events"),
        ({"events": "nonsense"}, "None of the events"),
        ({"output_format": "json"}, "csv or hdf5"),
        ({"dump_dir": "absent"}, "absent/perf_dump.csv: No such file"),
        ({"dump_dir": "/proc"}, "Cannot write /proc/perf_dump.csv"),
        ({"filename": "x" * 300}, "name too long"),
        ({"before": "os.mkdir('perf_dump.csv')"}, "no plain file"),
        ({"before": "sys.modules['h5py'] = None", "output_format": "hdf5"}, "perfloom[hdf5]"),
    ],
)
def test_init_refuses(run, settings, words):
    assert words in refusal(run, **settings)[0]


@pytest.mark.parametrize(
    ("before", "settings", "name"),
    [
        ("", {"output_format": None}, "perf_dump.h5"),
        ("sys.modules['h5py'] = None", {"output_format": None}, "perf_dump.csv"),
        ("", {"output_format": " HdF5 ", "filename": "run"}, "run.h5"),
        ("", {"output_format": "CSV", "dump_dir": "sub/", "filename": ""}, "sub/perf_dump.csv"),
        ("os.environ['HOME'] = os.getcwd()", {"dump_dir": "~/sub"}, "sub/perf_dump.csv"),
    ],
)
def test_the_files_name_is_settled_at_init(run, tmp_path, before, settings, name):
    (tmp_path / "sub").mkdir()
    (tmp_path / "away").mkdir()
    run(f"{before}\ninit(); os.chdir('away'); dump('a', 100)", **settings)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / name]


def test_types():
    assert issubclass(pyperfdump.error, ProfilerError)
    for name in (1, b"a", ["a"]):
        with pytest.raises(TypeError, match="must be a string"):
            pyperfdump.start_region(name)


def test_an_installed_original_wins_and_shares_no_file(tmp_path):
    ours = Path(sysconfig.get_path("platlib"))
    assert not list(ours.glob("pyperfdump*"))
    output_of([sys.executable, "-m", "venv", "--without-pip", tmp_path])
    (packages,) = tmp_path.glob("lib/python*/site-packages")
    shutil.copy(ours / "perfloom-compat.pth", packages)
    os.symlink(ours / "perfloom-compat", packages / "perfloom-compat")
    find = "import importlib.util; print(importlib.util.find_spec('pyperfdump').origin)"
    command = [tmp_path / "bin/python", "-I", "-c", find]
    assert output_of(command).endswith("/pyperfdump/__init__.py\n")
    (packages / "pyperfdump.py").touch()
    assert output_of(command) == f"{packages}/pyperfdump.py\n"


@pytest.mark.parametrize(
    ("settings", "delimiter"),
    [
        ({"events": "page-faults:task-clock"}, ":"),
        ({"events": "page-faults task-clock"}, " "),
        ({"events": "page-faults,task-clock", "delimiter": ";"}, ","),
        ({"events": None, "codes": "0x80000032:0x8000003b"}, ":"),
        ({"events": "page-faults:misspelt"}, None),
    ],
)
def test_a_list_with_another_delimiter_names_the_variable(settings, delimiter):
    result = execute(python("import pyperfdump; pyperfdump.init()"), env=environment(**settings))
    assert result.returncode == 1
    assert re.findall("PDUMP_DELIMITER='(.)'", result.stderr) == [delimiter] * bool(delimiter)
