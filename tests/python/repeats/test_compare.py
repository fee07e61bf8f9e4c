"""`perfloom compare` on real recordings."""

import gc
import json
import sys
from pathlib import Path

import pytest
from builder.ranks import write_ring
from helpers import FAULT_NOISE, perfloom, python, unwrapped
from mpi_helpers import OPTIONS, mpi_tool
from repeat_helpers import in_turn
from stack_helpers import each_fault

from profiler import Change, ProfilerWarning, compare, profiler
from profiler._cli.main import main
from profiler._repeats.rank_counts import ranks_in
from profiler._stacks.profile import Profile

pytestmark = pytest.mark.usefixtures("in_tmp_path")
FAULTS = "page-faults"


def record(path, *words):
    assert main(["record", "-o", str(path), "-e", FAULTS, *words]) == 0
    return str(path)


def rows(comparison):
    return {(c.kind, c.name, c.figure): c for c in comparison.changes}


@pytest.fixture
def command(capfd):
    """Returns the status, the output and the errors."""

    def run(*words):
        capfd.readouterr()
        try:
            status = main(["compare", *words])
        except SystemExit as end:
            status = end.code
        return status, *map(unwrapped, capfd.readouterr())

    return run


@pytest.fixture(scope="module")
def nests(marked, tmp_path_factory):
    """In "more", the regions outer and inner have a tenth more page faults."""
    folder, pages = tmp_path_factory.mktemp("nests"), {"base": 1000, "again": 1000, "more": 1100}
    return {n: record(folder / n, "-r", "5", "--", *marked("nest", p)) for n, p in pages.items()}


def test_a_known_change_is_found_in_the_run_and_in_its_regions(nests):
    found = rows(compare(nests["base"], nests["more"]))
    whole, inner = found["event", FAULTS, "count"], found["region", "inner", FAULTS]
    assert whole.difference == pytest.approx(300, abs=FAULT_NOISE)
    assert whole.interval[0] <= whole.difference <= whole.interval[1]
    assert inner.relative == pytest.approx(0.1, abs=0.002)
    assert (whole.verdict, inner.verdict) == ("higher", "higher")
    assert found["region", "inner", "calls"].verdict == "same"
    assert rows(compare(nests["more"], nests["base"]))["region", "inner", FAULTS].verdict == "lower"


@pytest.mark.parametrize(
    ("other", "limit", "status"),
    [
        ("more", "5%", 1),
        ("more", "5", 1),
        ("more", " 5 %", 1),
        ("more", "12", 0),
        ("again", "5", 0),
    ],
)
def test_the_gate_fails_above_its_limit(command, nests, other, limit, status):
    gates = "--gate", FAULTS, "--gate", f"region:*:{FAULTS}"
    result = command(nests["base"], nests[other], "--fail-above", limit, *gates)
    assert result[0] == status
    assert "The gate has 3 rows" in result[1]
    assert ("Failed. Higher by more than 5%: page-faults +" in result[1]) == bool(status)


def test_a_decrease_passes(command, nests):
    assert command(nests["more"], nests["base"], "--fail-above", "5", "--gate", FAULTS)[0] == 0


def test_json_says_which_rows_gate_by_default(command, nests):
    status, text, _ = command(nests["base"], nests["more"], "--json", "--fail-above", "5")
    document = json.loads(text)
    assert status == document["gate"]["status"] == 1
    gated = {(row["name"], row["figure"]): row for row in document["changes"] if row["gated"]}
    regions = {(name, figure) for name in ("outer", "inner") for figure in ("seconds", FAULTS)}
    assert gated.keys() == {("elapsed", "seconds"), (FAULTS, "count"), *regions}
    assert gated["inner", FAULTS]["failed"]
    assert document["warnings"][0].startswith("The commands differ")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--fail-above 5 --gate innr", "matches nothing that both sides have"),
        ("--gate inner", "Add --fail-above"),
        ("--fail-above much", "Write it like 5%"),
        ("--fail-above 0.05", "Write 0.05% or 5%"),
        ("--floor .5", "Write 0.5% or 50%"),
        ("--floor 500", "Give 0 to 100%"),
    ],
)
def test_mistakes_are_no_pass(command, nests, words, said):
    status, _, errors = command(nests["base"], nests["again"], *words.split())
    assert status == 125
    assert said in errors


