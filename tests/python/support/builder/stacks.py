"""Recordings with sampled stacks, and with regions around them."""

from typing import NamedTuple

from streams import (
    BEGIN,
    REGION_END,
    STACK_NAMES,
    STACK_SAMPLES,
    STACK_TALLY,
    STACKS,
    fields,
    frame,
)

from .core import (
    MS,
    START_NS,
    Host,
    Probe,
    column,
    probing,
    row_records,
    write_sampler,
    write_stream,
)

NATIVE, KERNEL, JIT, PYTHON, CUT_CODE = range(5)
SETTINGS = {
    "unwinding": 1,
    "event": "cpu-clock",
    "frequency": 1000,
    "period": 0,
    "bytes": 16384,
    "asks_python": 0,
    "unit": "ns",
    "modes": 3,
    "ring_bytes": 1 << 20,
    "most_frequency": 0,
    "most_ring_bytes": 0,
}
TALLY = [
    *("samples", "weight", "cut", "too_deep", "lost", "throttled", "definitions", "count"),
    *("running_ns", "lost_ns", "notes", "failure"),
]


class Frame(NamedTuple):
    name: str
    module: str | None = "/bin/app"
    file: str | None = None
    line: int = 0  # where the function is defined
    at: int = 0  # the line that is running
    inlined: bool = False
    code: int = NATIVE


CUT = Frame("[cut]", None, code=CUT_CODE)


class Task(NamedTuple):
    pid: int = 100
    tid: int = 100
    name: str = "app"
    process_name: str = "app"


class Hit(NamedTuple):
    """`stack` is "main;work", or a list of names and frames with the outermost first."""

    ms: float
    stack: str | list[str | Frame]
    weight: int = MS
    task: Task = Task()


class Entry(NamedTuple):
    """Of a region. One without an end is still open when its process ends."""

    name: str
    begin_ms: float
    end_ms: float | None
    task: Task = Task()


class _Table:
    def __init__(self):
        self.names = modules, files, functions, places, tasks = {}, {}, {}, {}, {}
        self._modules, self._files, self._functions = modules, files, functions
        self._places, self._tasks, self.stacks = places, tasks, {}

    @staticmethod
    def _id(known, *item):
        return 0 if item == (None,) else known.setdefault(item, len(known) + 1)

    def task(self, task):
        return self._id(self._tasks, *task)

    def stack(self, frames):
        stack = 0
        for f in frames:
            module, file = self._id(self._modules, f.module), self._id(self._files, f.file)
            function = self._id(self._functions, f.name, f.code, module, file, f.line)
            place = self._id(self._places, function, file, f.at, int(f.inlined))
            stack = self._id(self.stacks, stack, place)
        return stack

    def records(self):
        names = [[fields(n, *item) for item, n in known.items()] for known in self.names]
        stacks = [[n, *item] for item, n in self.stacks.items()]
        return [frame(STACK_NAMES, fields(*names)), *row_records(STACKS, stacks)]


def _frames(stack):
    names = stack.split(";") if isinstance(stack, str) else stack
    return [CUT if f == "[cut]" else Frame(f) if isinstance(f, str) else f for f in names]


def _write_regions(folder, entries, host, probes):
    for pid in {entry.task.pid for entry in entries}:
        probe = Probe(probes, pid=pid, host=host)
        ids = {entry.name: probe.name(entry.name) for entry in entries}
        for lane, tid in enumerate({e.task.tid for e in entries if e.task.pid == pid}):
            own = [entry for entry in entries if entry.task[:2] == (pid, tid)]
            ended = [entry for entry in own if entry.end_ms is not None]
            marks = [(round(e.begin_ms * MS), 8 * ids[e.name] + BEGIN) for e in own]
            marks += [(round(e.end_ms * MS), 8 * ids[e.name] + REGION_END) for e in ended]
            probe.marks(sorted(marks), lane=lane, tid=tid, is_last=ended == own)
        probe.write(folder)


def write(
    folder,
    hits,
    *,
    settings=(),
    tally=(),
    regions=(),
    scope="process",
    folded=False,
    rotated=False,
    rank=0,
    rank_count=0,
    clock=1,
    start_ns=START_NS,
    boot_ns=10**18,
):
    """Writes one folder, and returns it. `settings` and `tally` replace fields of those records.

    Hosts differ in `clock` and in `boot_ns`, which is the wall time when their clock read 0.
    """
    table, stacks = _Table(), [_frames(hit.stack) for hit in hits]
    rows = [
        [start_ns + round(hit.ms * MS), table.task(hit.task), table.stack(stack), hit.weight]
        for hit, stack in zip(hits, stacks, strict=True)
    ]
    definitions = table.records() if hits else []
    weight = sum(hit.weight for hit in hits)
    counts = dict.fromkeys(TALLY) | {"samples": len(hits), "weight": weight, "count": weight}
    counts |= {"cut": sum(stack[:1] == [CUT] for stack in stacks), "definitions": len(definitions)}
    end_ns = round(max((hit.ms for hit in hits), default=0) * MS) + MS

    host = Host("host", clock, start_ns, boot_ns + start_ns, rank, rank_count)
    probes = probing(folded=folded, scope=scope)
    totals = frame(STACK_TALLY, fields(*(counts | dict(tally)).values()))
    write_sampler(
        folder,
        column("task-clock", "ns", generic="task-clock"),
        [[0, end_ns, end_ns, 0, end_ns]],
        host=host,
        period=0,
        probes=probes,
        stacks=fields(*(SETTINGS | dict(settings)).values()),
        more=[*row_records(STACK_SAMPLES, rows, 1000), totals],
        rotated=rotated,
    )
    if definitions:
        write_stream(folder / "stacks.stream", definitions)
    _write_regions(folder, regions, host, probes)
    return folder


def write_rank(recording, rank, rank_count, hits, **options):
    """Adds a rank to a launch, and returns the recording. The options are those of `write`."""
    launch = recording / "launch-0"
    write(launch / f"rank-{rank}", hits, rank=rank, rank_count=rank_count, **options)
    (launch / "started").touch()
    return recording
