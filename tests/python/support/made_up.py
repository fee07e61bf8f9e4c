"""Results whose rows are chosen by the test."""

from array import array

import numpy

from profiler import _native, profiler

MISSING = -(2**63)


def samples(times, counts, coverage=(), differences=False):
    """Of page-faults. `coverage` is that of the last rows, and makes the total an estimate."""
    data = profiler(["true"], ["page-faults"]).run(reset_on_sample=differences)
    data._columns.times = array("d", numpy.asarray(times, float).tobytes())
    data._columns.counts = [array("q", numpy.asarray(counts, numpy.int64).tobytes())]
    data._columns.coverage = [array("d", coverage)]
    data._facts().progress["time_ns"] = round(times[-1] * 1e9) if len(times) else 0
    if coverage:
        estimate = {"status": _native.STATUS_ESTIMATED, "running_ns": 1, "lost_ns": 3}
        data._facts().progress["totals"][0].update(estimate)
    return data


def with_unsupported_event():
    """The second of its two events was refused, on any machine."""
    data = profiler(["true"], ["page-faults", "minor-faults"]).run()
    data._columns.counts[1] = array("q")
    data._facts().run["columns"][1]["reason"] = "there is no <such> counter."
    data._facts().progress["totals"][1]["status"] = _native.STATUS_UNSUPPORTED
    return data