def test_a_program_that_gives_up_early_is_no_pass(command, workload):
    profiler(workload("pages", 1000), [FAULTS]).repeat(2).save("good")
    flaky = in_turn(workload("pages", 1), workload("exit", 3), workload("pages", 1))
    with pytest.warns(ProfilerWarning):
        profiler(flaky, [FAULTS]).repeat(3).save("flaky")
    status, text, errors = command("good", "flaky", "--fail-above", "5", "--gate", FAULTS)
    assert status == 125
    assert "B: Left out of the figures: run 2 (exit status 3)" in text
    assert "ended in different ways" in errors
    assert "Passed" not in text


def test_a_program_that_always_fails_is_no_pass(command, workload):
    for name in "ab":
        perfloom("record", "-r2", "-e", FAULTS, "-o", name, *workload("exit", 3))
    status, _, errors = command("a", "b", "--fail-above", "50", "--gate", FAULTS)
    assert status == 125
    assert "No run succeeded (exit status 3)" in errors


def test_runs_that_timed_out_say_nothing_of_the_elapsed_time(command):
    for name in "ab":
        options = "-r2", "-e", FAULTS, "--timeout", "300ms", "-o", name
        assert "all timed out" in perfloom("record", *options, "sleep", "60").stderr
    status, text, errors = command("a", "b", "--fail-above", "50")
    assert status == 125
    assert "Every run timed out" in errors
    assert "A: It timed out" in text
    assert command("a", "b", "--fail-above", "50", "--gate", FAULTS)[0] == 0


def test_without_repeats_only_calls_are_known(command, marked):
    record("a", "--", *marked("repeat", 100))
    record("b", "--", *marked("repeat", 120))
    verdicts = {change.figure: change.verdict for change in compare("a", "b").changes}
    assert verdicts == dict.fromkeys(["seconds", "count", FAULTS], "unknown") | {"calls": "higher"}
    assert "Without repeats on both sides" in command("a", "b")[1]
    assert command("a", "b", "--fail-above", "5", "--gate", "step:calls")[0] == 1
    assert command("a", "b", "--fail-above", "20", "--gate", "step:calls")[0] == 0


def test_single_runs_are_gated_as_they_are_with_a_warning(command, nests):
    base, more = (f"{nests[name]}.loom/run-1.loom" for name in ("base", "more"))
    for a, b, limit, expected in (base, more, "5", 1), (base, more, "15", 0), (more, base, "5", 0):
        status, text, errors = command(a, b, "--fail-above", limit, "--gate", FAULTS)
        assert status == expected
        assert "Without repeats, noise can cause an increase" in text + errors


def test_what_one_side_lacks_is_no_zero(command, marked, nests):
    record("steps", "-e", "task-clock", "-I", "1ms", "-r", "2", "--", *marked("repeat", 1))
    comparison = compare(nests["base"], "steps")
    found = rows(comparison)
    assert found["region", "inner", "seconds"].verdict == "only-a"
    assert found["region", "step", "calls"].verdict == "only-b"
    assert found["event", "task-clock", "count"].a.mean is None
    assert any("every 10 ms. B: every 1 ms" in warning for warning in comparison.warnings)
    text = command(nests["base"], "steps", "-n", "1", "--fail-above", "5")[1]
    assert "With so few runs" in text
    assert "and 2 more, 2 on one side; -n 0 shows all" in text
    assert "Not gated, as they are on one side only" in text


def test_sampled_functions_are_compared_by_weight_and_not_by_share(callers):
    def measure(*steps):
        return profiler(callers("faults", 400, *steps), [FAULTS]).repeat(3, stacks=each_fault())

    a, b = measure("split"), measure("split", "qsort")
    found = rows(compare(a, b))
    steady, new = found["sampled", "three_quarters", "total"], found["sampled", "compare", "total"]
    assert (steady.a.mean, steady.b.mean) == pytest.approx((300, 300), abs=2)
    assert steady.verdict in ("same", "noise")
    assert (new.a.mean, new.relative, new.verdict) == (0, None, "higher")
    once = rows(compare(a.runs[0], b.runs[0]))
    assert once["sampled", "three_quarters", "total"].verdict == "noise"
    assert once["sampled", "compare", "total"].verdict == "unknown"
    unsampled = profiler(callers("faults", 400, "split"), [FAULTS]).repeat(2)
    assert rows(compare(unsampled, a))["sampled", "three_quarters", "total"].verdict == "only-b"


