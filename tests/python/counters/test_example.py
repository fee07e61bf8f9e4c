"""The introductory example."""

import json
import sys

from helpers import HAS_PMU, execute

EXAMPLE = """
from profiler import profiler, list_events
print(list_events().get_supported_pmus())
print(list_events().get_supported_events())
events = [['PERF_COUNT_HW_INSTRUCTIONS'],
          ['PERF_COUNT_HW_BRANCH_INSTRUCTIONS', 'PERF_COUNT_HW_BRANCH_MISSES'],
          ['PERF_COUNT_SW_PAGE_FAULTS']]
data = profiler(program_args=['/bin/sleep', '1'], events_groups=events).run(sample_period=0.01)
print(data)

import json
print(json.dumps([data.tolist(), data.missed]))
"""


def test_the_example(tmp_path):
    result = execute([sys.executable, "-I", "-c", EXAMPLE], cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    pmus, events, *table, facts = result.stdout.splitlines()
    rows, missed = json.loads(facts)
    assert "'perf'" in pmus
    assert "'PERF_COUNT_SW_PAGE_FAULTS'" in events
    assert len(table) < 30
    assert "PERF_COUNT_HW_BRANCH_MISSES" in table[1]
    assert len(rows) - 1 + missed >= 100
    assert rows[-1][3] > 0
    assert result.stderr.count("ProfilerWarning") == (None in rows[-1])
    assert HAS_PMU or rows[-1][:3] == [None] * 3
