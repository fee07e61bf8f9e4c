"""Reading the stacks of real programs. Each page fault is sampled, so the counts are exact."""

import json
import pickle

import pytest
from helpers import PATIENCE, PERFLOOM, output_of, perfloom, python, unwrapped, wait_for
from mpi_helpers import mpiexec
from region_helpers import build
from stack_helpers import EACH_FAULT, SOURCE, build_callers, line_of
from streams import parts

from profiler import ArgumentError, StackSampling, load, profiler

FAULTS = StackSampling("page-faults", period=1, stack_size=2048)
REGIONS = """
#include <perfloom.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#define TOUCHER(name, pages) __attribute__((noipa)) void *name(void *unused) { \\
    long page = getpagesize(); \\
    volatile char *at = mmap(0, pages * page, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); \\
    madvise((char *)at, pages * page, MADV_NOHUGEPAGE); \\
    for (long i = 0; i < pages; i++) at[i * page] = 1; \\
    return unused; }
TOUCHER(before, 10) TOUCHER(own, 20) TOUCHER(other, 30) TOUCHER(after, 40)

int main(void) {
    pthread_t thread;
    before(0);
    perfloom_region_begin("solve");
    own(0);
    pthread_create(&thread, 0, other, 0);
    pthread_join(thread, 0);
    perfloom_region_end("solve");
    after(0);
}
"""


@pytest.fixture(scope="module")
def callers(tmp_path_factory):
    path = build_callers(tmp_path_factory.mktemp("hotspots") / "callers")
    return lambda *words: [path, *map(str, words)]


def pokes(stacks):
    return stacks["poke"].own_samples if "poke" in stacks else 0


def test_a_run_has_its_stacks_and_saves_them(callers, tmp_path):
    data = profiler(callers("faults", 400, "split"), ["page-faults"]).run(stacks=FAULTS)
    stacks = data.stacks
    assert (next(iter(stacks)), stacks["poke"].inlined, pokes(stacks)) == ("poke", True, 400)
    assert [stacks[name].total_samples // 10 for name in stacks["work"].callers] == [30, 10]
    for inlined, name in (True, "poke"), (False, "touch"):
        assert list(stacks.select(inlined=inlined)[name].lines) == [(str(SOURCE), line_of(name))]
    samples = list(stacks.each_sample())
    assert 0 < samples[0].time < samples[-1].time <= data.seconds
    assert {sample.pid for sample in samples} == {data.pid}
    saved = load(data.save(tmp_path / "saved"))
    assert saved.complete
    for copy in saved, pickle.loads(pickle.dumps(data)):
        assert list(copy.stacks.each_sample()) == samples
    assert "three_quarters < split < main" in output_of([*PERFLOOM, "report", saved.path])
    with pytest.raises(ArgumentError, match="Only a recording"):
        stacks.select(region="solve")
    assert profiler(["true"], ["page-faults"]).run().stacks is None


def test_threads_and_children(callers):
    command = callers("faults", 200, "fork", "thread", "one", "thread", "two")
    data = profiler(command, ["page-faults"]).run(stacks=FAULTS)
    stacks = data.stacks
    assert [pokes(stacks.select(thread=name)) for name in ("one", "two")] == [200, 200]
    assert sorted(map(pokes, stacks.per_thread.values())) == [0, 200, 200, 200]
    assert (pokes(stacks), pokes(stacks.select(process=data.pid))) == (600, 400)


def test_spans_of_time_are_on_the_clock_of_the_rows(workload):
    command = workload("pages", 300, "spin", 100, "pages", 500)
    data = profiler(command, ["page-faults"]).run(0.005, stacks=FAULTS)
    quiet = [i for i in range(1, len(data) - 1) if data[i - 1] == data[i + 1] and data[i][0] > 300]
    row = next(i for i in quiet if data[-1][0] - data[i][0] >= 500)
    assert data.stacks.select(begin=data.times[row]).weight == data[-1][0] - data[row][0]


def test_the_stacks_so_far_outlast_ctrl_c(callers, tmp_path):
    code = """
        import os, signal, sys, threading, time
        from profiler import StackSampling, profiler

        def interrupt():
            while not os.path.exists("done"):
                time.sleep(0.005)
            os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=interrupt).start()
        try:
            sampling = StackSampling("page-faults", period=1, stack_size=2048)
            profiler(sys.argv[1:], ["page-faults"]).run(stacks=sampling)
        except KeyboardInterrupt as interruption:
            print(interruption.data.stacks["poke"].own_samples)
    """
    command = callers("faults", 400, "split", "await", "/", "touch", "done", "await", "never")
    assert json.loads(output_of(python(code, *command), cwd=tmp_path)) == 400


def test_regions_in_both_scopes(tmp_path):
    (tmp_path / "app.c").write_text(REGIONS)
    app = build("cc", tmp_path / "app.c", tmp_path / "app", "-O1", "-pthread")
    for scope, expected in ("process", {"own": 20, "other": 30}), ("thread", {"own": 20}):
        path = tmp_path / f"{scope}.loom"
        output_of([*PERFLOOM, "record", *EACH_FAULT, "--region-scope", scope, "-o", path, app])
        stacks = load(path).stacks.select(region="solve")
        names = stacks.keys() & {"before", "own", "other", "after"}
        assert {name: stacks[name].own_samples for name in names} == expected


def test_ranks_add_up(callers, tmp_path):
    record = [*PERFLOOM, "record", *EACH_FAULT, "-o", tmp_path / "run.loom", "--"]
    second = [":", "-n", "1", *record, *callers("faults", 300, "split")]
    result = mpiexec(1, [*record, *callers("faults", 100, "split"), *second])
    assert result.returncode == 0, result.stderr
    stacks = load(tmp_path / "run.loom").stacks
    assert (pokes(stacks), *map(pokes, stacks.per_rank.values())) == (400, 100, 300)


def test_after_rotation_the_samples_that_are_left_have_their_names(callers, spawn, tmp_path):
    path, names = tmp_path / "run.loom", tmp_path / "run.loom" / "stacks.stream"
    command = callers("faults", 100, "split", "await", tmp_path / "go", "thread", "late")
    options = [*EACH_FAULT, "-I", "100us", "--rotate", "4K", "--keep", "8", "-o", path]
    recorder = spawn([*PERFLOOM, "record", *options, *command])
    wait_for(lambda: names.exists() and b"one_quarter" in names.read_bytes(), "the first stacks")
    newest = parts(path)[-1]
    wait_for(lambda: parts(path)[0] > newest, "their samples to be rotated away")
    (tmp_path / "go").touch()
    assert recorder.wait(PATIENCE) == 0
    recording = load(path)
    stacks = recording.stacks
    assert (recording.rotated, stacks.damaged, pokes(stacks.select(thread="late"))) == (
        True,
        0,
        100,
    )
    assert stacks.samples < recording._facts().native["stacks"]["samples"]
    assert "Early stack samples may be gone" in unwrapped(perfloom("report", path).stdout)