def test_the_stacks_of_each_run_are_freed_without_the_collector(callers):
    def profiles():
        return sum(isinstance(one, Profile) for one in gc.get_objects())

    profiler(callers("faults", 400, "split"), [FAULTS]).repeat(2, stacks=each_fault()).save("a")
    gc.disable()
    try:
        before = profiles()
        comparison = compare("a", "a")
        assert profiles() == before
    finally:
        gc.enable()
    assert ("sampled", "three_quarters", "own") in rows(comparison)
    assert "three_quarters" in comparison.a.runs[0].stacks


def test_traced_functions_are_compared_and_names_stay_text(command):
    code = """
        import sys, profiler
        def step(): pass
        with profiler.region("\\x1b[31m[red]"):
            for _ in range(int(sys.argv[1])): step()
    """
    record("a", "--include", "__main__", "--", *python(code, "10"))
    record("b", "--include", "__main__", "--", *python(code, "15"))
    text = command("a", "b")[1]
    assert "calls 10 15 +50.0% higher" in text
    assert "__main__:step own time" in text
    assert "\\x1b[31m[red]" in text
    assert "\x1b" not in text


def test_launches_of_one_size_are_compared_by_their_sums():
    write_ring("a.loom", 2, rounds=3)
    write_ring("b.loom", 2, rounds=5)
    calls = rows(compare("a", "b"))["function", "MPI_Allreduce", "calls"]
    assert (calls.a.mean, calls.b.mean, calls.verdict) == (6, 10, "higher")


def test_more_ranks_are_no_slowdown(command):
    write_ring("two.loom", 2, rounds=3)
    write_ring("four.loom", 4, rounds=3)
    comparison = compare("two", "four")
    calls = rows(comparison)["function", "MPI_Allreduce", "calls"]
    assert (calls.a.mean, calls.b.mean, calls.verdict) == (3, 3, "same")
    assert {change.verdict for change in comparison.changes} == {"same", "unknown"}
    assert "The numbers of ranks differ. A: 2. B: 4." in comparison.warnings
    status, text, _ = command("two", "four", "--fail-above", "1000")
    assert (status, "means per rank" in text, "The gate has 1 row" in text) == (0, True, True)
    for name in FAULTS, "MPI_Allreduce:calls":
        status, _, errors = command("two", "four", "--fail-above", "5", "--gate", name)
        assert (status, "depend on the number of ranks" in errors) == (125, True)


def test_the_ranks_of_a_repeated_launcher_are_counted_too(command, marked):
    for ranks in "13":
        launcher = mpi_tool("mpiexec", "mpich"), *OPTIONS["mpich"], "-n", ranks
        record(ranks, "-r", "2", "--", *launcher, *marked("nest", 1000))
    inner = rows(compare("1", "3"))["region", "inner", FAULTS]
    assert (inner.relative, inner.verdict) == (pytest.approx(0, abs=0.01), "unknown")
    document = json.loads(command("1", "3", "--json", "--fail-above", "5")[1])
    assert document["per_rank"]
    assert [row["name"] for row in document["changes"] if row["gated"]] == ["elapsed"]


@pytest.mark.parametrize(
    ("line", "ranks"),
    [
        ("env A=1 /bin/mpirun --oversubscribe --mca pml ob1 --bind-to none -np 4 a -n 9", 4),
        ("mpiexec -n 1 a : -n 2 b", 3),
        ("mpirun --oversubscribe app -n 1000", None),
        ("app -n 1000", 1),
    ],
)
def test_only_the_launchers_own_option_gives_the_ranks(line, ranks):
    assert ranks_in(profiler(["true", *line.split()], [FAULTS]).run()) == ranks


def record_pages(marked, path, counts):
    """Repeats in whose region "inner" the page faults scatter in a known way."""
    Path("turn").unlink(missing_ok=True)
    turns = in_turn(*(marked("nest", round(count)) for count in counts))
    return record(path, "-r", str(len(counts)), "--", *turns)


