"""Made-up recordings with many rows or calls, written by docs/format.md."""

import struct

import numpy
from mpi_streams import COMMUNICATOR, MPI_FUNCTION
from stack_streams import MARKS, MS, NAME, PART, PREAMBLE, START_NS, _message, _varint
from streams import END, FINAL_ROW, HEADER, ROWS, RUN, STARTED, frame

BEGIN, REGION_END, CALL, RETURN = 0, 2, 5, 6
PYTHON = 1
PID = 100
_AT_ONCE = 20_000


def _varints(numbers):
    numbers = numpy.asarray(numbers, numpy.uint64).reshape(-1, 1)
    width = max(1, (int(numbers.max()).bit_length() + 6) // 7)
    groups = numbers >> numpy.arange(0, 7 * width, 7, dtype=numpy.uint64)
    is_used = groups > 0
    is_used[:, 0] = True
    return (
        ((groups & 127) | (groups > 127).astype(numpy.uint64) << 7)[is_used].astype("u1").tobytes()
    )


def _rows(kind, rows):
    gains = numpy.diff(rows, axis=0, prepend=0)
    return frame(kind, _varints(gains << 1 ^ gains >> 63))


def _header(pid):
    return frame(HEADER, _message("host", "6.1", pid, 0, START_NS, 10**18, "cpu", 2, 0, 1))


def _probe(has_calls):
    return _message(1, _6=_message(int(has_calls)))


def write_rows(folder, times, counts, *, waiting=0, name="events", has_calls=False, rotated=False):
    """One event. All are cumulative: its counts, and the time that it waited for the PMU."""
    folder.mkdir(parents=True)
    times = numpy.asarray(times)
    fields = numpy.arange(len(times)) + 1, times, times, waiting, counts
    rows = numpy.stack(numpy.broadcast_arrays(*fields), axis=1).astype(numpy.int64)
    column = _message(name, _7=3, _10=_message(0, 0, 0, 2))
    records = [
        _header(99),
        frame(RUN, _message("app", "/", MS, column, _message(1), _12=_probe(has_calls))),
        frame(STARTED, _message(PID, START_NS)),
        frame(PART, _message(3)) * rotated,
        *(_rows(ROWS, rows[:-1][at : at + _AT_ONCE]) for at in range(0, len(rows) - 1, _AT_ONCE)),
        _rows(FINAL_ROW, rows[-1:]),
        frame(END, b""),
    ]
    (folder / f"samples-{3 * rotated:06}.stream").write_bytes(PREAMBLE + b"".join(records))
    return folder


def write_marks(folder, names, threads, *, kind=PYTHON):
    """`threads` has for each an array of marks: the time, the kind, and the index of the name."""
    records = [_header(PID), frame(RUN, _message(_8=PID, _12=_probe(True)))]
    records += [
        frame(NAME, _message(n, name, "app.py", 1, kind)) for n, name in enumerate(names, 1)
    ]
    for lane, marks in enumerate(threads):
        for sequence, at in enumerate(range(0, len(marks), _AT_ONCE)):
            times, kinds, indexes = numpy.asarray(marks[at : at + _AT_ONCE], numpy.int64).T
            heads = numpy.where(kinds == RETURN, 0, 8 * (indexes + 1)) + kinds
            payload = _varints(
                numpy.stack([heads, numpy.diff(times + START_NS, prepend=0)], axis=1)
            )
            records.append(
                frame(MARKS, struct.pack("<4I", lane, PID + lane, sequence, 0) + payload)
            )
    stream = PREAMBLE + b"".join([*records, frame(END, b"")])
    (folder / f"probe-{PID}-1.000000.stream").write_bytes(stream)
    return folder


def flat_calls(begins, ends, indexes):
    """The marks of calls that follow each other."""
    marks = numpy.empty((2 * len(begins), 3), numpy.int64)
    marks[0::2, 0], marks[1::2, 0] = begins, ends
    marks[0::2, 1], marks[1::2, 1] = CALL, RETURN
    marks[0::2, 2] = marks[1::2, 2] = indexes
    return marks


def write_exchange(folder, rank, size, end_ns):
    """A rank's MPI_Sendrecv of 100 bytes to the next one, which takes from 1 ms to `end_ns`."""

    def message(kind, peer):
        fields = b"".join(map(_varint, (kind, 1, 2 * (peer % size), 0, 100)))
        return bytes([60, 0, len(fields)]) + fields

    marks = _varint(8 + CALL) + _varint(START_NS + MS) + message(0, rank + 1)
    marks += message(3, rank - 1) + _varint(RETURN) + _varint(end_ns - MS)
    records = [
        _header(PID + 1),
        frame(RUN, _message(_8=PID + 1, _12=_message(1, _7=1))),
        frame(NAME, _message(1, "MPI_Sendrecv", _5=MPI_FUNCTION)),
        frame(COMMUNICATOR, _message(1, 1, 0, rank, "world", _message(0, size, 2))),
        frame(MARKS, struct.pack("<4I", 0, PID + 1, 0, 1) + marks),
        frame(END, b""),
    ]
    (folder / f"probe-{PID + 1}-1.000000.stream").write_bytes(PREAMBLE + b"".join(records))
