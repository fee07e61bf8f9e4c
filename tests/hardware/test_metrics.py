"""Metrics derived from hardware events."""

import numpy
import pytest

from profiler import ProfilerWarning, profiler

from .machine import IN_GUEST, MEDIUM


def test_ipc_in_total_and_in_each_row(loop):
    perf = profiler(loop(MEDIUM), [["instructions:u", "cycles:u"], ["task-clock"]])
    data = perf.run(0.01, reset_on_sample=True)
    counts = data.to_numpy()[:-1]
    assert len(counts) > 5
    assert data.metrics["ipc"] == data.totals["instructions:u"] / data.totals["cycles:u"]
    ran = counts[:, 1] > 0
    assert data.row_metrics()["ipc"][:-1][ran] == pytest.approx(counts[ran, 0] / counts[ran, 1])
    assert 0 < data.metrics["cpu-utilisation"] < 1.05
    if IN_GUEST:
        assert data.metrics["ipc"] == 0.5
        assert data.metrics["cpu-utilisation"] > 0.9


@pytest.mark.guest
def test_a_metric_with_an_unsupported_input_is_missing(loop):
    groups = [["branches", "branch-misses"], ["cache-references", "cache-misses"], ["cycles"]]
    with pytest.warns(ProfilerWarning):
        data = profiler(loop(MEDIUM), groups).run(0.01)
    for name in ("branch-miss-rate", "cache-miss-rate"):
        assert data.metrics[name] is None
        assert numpy.isnan(data.row_metrics()[name]).all()
