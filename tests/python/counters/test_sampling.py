"""Periods, ticks, differences, streams and slow readers."""

import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from itertools import accumulate, islice, pairwise

import numpy
import pytest
from helpers import (
    FAULT_NOISE,
    announced,
    descendant,
    descendants,
    io_of,
    output_of,
    peak_memory,
    process,
    python,
    wait_for,
)

from profiler import profiler

pytestmark = pytest.mark.alone

EVENTS = ["task-clock", "page-faults"]
MIB = 1 << 20


def assert_every_tick_is_accounted_for(rows, summary):
    """The final row is no tick."""
    period = round(summary.sample_period * 1e9)
    assert rows - 1 + summary.missed == round(summary.seconds * 1e9) // period


@pytest.mark.parametrize("period", [0, 1e-5, 1e-4, 0.001, 0.02])
def test_rows_and_missed_add_up_to_the_ticks(workload, period):
    data = profiler(workload("spin", 150), EVENTS).run(sample_period=period)
    assert data.sample_period == (period or 1e-5)
    assert_every_tick_is_accounted_for(len(data), data)
    assert data.times[-1] == pytest.approx(data.seconds, abs=1e-9)
    assert all(earlier < later for earlier, later in pairwise(data.times))


def test_they_add_up_when_the_exit_comes_during_a_tick(workload):
    """With so many groups, the sampler is nearly always in the middle of reading."""
    perf = profiler(workload("spin", 2), ["page-faults"] * 100)
    for _ in range(30):
        data = perf.run(0)
        assert_every_tick_is_accounted_for(len(data), data)


