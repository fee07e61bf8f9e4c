"""The service runs as many jobs as its limits allow, refuses the next, and recovers."""

import os
import resource

import pytest
from helpers import descendants, wait_for
from region_helpers import FAULTS

from profiler import ProfilerError, load, profiler, service

MOST_JOBS = 1024


def fill_and_empty(count, refusal):
    perf = profiler(["sleep", "3600"], [FAULTS])
    started = []
    with pytest.raises(ProfilerError, match=refusal):  # noqa: PT012
        for number in range(count + 1):
            started.append(perf.detach(f"job{number}"))
    assert started[0].stop().complete
    started.append(perf.detach("another"))
    assert sum(job.running for job in service.stop().jobs) == len(started) - 1
    wait_for(lambda: not descendants(), "every process to end")
    assert all(load(job.path).complete for job in started)
    assert len(os.listdir()) == 2 * len(started)
    return len(started) - 1


@pytest.mark.long
def test_the_limit_of_jobs():
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 4 * MOST_JOBS:
        pytest.skip("it needs a higher `ulimit -Hn`")
    assert fill_and_empty(MOST_JOBS, r"limit of 1024 jobs\. Stop some") == MOST_JOBS


@pytest.mark.parametrize("limit", [40, 41, 42])
def test_the_limit_of_descriptors(limit):
    """A job keeps three, so these limits end at each point of its start."""
    resource.prlimit(service.start().pid, resource.RLIMIT_NOFILE, (limit, limit))
    assert fill_and_empty(limit, "ulimit -n") >= 8
