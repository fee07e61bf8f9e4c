"""Memory follows what was recorded and is shown, and not what a header claims."""

import json
import sys
from pathlib import Path

import h5py
import pytest
from builder.ranks import COLLECTIVE, SEND, Rank, message
from exported import Otf2, needs_otf2
from exported_mpi import group_names
from helpers import PERFLOOM, output_of, perfloom, python, unwrapped

from profiler import ProfilerWarning, compare, load

pytestmark = pytest.mark.usefixtures("in_tmp_path")
CLAIMED, MB = 1 << 24, 1 << 20


def peak_of(command):
    """In bytes. A fork of this process would start with all its pages."""
    code = """
        import resource, subprocess, sys
        with open("out", "w") as out:
            subprocess.run(sys.argv[1:], stdout=out, check=True)
        print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
    """
    return int(output_of(python(code, *command)))


@pytest.fixture
def crowd():
    for number in 0, CLAIMED - 2:
        rank = Rank(number, CLAIMED)
        rank.call("MPI_Send", 1, 2, message(SEND, CLAIMED - 1, 1000))
        rank.call("MPI_Allreduce", 2, 3, message(COLLECTIVE, -1, 8, received=8))
        rank.write("run.loom")


@pytest.mark.parametrize(
    "line",
    [
        "report",
        "report -n 0",
        "report --rank 0",
        "report --html a.html",
        "compare run.loom run.loom --json",
        *(f"export -o a.{name}" for name in ("csv", "json", "hdf5", "cubex", "pftrace", "prof")),
        pytest.param("export -o a.otf2", marks=needs_otf2),
        pytest.param("export -o a.otf2 --rank 0", marks=needs_otf2),
    ],
)
def test_ranks_that_are_only_claimed_cost_nothing(crowd, line):
    assert peak_of([*PERFLOOM, *line.split()]) < 120 * MB
    assert sum(path.stat().st_size for path in Path().rglob("*")) < 10 * MB


def test_a_crowd_of_absent_ranks_is_still_named(crowd):
    with pytest.warns(ProfilerWarning, match="Absent: ranks 1-16777213, 16777215"):
        absent = load("run.loom").absent_ranks
    assert (len(absent), absent[:2], absent[-2:]) == (
        CLAIMED - 2,
        [1, 2],
        [CLAIMED - 3, CLAIMED - 1],
    )
    assert (CLAIMED - 1 in absent, CLAIMED - 2 in absent, absent == [1]) == (True, False, False)
    code = "import profiler; run = profiler.load('run.loom'); print(run, run.absent_ranks)"
    assert peak_of(python(code)) < 120 * MB
    assert "16,777,216 ranks" in unwrapped(Path("out").read_text())
    ranges = [[1, CLAIMED - 3], [CLAIMED - 1, CLAIMED - 1]]
    whole = json.loads(output_of([*PERFLOOM, "export", "-f", "json"]))
    assert (whole["absent_ranges"], whole["absent_ranks"]) == (ranges, [*range(1, 65537)])
    output_of([*PERFLOOM, "export", "-o", "a.h5"])
    with h5py.File("a.h5") as file:
        assert file["absent_ranges"][:].tolist() == ranges


@needs_otf2
def test_in_otf2_the_ranks_among_a_crowd_keep_their_names(crowd):
    assert "without their messages" in unwrapped(perfloom("export", "-o", "a.otf2").stderr)
    assert group_names(Otf2("a.otf2")) == ["MPI Rank 0", f"MPI Rank {CLAIMED - 2}"]


def test_a_comparison_holds_the_calls_of_one_run_at_a_time():
    count = 6000
    Path("app.py").write_text("".join(f"def f{i}(): pass\nf{i}()\n" for i in range(count)))
    record = [*PERFLOOM, "record", "-e", "page-faults", "--include", "__main__"]
    output_of([*record, "-r", "4", sys.executable, "app.py"])
    output_of([*record, "-o", "none", "true"])
    least = peak_of([*PERFLOOM, "compare", "none", "none"])
    one = peak_of([*PERFLOOM, "report", "--run", "1"]) - peak_of([*PERFLOOM, "report", "none"])
    for line in "compare run run", "compare run run --json", "report":
        assert peak_of([*PERFLOOM, *line.split()]) - least < 4 * one, line
    assert len(compare("run", "none").a.runs[0].calls) == count + 1