@pytest.mark.parametrize(
    ("factor", "status", "said"),
    [(1.45, 1, "Failed"), (1.2, 125, "Can't tell"), (1.05, 0, "Passed")],
)
def test_no_mean_above_the_limit_passes_for_noise(command, marked, factor, status, said):
    counts = [700, 1300, 1000, 800, 1200] * 2
    record_pages(marked, "a", counts)
    record_pages(marked, "b", [count * factor for count in counts])
    options = "a", "b", "--fail-above", "10", "--gate", f"inner:{FAULTS}"
    found, text, errors = command(*options)
    assert (found, [w for w in ("Failed", "Can't tell", "Passed") if w in text]) == (status, [said])
    assert ("Record both with -r 30" in errors) == (status == 125)
    document = json.loads(command(*options, "--json")[1])
    (row,) = (row for row in document["changes"] if row["gated"])
    assert row["verdict"] == "noise"
    assert (row["failed"], row["undecided"]) == (status == 1, status == 125)
    assert document["gate"]["status"] == status


def test_a_high_floor_or_a_small_figure_lets_no_increase_pass(command, marked, nests):
    gate = "--fail-above", "5", "--gate", f"inner:{FAULTS}"
    assert command(nests["base"], nests["more"], "--floor", "50", *gate)[0] == 1
    record_pages(marked, "a", [2] * 3)
    record_pages(marked, "b", [4] * 3)
    assert command("a", "b", *gate)[0] == 1
    assert command("a.loom/run-1.loom", "b.loom/run-1.loom", *gate)[0] == 125


def test_regions_that_were_rotated_away_are_no_pass(command, marked):
    record("a", "--", *marked("repeat", 100_000))
    record("b", "--rotate", "4K", "--keep", "1", "--", *marked("repeat", 100_000))
    status, _, errors = command("a", "b", "--fail-above", "5", "--gate", "step:calls")
    assert (status, "B: Its early parts were rotated away" in errors) == (125, True)


def test_repeats_are_advised_only_for_the_side_that_lacks_them(command):
    record("many", "-r", "10", "true")
    record("one", "true")
    assert "Record B with -r 10" in command("many", "one")[1]
    write_ring("ranks.loom", 2, rounds=1)
    assert "perfloom record -r 10 -- mpiexec" in command("ranks", "ranks")[1]


def test_a_missing_recording_is_named(command, nests):
    status, _, errors = command(nests["base"], "nowhere.loom")
    assert (status, "nowhere.loom" in errors) == (125, True)


def test_namesakes_still_match_after_their_lines_have_moved():
    source = "a = lambda: 1\nb = lambda: 2\na(), b(), b()\n"
    for name, comment in (("a", ""), ("b", "# A new line.\n")):
        Path("app.py").write_text(comment + source)
        record(name, "--calls", "--include", "__main__", "--", sys.executable, "app.py")
    found = {key: c for key, c in rows(compare("a", "b")).items() if "lambda" in key[1]}
    calls = [(c.a.mean, c.b.mean, c.verdict) for key, c in found.items() if key[2] == "calls"]
    assert calls == [(3, 3, "same")]


def test_only_the_rows_that_are_shown_become_objects(command, monkeypatch):
    count = 2000
    source = "".join(f"def f{i}(): pass\nf{i}()\n" for i in range(count))
    for name, more in ("a", ""), ("b", "f1234()\n"):
        Path("app.py").write_text(source + more)
        record(name, "--include", "__main__", "--", sys.executable, "app.py")
    made, make = [], Change.__init__
    monkeypatch.setattr(Change, "__init__", lambda *given: made.append(make(*given)))
    status, text, _ = command(
        "a", "b", "-n", "3", "--fail-above", "5", "--gate", "function:*:calls"
    )
    assert status == 1
    assert "Higher by more than 5%: function:__main__:f1234:calls +100.0%." in text
    assert text.index("__main__:f1234 own time") < text.index("calls 1 2 +100.0% higher")
    assert f"and {count - 2:,} more; -n 0 shows all" in text
    assert len(made) < 10
    assert sum(change.kind == "function" for change in compare("a", "b").changes) == 3 * count + 3


def test_patterns_are_shown_as_they_were_written():
    record("a", "--calls", "true")
    record("b", "--include", "fib,app:solve*", "--exclude", "re", "true")
    (warning,) = (text for text in compare("a", "b").warnings if "probes" in text)
    assert warning.endswith("B: calls, with fib, with app:solve*, without re.")
