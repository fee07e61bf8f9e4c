"""The SCOREP_* variables: the experiment directory, filter files and metrics."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import PATIENCE
from scorep_helpers import SCOREP, attempt, entries, environment, otf2_print, profiled, run, write

import profiler

pytestmark = pytest.mark.usefixtures("in_tmp_path")

WORK = "def work(): pass\nwork()\nprint('ran')"


def refusal(**variables):
    result = attempt(WORK, **variables)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    return result.stderr


def test_by_default_a_profile_goes_into_a_new_directory():
    run(WORK, SCOREP_EXPERIMENT_DIRECTORY=" ", SCOREP_ENABLE_TRACING=None, SCOREP_TOTAL_MEMORY="1k")
    (folder,) = Path().glob("scorep-*")
    assert re.fullmatch(r"scorep-\d{8}_\d{4}_\d+", folder.name)
    assert sorted(os.listdir(folder)) == ["profile.cubex", "scorep.cfg"]
    assert profiled(path=folder / "profile.cubex")["__main__:work"] == 1
    assert "SCOREP_TOTAL_MEMORY='1k'\n" in (folder / "scorep.cfg").read_text()


@pytest.mark.parametrize(("yes", "no"), [(" Yes\r", "OFF"), ("2", "0"), ('"on"', "False")])
def test_truth_has_many_spellings(yes, no):
    run(WORK, SCOREP_ENABLE_TRACING=yes, SCOREP_ENABLE_PROFILING=no)
    assert sorted(os.listdir("exp")) == ["scorep.cfg", "traces", "traces.def", "traces.otf2"]


def test_a_value_that_is_neither_true_nor_false_is_refused():
    assert "SCOREP_ENABLE_TRACING is 'ture'" in refusal(SCOREP_ENABLE_TRACING="ture")


def test_with_neither_output_there_is_no_directory():
    assert run(WORK, SCOREP_ENABLE_TRACING="no", SCOREP_ENABLE_PROFILING="no") == "ran\n"
    assert os.listdir() == ["app.py"]


def test_a_profile_does_not_grow_with_the_calls():
    script = """
        import os
        def work(): pass
        for _ in range(2_000_000): work()
        print(sum(entry.stat().st_size for entry in os.scandir("exp/run.loom")))
    """
    assert int(run(script, "--keep-files", SCOREP_ENABLE_TRACING=None)) < 1_000_000
    assert profiled()["__main__:work"] == 2_000_000
    assert profiler.load("exp/run.loom").calls["__main__:work"].calls == 2_000_000


def test_an_earlier_experiment_is_renamed_with_all_that_is_in_it():
    run("def first(): pass\nfirst()")
    write("exp/notes", "mine")
    run(WORK, SCOREP_EXPERIMENT_DIRECTORY="exp/")
    (earlier,) = Path().glob("exp-*")
    assert (earlier / "notes").read_text() == "mine"
    assert (entries(earlier)["__main__:first"], entries()["__main__:work"]) == (1, 1)


def test_renaming_a_folder_that_is_no_experiment_is_announced():
    write("exp/notes", "mine")
    result = attempt(WORK)
    (notes,) = Path().glob("exp-*/notes")
    assert result.returncode == 0
    assert notes.parent.name in result.stderr


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"SCOREP_OVERWRITE_EXPERIMENT_DIRECTORY": "false"}, "exp exists"),
        ({"SCOREP_EXPERIMENT_DIRECTORY": "."}, "the run needs"),
        ({"SCOREP_EXPERIMENT_DIRECTORY": "exp/notes"}, "is a file"),
        ({"SCOREP_EXPERIMENT_DIRECTORY": "exp/notes/a/b"}, "Cannot create"),
        ({"SCOREP_FILTERING_FILE": "absent"}, "Cannot read the filter file"),
    ],
)
def test_a_refused_run_leaves_the_users_files_alone(variables, message):
    write("exp/notes", "mine")
    assert message in refusal(**variables)
    assert sorted(map(str, Path().rglob("*"))) == ["app.py", "exp", "exp/notes"]


@pytest.mark.parametrize("variable", ["OMPI_COMM_WORLD_RANK", "UNKNOWN_LAUNCHER"])
def test_runs_that_start_together_keep_their_own_data(spawn, variable):
    script = f"""
        import os, scorep
        with scorep.user.region(os.environ["{variable}"]):
            print(flush=True)
            input()
    """
    write("app.py", script)
    write("exp/scorep.cfg", "earlier")
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [*SCOREP, "--noinstrumenter", "app.py"]
    ranks = [spawn(command, env=environment(**{variable: rank}), **pipes) for rank in "012"]
    assert [rank.stdout.readline() for rank in ranks] == ["\n"] * 3
    errors = "".join(rank.communicate("\n", PATIENCE)[1] for rank in ranks)

    found = {path.parent.name: [*entries(path.parent)] for path in Path().glob("*/traces.otf2")}
    assert sorted(found.values()) == [["user:0"], ["user:1"], ["user:2"]]
    assert "earlier" in [path.read_text() for path in Path().glob("*/scorep.cfg")]
    assert errors.count("Another run is writing") == 2
    assert errors.count("does not say how many ranks") == 2 * (variable != "UNKNOWN_LAUNCHER")


def test_ranks_that_look_at_an_old_directory_do_not_take_each_other_for_its_run(spawn):
    write("exp/scorep.cfg", "earlier")
    script = (
        "from scorep._configuration import is_in_use\n"
        "print(flush=True), input()\n"
        "print(sum(is_in_use('exp') for _ in range(10000)))"
    )
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    ranks = [spawn([sys.executable, "-c", script], **pipes) for _ in range(3)]
    assert [rank.stdout.readline() for rank in ranks] == ["\n"] * 3
    for rank in ranks:
        print(file=rank.stdin, flush=True)
    assert [rank.communicate(timeout=PATIENCE)[0] for rank in ranks] == ["0\n"] * 3


def test_if_the_results_cannot_be_written_the_recording_and_the_status_stay():
    result = attempt("import os\nos.makedirs('exp/profile.cubex/x')\nraise SystemExit(5)")
    assert result.returncode == 5
    assert "perfloom export" in result.stderr
    assert profiler.load("exp/run.loom").calls["os:makedirs"].calls == 2


def test_metrics_are_read_at_each_call_and_an_unusable_one_is_named():
    script = """
        import mmap
        block = mmap.mmap(-1, 1000 * mmap.PAGESIZE)
        block.madvise(mmap.MADV_NOHUGEPAGE)
        def touch():
            for page in range(1000):
                block[page * mmap.PAGESIZE] = 1
        touch()
    """
    metrics = {"SCOREP_METRIC_PERF": " page-faults : no-such-event:", "SCOREP_METRIC_PERF_SEP": ":"}
    result = attempt(script, SCOREP_METRIC_PAPI="task-clock, page-faults,", **metrics)
    assert result.returncode == 0
    assert re.findall(r"The metric (\S+) is left out", result.stderr) == ["no-such-event"]
    assert 1000 <= profiled("page-faults")["__main__:touch"] < 1100
    members = re.findall(r'^METRIC_MEMBER .*?Name: "(.*?)"', otf2_print("-G"), re.MULTILINE)
    assert members == ["task-clock", "page-faults"]


FILTERED = """
import library, scorep
def keep(): library.work()
def drop(): keep()
@scorep.user.region()
def keep_not(): pass
drop()
with scorep.instrumenter.disable():
    keep_not()
    for name in ("a b", "#1", "*", "other"):
        with scorep.user.region(name): pass