def test_rows_keep_to_absolute_deadlines(workload):
    data = profiler(workload("spin", 200), EVENTS).run(0.001)
    ticks = [round(time * 1e9) // 10**6 for time in data.times[:-1]]
    assert ticks[0] >= 1
    # A row that was read late may share the next one's interval, but none may come early.
    assert all(tick >= row for row, tick in enumerate(ticks, 1))


@pytest.mark.parametrize("period", [None, -1, -0.001, float("-inf")])
def test_no_period_gives_the_final_row_only(workload, period):
    data = profiler(workload("spin", 30), EVENTS).run(sample_period=period)
    assert data == [list(data.totals.values())]
    assert (data.missed, data.sample_period) == (0, None)


@pytest.mark.parametrize("period", [3600, numpy.float32(3600), numpy.int64(3600), Fraction(3600)])
def test_the_exit_is_noticed_before_the_next_tick(workload, period):
    data = profiler(workload("exit", 3), EVENTS).run(period)
    assert (len(data), data.missed, data.returncode, data.sample_period) == (1, 0, 3, 3600)


def test_rows_show_when_the_work_was_done(workload, tmp_path):
    ready, go = tmp_path / "ready", tmp_path / "go"
    command = workload("announce", ready, "await", go, "pages", 5000)
    with profiler(command, ["page-faults"]).stream(0.001) as stream:
        before = list(islice(stream, 20))
        assert (stream.returncode, stream.complete) == (None, False)
        assert announced(ready) == [stream.pid]
        go.touch()
        after = list(stream)
    assert before[-1][0] < 1000
    assert after[-1][0] >= before[-1][0] + 5000
    assert after[-1] == list(stream.totals.values())
    assert (stream.returncode, stream.complete) == (0, True)
    assert_every_tick_is_accounted_for(20 + len(after), stream)
    assert list(stream) == []


@pytest.mark.parametrize("period", [None, 0, 0.001])
@pytest.mark.parametrize("method", ["run", "stream"])
def test_differences_sum_exactly_to_the_totals(workload, method, period):
    perf = profiler(workload("threads", 40, "pages", 200), [EVENTS, ["cpu-clock"]])
    result = getattr(perf, method)(sample_period=period, reset_on_sample=True)
    rows = list(result)
    assert [sum(column) for column in zip(*rows, strict=True)] == list(result.totals.values())
    assert min(map(min, rows)) >= 0
    assert result.totals["page-faults"] >= 8000


@pytest.mark.parametrize("differences", [False, True])
def test_a_slow_reader_loses_rows_but_no_counts(workload, differences):
    # Each row has 96 counts that change by thousands of nanoseconds, so at least as many bytes.
    groups = [["task-clock"] * 96, ["page-faults"]]
    perf = profiler(workload("pages", 5000, "spin", 600_000), groups)
    with perf.stream(0, reset_on_sample=differences) as stream:
        daemon = descendant("perfloomd")
        at_first = peak_memory(daemon)
        # The sampler goes on reading counters, at 8 bytes each, though nobody takes the rows.
        wait_for(lambda: io_of(daemon)["rchar"] > 8 * 16 * MIB, "16 MiB of rows")
        assert peak_memory(daemon) - at_first < 10 * MIB
        rows_read = io_of(daemon)["rchar"] // (8 * 110)
        stream.send_signal(signal.SIGKILL)
        times, faults = zip(*((row.time, row[-1]) for row in stream), strict=True)

    assert len(times) < rows_read / 2
    assert_every_tick_is_accounted_for(len(times), stream)
    faults = list(accumulate(faults)) if differences else list(faults)
    assert faults == sorted(faults)
    reference = profiler(workload("pages", 5000, "spin", 1), ["page-faults"]).run()
    assert faults[-1] == stream.totals["page-faults"]
    assert faults[-1] == pytest.approx(reference[-1][0], abs=FAULT_NOISE)


def test_a_reader_that_sleeps_past_the_end_gets_all(workload):
    with profiler(workload("pages", 3000, "spin", 30, "exit", 7), EVENTS).stream(0.001) as stream:
        wait_for(lambda: process(stream.pid) is None, "the target's end")
        rows = list(stream)
    assert stream.returncode == 7
    assert rows[-1][1] >= 3000
    assert_every_tick_is_accounted_for(len(rows), stream)


def test_a_stream_keeps_no_rows(workload):
    code = """
        import itertools, resource, sys
        from profiler import profiler

        with profiler(sys.argv[1:], [["task-clock"] * 50]).stream(0) as stream:
            for rows in (10_000, 40_000):
                assert sum(1 for _ in itertools.islice(stream, rows)) == rows
                print(open("/proc/self/statm").read().split()[1])
    """
    early, late = map(int, output_of(python(code, *workload("spin", 600_000))).split())
    assert (late - early) * os.sysconf("SC_PAGESIZE") < 40_000 * 50 * 8 / 2


def test_a_profiler_runs_again_from_zero(workload):
    perf = profiler(workload("pages", 2000), ["page-faults"])
    first = perf.run(0.001)
    kept = first.tolist()
    later = [perf.run(), list(perf.stream()), perf.run(0.001)]
    assert [rows[-1][0] for rows in later] == pytest.approx([kept[-1][0]] * 3, abs=FAULT_NOISE)
    assert first == kept
    assert perf.data is later[-1]
    assert descendants(zombies=True) == []


def test_generators_as_arguments_serve_every_run(workload):
    perf = profiler(iter(workload("exit", 5)), (iter([name]) for name in EVENTS))
    assert [(data.returncode, data.columns) for data in (perf.run(), perf.run())] == [
        (5, EVENTS)
    ] * 2


@pytest.mark.parametrize("period", [None, 0.001])
def test_other_threads_run_while_it_waits(workload, tmp_path, period):
    """With this switch interval, only a thread that releases the GIL lets another run."""
    ready, go = tmp_path / "ready", tmp_path / "go"
    helper = threading.Thread(target=lambda: announced(ready) and go.touch())
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        helper.start()
        data = profiler(workload("announce", ready, "await", go), EVENTS).run(period, timeout=30)
    finally:
        sys.setswitchinterval(interval)
        helper.join()
    assert (data.returncode, data.timed_out) == (0, False)


def test_runs_at_once_in_threads_keep_their_counts_apart(workload, tmp_path):
    ready, go = tmp_path / "ready", tmp_path / "go"

    def measure(index):
        steps = ["announce", ready, "await", go, "pages", 1000 * index, "exit", index]
        return profiler(workload(*steps), ["page-faults"]).run(0.001)

    with ThreadPoolExecutor(8) as pool:
        runs = pool.map(measure, range(8))
        announced(ready, 8)
        go.touch()
        runs = list(runs)
    assert [data.returncode for data in runs] == list(range(8))
    extra = [data[-1][0] - runs[0][-1][0] for data in runs]
    assert extra == pytest.approx(range(0, 8000, 1000), abs=FAULT_NOISE)


def test_one_profiler_serves_many_threads(workload):
    perf = profiler(workload("pages", 500), ["page-faults"])
    with ThreadPoolExecutor(6) as pool:
        runs = list(pool.map(perf.run, [0.001] * 120))
    assert len({data.pid for data in runs}) == 120
    faults = [data[-1][0] for data in runs]
    assert 500 <= min(faults) <= max(faults) <= min(faults) + FAULT_NOISE
    assert descendants(zombies=True) == []


def test_a_stream_outlives_the_thread_that_started_it(workload, tmp_path):
    go = tmp_path / "go"
    with ThreadPoolExecutor(1) as pool:
        stream = pool.submit(profiler(workload("await", go), EVENTS).stream, 0.001).result()
    with stream:
        assert len(list(islice(stream, 100))) == 100
        go.touch()
        list(stream)
    assert stream.returncode == 0


def test_a_fork_of_the_caller_can_measure_and_spoils_nothing(workload, tmp_path):
    code = """
        import os, pathlib, sys
        from profiler import profiler

        workload, go = sys.argv[1:]
        with profiler([workload, "await", go, "exit", "4"], ["task-clock"]).stream(0.001) as stream:
            if os.fork() == 0:
                sys.exit(profiler([workload, "exit", "9"], ["task-clock"]).run().returncode)
            print(os.waitstatus_to_exitcode(os.wait()[1]))
            pathlib.Path(go).touch()
            list(stream)
        print(stream.returncode)
    """
    assert output_of(python(code, *workload(), tmp_path / "go")).split() == ["9", "4"]
