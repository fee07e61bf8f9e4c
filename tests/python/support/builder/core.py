"""The two writers of a recording's folder: the sampler, and a process's probe."""

import struct
from pathlib import Path
from typing import NamedTuple

import numpy
from streams import (
    CALL,
    END,
    FINAL_ROW,
    HEADER,
    MARKS,
    NAME,
    PART,
    PYTHON_FUNCTION,
    RETURN,
    ROWS,
    RUN,
    SLOT,
    STARTED,
    fields,
    frame,
    varints,
    zigzag,
)

MS, SECOND = 10**6, 10**9
START_NS = 5 * SECOND
PID = 100
_AT_ONCE = 20_000


class Host(NamedTuple):
    """What a header tells. `start_ns` is on the host's clock, and `wall_ns` is that moment."""

    name: str = "host"
    clock: int = 1
    start_ns: int = START_NS
    wall_ns: int = 10**18
    rank: int = 0
    rank_count: int = 0

    def header(self, pid):
        times = self.start_ns, self.wall_ns
        place = self.rank_count, self.clock
        return frame(HEADER, fields(self.name, "6.1", pid, self.rank, *times, "cpu", 2, *place))


HOST = Host()


def column(name, unit=None, generic=None):
    return fields(name, generic, _3=unit, _7=3, _10=fields(_4=zigzag(1)))


def probing(*, calls=False, folded=False, readings=False, mpi=False, scope="process"):
    """The settings of the probes."""
    tracing = fields(int(calls or folded), _4=int(readings), _5=int(folded))
    return fields(1, _3=int(scope == "thread"), _6=tracing, _7=int(mpi))


def _many_varints(numbers):
    numbers = numpy.asarray(numbers, numpy.uint64).reshape(-1, 1)
    width = max(1, (int(numbers.max()).bit_length() + 6) // 7)
    groups = numbers >> numpy.arange(0, 7 * width, 7, dtype=numpy.uint64)
    is_used = groups > 0
    is_used[:, 0] = True
    encoded = (groups & 127) | (groups > 127).astype(numpy.uint64) << 7
    return encoded[is_used].astype("u1").tobytes()


def row_records(kind, rows, at_once=_AT_ONCE):
    """A record holds what each row has gained over the one before."""
    pieces = (numpy.array(rows[at : at + at_once], "i8") for at in range(0, len(rows), at_once))
    gains = (numpy.diff(piece, axis=0, prepend=0) for piece in pieces)
    return [frame(kind, _many_varints(zigzag(piece))) for piece in gains]


def write_stream(path, records):
    path.write_bytes(b"".join([b"PERFLOOM", struct.pack("<I", 1), *records]))


def write_sampler(
    folder, event, rows, *, host=HOST, period=MS, probes, stacks=None, more=(), rotated=False
):
    """Makes the folder. A row is its tick, time, time counted, time waited and count."""
    folder.mkdir(parents=True, exist_ok=True)
    run = fields("app", "/", period, event, fields(1), _12=probes, _13=stacks)
    part = 3 if rotated else 0
    records = [host.header(PID - 1), frame(RUN, run), frame(STARTED, fields(PID, host.start_ns))]
    if rotated:
        records.append(frame(PART, fields(part)))
    records += [*row_records(ROWS, rows[:-1]), *more, *row_records(FINAL_ROW, rows[-1:])]
    write_stream(
        folder / f"samples-{part:06}.stream", [*records, frame(END, fields(_3=len(rows) - 1))]
    )
    return folder


class Probe:
    """One process's stream. Its times are nanoseconds since the start."""

    def __init__(self, settings, *, pid=PID, host=HOST, event=None):
        self.pid, self._start_ns, self._ids = pid, host.start_ns, {}
        run = fields(_4=event, _5=event and fields(1), _8=pid, _12=settings)
        self._records = [host.header(pid), frame(RUN, run)]

    def add(self, kind, payload):
        self._records.append(frame(kind, payload))

    def name(self, text, *details):
        """Returns its id. A function has a file, a line and a kind, and may have a type."""
        if (text, *details) not in self._ids:
            self._ids[(text, *details)] = len(self._ids) + 1
            self.add(NAME, fields(len(self._ids), text, *details))
        return self._ids[(text, *details)]

    def marks(self, marks, *, lane=0, tid=PID, sequence=0, is_last=False):
        """Each is a time, a head, and the numbers that follow."""
        payload, before = [struct.pack("<4I", lane, tid, sequence, is_last)], -self._start_ns
        for time, head, *rest in marks:
            payload.append(varints(head, time - before, *rest))
            before = time
        self.add(MARKS, b"".join(payload))

    def many_marks(self, marks, lane):
        """From an array. Each is a time, a kind, and the index of a name."""
        for sequence, at in enumerate(range(0, len(marks), _AT_ONCE)):
            times, kinds, indexes = numpy.asarray(marks[at : at + _AT_ONCE], numpy.int64).T
            heads = numpy.where(kinds == RETURN, 0, 8 * (indexes + 1)) + kinds
            gains = numpy.diff(times + self._start_ns, prepend=0)
            payload = _many_varints(numpy.stack([heads, gains], axis=1))
            self.add(MARKS, struct.pack("<4I", lane, self.pid + lane, sequence, 0) + payload)

    def write(self, folder, *, born_ns=1, has_ended=True, tail_error=None):
        """One that was killed has not ended, and leaves a tail, whose error may be 0."""
        stem = f"probe-{self.pid}-{born_ns}"
        end = [frame(END, b"")] if has_ended else []
        write_stream(Path(folder, f"{stem}.000000.stream"), [*self._records, *end])
        if tail_error is not None:
            Path(folder, f"{stem}.tail").write_bytes(
                struct.pack("<8xi", tail_error).ljust(SLOT, b"\0")
            )


def write_rows(folder, times, counts, *, waiting=0, name="events", has_calls=False, rotated=False):
    """One event. All are cumulative: its counts, and the time that it waited for the PMU."""
    values = numpy.arange(len(times)) + 1, times, times, waiting, counts
    rows = numpy.stack(numpy.broadcast_arrays(*values), axis=1)
    return write_sampler(
        folder, column(name), rows, probes=probing(calls=has_calls), rotated=rotated
    )


def write_marks(folder, names, threads, *, kind=PYTHON_FUNCTION):
    """`threads` has an array for each, as `Probe.many_marks` takes it."""
    probe = Probe(probing(calls=True))
    for number, name in enumerate(names, 1):
        probe.add(NAME, fields(number, name, "app.py", 1, kind))
    for lane, marks in enumerate(threads):
        probe.many_marks(marks, lane)
    probe.write(folder)
    return folder


def flat_calls(begins, ends, indexes):
    """The marks of calls that follow each other."""
    marks = numpy.empty((2 * len(begins), 3), numpy.int64)
    marks[0::2, 0], marks[1::2, 0] = begins, ends
    marks[0::2, 1], marks[1::2, 1] = CALL, RETURN
    marks[0::2, 2] = marks[1::2, 2] = indexes
    return marks