"""
FILTER = r"""# The last match wins.
SCOREP_REGION_NAMES_BEGIN
  EXCLUDE *
  INCLUDE MANGLED __main__:keep* library:*  # not user:other
          user:a\ b user:\#[0-9] user:\*
  EXCLUDE *_not
SCOREP_REGION_NAMES_END
SCOREP_FILE_NAMES_BEGIN EXCLUDE */library.py SCOREP_FILE_NAMES_END
"""


@pytest.mark.parametrize(
    "content",
    [
        FILTER.encode(),
        FILTER.replace("\n", " \r\n").encode("utf-8-sig"),
        FILTER.lower().replace("  ", "\t").encode("utf-16"),
        FILTER.replace("* l", "*,l").replace("_not", "_not;").replace("wins", "é").encode("cp1252"),
    ],
    ids=["plain", "windows", "lower-case", "separators"],
)
def test_a_filter_applies_to_functions_regions_and_files(content):
    library = """
        import scorep
        def work():
            with scorep.user.region("#2"): pass
    """
    write("library.py", library)
    Path("filter").write_bytes(content)
    run(FILTERED, SCOREP_FILTERING_FILE="filter")
    assert [*entries()] == ["__main__:keep", "user:a b", "user:#1", "user:*"]
    assert Path("exp/scorep.filter").read_bytes() == content


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nEXCLUDE *", "line 2: 'EXCLUDE' is outside a block"),
        ("SCOREP_FILE_NAMES_BEGIN\r\n\r\nEXLUDE *", "line 3: 'EXLUDE' belongs to no rule"),
        ("SCOREP_FILE_NAMES_BEGIN\nSCOREP_REGION_NAMES_END", "line 2: SCOREP_REGION_NAMES_END"),
        ("SCOREP_REGION_NAME_BEGIN", "line 1: SCOREP_REGION_NAME_BEGIN can't come here"),
    ],
)
def test_a_bad_filter_is_refused_with_its_line(text, message):
    write("filter", text)
    assert message in refusal(SCOREP_FILTERING_FILE="filter")
    assert not os.path.exists("exp")


def test_a_filter_with_accents_works_in_an_ascii_locale():
    Path("filter").write_bytes("SCOREP_REGION_NAMES_BEGIN EXCLUDE *:<* *:größe".encode())
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    run(f"def größe(): pass\ngröße()\n{WORK}", SCOREP_FILTERING_FILE="filter", **ascii_only)
    assert entries() == {"__main__:work": 1}


def test_a_child_gets_a_filter_of_many_thousand_patterns():
    patterns = "\n".join(f"some.module.Class:method_{number}" for number in range(20_000))
    write("filter", f"SCOREP_REGION_NAMES_BEGIN EXCLUDE * INCLUDE {patterns} __main__:work")
    script = f"import subprocess, sys\nsubprocess.run([sys.executable, '-c', {WORK!r}])"
    run(script, SCOREP_FILTERING_FILE="filter")
    assert entries() == {"__main__:work": 1}


def test_a_misspelt_keyword_gives_a_warning():
    lines = "INCLUDE *", "INCLUDES a", "exlude b", "EXCLDUE", "included", "include_all c", "solve d"
    write("filter", "\n".join(["SCOREP_REGION_NAMES_BEGIN", *lines]))
    result = attempt(WORK, SCOREP_FILTERING_FILE="filter")
    assert result.returncode == 0
    assert re.findall(r"line (\d): '(\w+)'.* write (\w+)", result.stderr) == [
        ("3", "INCLUDES", "INCLUDE"),
        ("4", "exlude", "EXCLUDE"),
        ("5", "EXCLDUE", "EXCLUDE"),
    ]
