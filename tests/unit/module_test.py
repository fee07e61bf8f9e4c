"""The module that Bazel builds loads, and reaches the C library."""

import _native

timeline = _native.timeline_new(False)
assert _native.timeline_stage(timeline) == _native.STAGE_EMPTY

entries = _native.catalogue_search("PERF_COUNT_SW_TASK_CLOCK")["entries"]
assert [entry["name"] for entry in entries] == ["task-clock"], entries
