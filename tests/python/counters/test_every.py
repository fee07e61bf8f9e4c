"""A row for each N events."""

import csv
import json
import os
import signal
from itertools import pairwise

import pytest
from helpers import announced, descendant, perfloom, process, wait_for

from profiler import ArgumentError, UnsupportedEventError, profiler


def test_ten_thousand_faults_give_ten_exact_rows_and_a_remainder(workload):
    perf = profiler(workload("pages", 10_000), ["task-clock", "page-faults"])
    data = perf.run(every=("page-faults", 1000))
    assert [row[1] for row in data[:-1]] == list(range(1000, 10_001, 1000))
    assert 10_000 < data[-1][1] < 11_000
    assert all(a[0] < b[0] for a, b in pairwise(data))
    assert all(a < b for a, b in pairwise(data.times))
    assert (data.missed, data.lost, data.throttled) == (0, 0, False)
    assert (data.every, data.sample_period) == (("page-faults", 1000), None)


def test_the_other_events_are_read_at_the_same_instant(workload, watched_address):
    writes = f"mem:{watched_address}/8:w:u"
    steps = ["pages", 300, "writes", 50] * 4
    data = profiler(workload(*steps), ["page-faults", writes]).run(
        reset_on_sample=True, every=(writes, 50)
    )
    assert data[1:4] == [[300, 50]] * 3


def test_a_trigger_that_is_no_column_becomes_the_last(workload):
    data = profiler(workload("pages", 2000), ["task-clock"]).run(every=("PAGE-FAULTS", 1e3))
    assert data.columns == ["task-clock", "PAGE-FAULTS"]
    assert data[1][1] == 2000


@pytest.mark.parametrize("family", ["threads", "children"])
def test_rows_count_all_threads_and_children_and_say_that_they_were_polled(workload, family):
    steps = ["pages", 1100, "naps", 20] * 3
    data = profiler(workload("pages", 2000, family, 4, *steps), ["page-faults"]).run(
        every=("page-faults", 1000)
    )
    counts = [count for (count,) in data]
    assert counts[:2] == [1000, 2000]
    assert counts[-1] > 2000 + 4 * 3300
    assert len(counts) > 3
    assert all(a // 1000 < b // 1000 for a, b in pairwise(counts[:-1]))
    assert len(counts) - 1 + data.missed == counts[-1] // 1000
    assert "thread or a child" in data.notes["page-faults"]


def test_samples_that_overrun_the_ring_are_reported_and_the_total_stays_right(workload, tmp_path):
    pids, go = tmp_path / "pids", tmp_path / "go"
    steps = ["announce", pids, "await", go, "pages", 30_000, "announce", pids]
    steps += ["await", tmp_path / "end", "pages", 10]
    with profiler(workload(*steps), ["page-faults"]).stream(every=("page-faults", 1)) as stream:
        announced(pids)
        daemon = descendant("perfloomd")
        os.kill(daemon, signal.SIGSTOP)
        wait_for(lambda: process(daemon).state == "T", "the daemon to stop")
        go.touch()
        announced(pids, 2)
        os.kill(daemon, signal.SIGCONT)
        counts = [next(stream)[0] for _ in range(5000)]
        (tmp_path / "end").touch()
        counts += [count for (count,) in stream]
    total = stream.totals["page-faults"]
    assert total > 30_010
    assert stream.lost > 10_000
    assert stream.lost == stream.missed == total - (len(counts) - 1)


def test_an_ordinary_user_gets_exact_rows(as_ordinary_user, workload):
    code = 'result = profiler(sys.argv[1:], ["faults"]).run(every=("faults", 1000))[:3]'
    assert as_ordinary_user(code, *workload("pages", 3000)) == [[1000], [2000], [3000]]


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"every": ("page-faults", 0)}, ArgumentError, "whole number from 1"),
        ({"every": ("page-faults", 2.5)}, ArgumentError, "whole number from 1"),
        ({"every": ("page-faults", float("nan"))}, ArgumentError, "whole number from 1"),
        ({"every": ("page-faults", 10), "sample_period": 0.1}, ArgumentError, "only one"),
        ({"every": ("context-switches:u", 10)}, UnsupportedEventError, "trigger the rows"),
        ({"every": "page-faults"}, TypeError, "pair"),
        ({"every": (1000, "page-faults")}, TypeError, "name"),
    ],
)
def test_a_bad_trigger_is_refused_before_the_target_runs(tmp_path, options, error, words):
    with pytest.raises(error, match=words):
        profiler(["touch", tmp_path / "ran"], ["task-clock"]).run(**options)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("typed", ["faults=1000", " FAULTS = 1k ", "faults=1e3", "faults:1,000"])
def test_the_command_takes_counts_as_people_type_them(workload, typed):
    result = perfloom("stat", "-e", "faults", "--every", typed, "--csv", *workload("pages", 3000))
    rows = list(csv.DictReader(result.stderr.splitlines()))
    assert [row["faults"] for row in rows[:-1]] == ["1000"] * 3


def test_the_command_reports_losses():
    result = perfloom("stat", "--every", "page-faults=10", "--json", "true")
    document = json.loads(result.stderr)
    assert (document["every"], document["lost"]) == (["page-faults", 10], 0)
    assert document["throttled"] is False
