"""The memory that rows take, as the peak resident size of a new interpreter."""

from collections.abc import Iterator
from pathlib import Path

from common import EVENTS, Figure, python

STREAMED_ROWS = 10_000_000

PRELUDE = f"""
from profiler import profiler
def peak(pid="self"):
    return int(open(f"/proc/{{pid}}/status").read().partition("VmHWM:")[2].split()[0]) * 1024
def parent(pid):
    return int(open(f"/proc/{{pid}}/status").read().partition("PPid:")[2].split()[0])
def sleep(seconds):
    return profiler(["sleep", seconds], {EVENTS})
"""

RUN = """
sleep("0.2").run(0)
before = peak()
data = sleep("20").run(0)
print((peak() - before) / len(data))
"""

STREAM = f"""
with sleep("infinity").stream(0) as stream:
    daemon = parent(parent(stream.pid))
    for count, row in enumerate(stream, 1):
        if count in ({STREAMED_ROWS // 10}, {STREAMED_ROWS}):
            print(peak() + peak(daemon))
        if count == {STREAMED_ROWS}:
            break
"""


def measure(folder: Path) -> Iterator[Figure]:
    size, limit = float(python(PRELUDE + RUN)), 8 * (len(EVENTS) + 4)
    yield Figure("run(), bytes a row", f"{size:.1f}", "", str(limit), size <= limit)

    early, late = (int(line) / 2**20 for line in python(PRELUDE + STREAM).split())
    name = f"stream() and daemon, {STREAMED_ROWS:,} rows"
    others = f"{early:.1f} MiB after a tenth"
    yield Figure(name, f"{late:.1f} MiB", others, "flat", late <= 1.1 * early)
