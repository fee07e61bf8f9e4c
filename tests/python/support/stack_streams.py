"""Made-up recordings with stacks, written by docs/format.md and without the product's help."""

import struct
from typing import NamedTuple

from streams import END, FINAL_ROW, HEADER, RUN, STARTED, frame

PART, NAME, MARKS = 8, 12, 13
STACK_NAMES, STACKS, STACK_SAMPLES, STACK_TALLY = range(16, 20)
NATIVE, KERNEL, JIT, PYTHON, CUT_CODE = range(5)
PREAMBLE = b"PERFLOOM" + struct.pack("<I", 1)
MS = 1_000_000
START_NS = 5_000 * MS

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


def _varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _zigzag(number):
    return number << 1 ^ number >> 63


def _message(*values, **tagged):
    """The values have the tags from 1 on, and `_12=` has tag 12. A list is a repeated field."""
    payload = b""
    for tag, value in [*enumerate(values, 1), *((int(k[1:]), v) for k, v in tagged.items())]:
        for item in value if isinstance(value, list) else [value] * (value is not None):
            if isinstance(item, int):
                payload += _varint(tag << 3) + _varint(item)
            else:
                text = item.encode(errors="surrogateescape") if isinstance(item, str) else item
                payload += _varint(tag << 3 | 2) + _varint(len(text)) + text
    return payload


def _rows(rows):
    pairs = zip(rows, [[0] * len(rows[0]), *rows], strict=False)
    return b"".join(
        _varint(_zigzag(now - before)) for pair in pairs for now, before in zip(*pair, strict=True)
    )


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
        names = [[_message(n, *item) for item, n in known.items()] for known in self.names]
        stacks = [[n, *item] for item, n in self.stacks.items()]
        return [frame(STACK_NAMES, _message(*names)), frame(STACKS, _rows(stacks))]


def _frames(stack):
    names = stack.split(";") if isinstance(stack, str) else stack
    return [CUT if f == "[cut]" else Frame(f) if isinstance(f, str) else f for f in names]


def _write_regions(folder, entries, header, start_ns, probe):
    ids = {name: n for n, name in enumerate(dict.fromkeys(e.name for e in entries), 1)}
    for pid in {entry.task.pid for entry in entries}:
        stream = PREAMBLE + frame(HEADER, header(pid)) + frame(RUN, _message(_8=pid, _12=probe))
        stream += b"".join(frame(NAME, _message(n, name)) for name, n in ids.items())
        for lane, tid in enumerate({e.task.tid for e in entries if e.task.pid == pid}):
            own = [entry for entry in entries if entry.task[:2] == (pid, tid)]
            marks = [(e.begin_ms, 8 * ids[e.name]) for e in own]
            marks += [(e.end_ms, 8 * ids[e.name] + 2) for e in own if e.end_ms is not None]
            has_ended = all(entry.end_ms is not None for entry in own)
            payload, before = struct.pack("<4I", lane, tid, 0, has_ended), 0
            for ms, head in sorted(marks):
                now = start_ns + round(ms * MS)
                payload, before = payload + _varint(head) + _varint(now - before), now
            stream += frame(MARKS, payload)
        (folder / f"probe-{pid}-1.000000.stream").write_bytes(stream + frame(END, b""))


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
    folder.mkdir(parents=True)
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

    def header(pid):
        wall_ns = boot_ns + start_ns
        return _message("host", "6.1", pid, rank, start_ns, wall_ns, "cpu", 2, rank_count, clock)

    column = _message("task-clock", "task-clock", "ns", _7=3, _10=_message(0, 0, 0, 2))
    probe = _message(1, _3=int(scope == "thread"), _6=_message(int(folded), _5=int(folded)))
    sampling = _message(*(SETTINGS | dict(settings)).values())
    records = [
        frame(HEADER, header(99)),
        frame(RUN, _message("app", "/", 0, column, _message(1), _12=probe, _13=sampling)),
        frame(STARTED, _message(100, start_ns)),
        frame(PART, _message(3)) * rotated,
        *(frame(STACK_SAMPLES, _rows(rows[at : at + 1000])) for at in range(0, len(rows), 1000)),
        frame(STACK_TALLY, _message(*(counts | dict(tally)).values())),
        frame(FINAL_ROW, _rows([[0, end_ns, end_ns, 0, end_ns]])),
        frame(END, b""),
    ]
    (folder / f"samples-{3 * rotated:06}.stream").write_bytes(PREAMBLE + b"".join(records))
    if definitions:
        (folder / "stacks.stream").write_bytes(PREAMBLE + b"".join(definitions))
    _write_regions(folder, regions, header, start_ns, probe)
    return folder


def write_rank(recording, rank, rank_count, hits, **options):
    """Adds a rank to a launch, and returns the recording. The options are those of `write`."""
    launch = recording / "launch-0"
    write(launch / f"rank-{rank}", hits, rank=rank, rank_count=rank_count, **options)
    (launch / "started").touch()
    return recording
