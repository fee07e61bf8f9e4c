"""Exports of stacks that were really sampled."""

import re
import sys
from collections import Counter
from pathlib import Path

import pytest
from export_readers import Trace
from exported import needs_otf2
from exported_stacks import Contexts, Pprof, by_path, folded, needs_go, perfetto_samples
from helpers import execute, output_of, perfloom
from interposer_helpers import fixture_program, recorder
from mpi_helpers import OPTIONS, mpi_tool
from stack_helpers import EACH_FAULT, SOURCE, build_callers, line_of

pytestmark = [pytest.mark.usefixtures("in_tmp_path"), needs_go, needs_otf2]

SOME_FAULTS = ["-g", "--stack-event", "page-faults", "--stack-period", "20", "--stack-size", "2K"]


def record(*words):
    result = perfloom("record", "-e", "task-clock", *words)
    assert result.returncode == 0, result.stderr


def test_all_four_have_each_fault_under_its_caller():
    program = build_callers("./callers", "-Wl,--build-id")
    record("-g", *EACH_FAULT, "--", program, "faults", "200", "split", "thread", "side", "fork")
    profile, lines = Pprof(), Counter()
    for path, weight in folded().items():
        lines[re.sub(r"_\[[ik]\]", "", path.partition(";")[2])] += weight
    assert lines == profile.weights()
    assert lines == by_path(perfetto_samples(Trace()))
    assert lines == by_path(Contexts().samples())
    under = Counter()
    for path, weight in lines.items():
        if found := re.search(r"(\w+);work;touch;poke", path):
            under[found[1]] += weight
    assert under == {"three_quarters": 150, "one_quarter": 50, "in_thread": 200, "in_child": 200}

    build_id = re.search(r"Build ID: (\w+)", output_of(["readelf", "-n", program]))[1]
    assert profile.mappings["1"].endswith(f"/callers {build_id} [FN][FL][LN][IN]")
    inlined = [("poke", str(SOURCE), line_of("poke")), ("touch", str(SOURCE), line_of("touch"))]
    assert inlined in [[line[:3] for line in own] for _, own in profile.locations.values()]


def test_samples_fall_into_the_calls_that_were_traced():
    Path("app.py").write_text("def fill(): return bytes([1]) * (1 << 20)\nfill()\n")
    record(*SOME_FAULTS, "--calls", "--include", "fill", "--", sys.executable, "app.py")
    inside = [s.time for s in Contexts().samples() if s.path.startswith("__main__:fill;")]
    trace = Trace()
    (call,) = trace.slices
    times = [sample.time for sample in perfetto_samples(trace)]
    assert inside == [time for time in times if call["begin"] <= time < call["end"]]
    assert 0 < len(inside) < len(times)


def test_with_the_launcher_as_the_target_its_children_have_the_ranks(monkeypatch):
    monkeypatch.setenv("MPICC", mpi_tool("mpicc", "mpich"))
    launcher = [mpi_tool("mpiexec", "mpich"), *OPTIONS["mpich"], "-n", "3"]
    result = execute([*recorder(*SOME_FAULTS), *launcher, fixture_program("mpi_exported", "mpich")])
    assert result.returncode == 0, result.stderr
    roots = Counter()
    for path, weight in folded(per_rank=True).items():
        roots[path.partition(";")[0]] += weight
    ranks = {f"MPI Rank {rank}": roots.pop(f"rank-{rank}") for rank in range(3)}
    assert roots
    for samples in (perfetto_samples(Trace()), Contexts().samples()):
        assert {n: sum(s.weight for s in samples if s.process == n) for n in ranks} == ranks
        assert sum(sample.weight for sample in samples) == sum([*ranks.values(), *roots.values()])
