"""Ranks' recordings with made-up times, written from docs/format.md without the product's help."""

import struct
from pathlib import Path

from streams import END, FINAL_ROW, HEADER, ROWS, RUN, STARTED, frame

NAME, MARKS, COMMUNICATOR, CLOCK_OFFSET = range(12, 16)
SEND, POST, COLLECTIVE, RECEIVED, PROBED, SENT, _, CANCELLED = range(8)
PREAMBLE = b"PERFLOOM" + struct.pack("<I", 1)
SECOND, MS = 10**9, 10**6
#: When every job starts, on the true clock and on the wall.
START, EPOCH = 1000 * SECOND, 1_800_000_000 * SECOND


def varints(*numbers):
    out = bytearray()
    for number in numbers:
        shifts = range(0, number.bit_length() or 1, 7)
        out += bytes(number >> shift & 127 | 128 * (shift < shifts[-1]) for shift in shifts)
    return bytes(out)


def signed(number):
    return 2 * number if number >= 0 else -2 * number - 1


def fields(*pairs):
    out = b""
    for tag, value in pairs:
        if isinstance(value, int):
            out += varints(tag << 3, value)
        else:
            data = value.encode() if isinstance(value, str) else value
            out += varints(tag << 3 | 2, len(data)) + data
    return out


def message(kind, peer=0, size=0, *, tag=0, request=0, communicator=1, received=0):
    return kind, varints(kind, communicator, signed(peer), tag, size, received, request)


class Rank:
    """Times are given in true milliseconds since the start. Its own clock may be off."""

    def __init__(self, rank, size, *, offset=0, drift=0.0, wall_error=0, faults=100):
        self.rank, self.size, self.faults = rank, size, faults
        self._offset, self._drift, self._wall_error = offset, drift, wall_error
        self.clock = 1 + rank * bool(offset)
        self._names, self._records, self._lanes = {}, b"", {}
        self.define(1, 1, [(0, size, 1)], rank)

    def local(self, ms):
        return START + self._offset + round(ms * MS * (1 + self._drift))

    def define(self, index, identity, ranges, own):
        members = ((6, fields((1, signed(a)), (2, n), (3, signed(s)))) for a, n, s in ranges)
        self._records += frame(COMMUNICATOR, fields((1, index), (2, identity), (4, own), *members))

    def compare(self, ms, error=0, round_trip=1000):
        offset = START + ms * MS - self.local(ms) + error
        payload = fields((1, self.local(ms)), (2, signed(offset)), (3, round_trip), (4, 1))
        self._records += frame(CLOCK_OFFSET, payload)

    def call(self, name, begin, end, *messages, lane=1):
        """With no end, it never returns."""
        if name not in self._names:
            self._names[name] = len(self._names) + 1
            self._records += frame(NAME, fields((1, self._names[name]), (2, name), (5, 4)))
        marks = self._lanes.setdefault(lane, [])
        marks.append((8 * self._names[name] + 5, begin, b""))
        for kind, data in messages:
            marks.append((8 * 7 + 4, end if kind >= RECEIVED else begin, varints(len(data)) + data))
        if end is not None:
            marks.append((6, end, b""))

    def _header(self):
        anchor = (5, self.local(0)), (6, EPOCH + self._wall_error)
        place = (1, f"host{self.clock}"), (3, 100), (4, self.rank), (9, self.size), (10, self.clock)
        return PREAMBLE + frame(HEADER, fields(*anchor, *place, (2, "6.1"), (7, "CPU"), (8, 1)))

    def _samples(self, rows):
        column = fields((1, "page-faults"), (10, fields((4, signed(1)))))
        run = (1, "app"), (3, 10 * MS), (4, column), (5, fields((1, 1))), (12, fields((7, 1)))
        tick = varints(*map(signed, (1, 10 * MS, 10 * MS, 0, 1)))
        last = varints(*map(signed, (rows, 10 * MS * rows + MS, 10 * MS * rows, 0, self.faults)))
        return b"".join(
            [
                self._header() + frame(RUN, fields(*run)),
                frame(STARTED, fields((1, 100), (2, self.local(0)))),
                frame(ROWS, tick * rows) + frame(FINAL_ROW, last) + frame(END, fields((3, rows))),
            ]
        )

    def _probe(self, first_sequence, is_last):
        stream = self._header() + frame(RUN, fields((8, 100), (12, fields((1, 1), (7, 1)))))
        stream += self._records
        for lane, marks in self._lanes.items():
            payload, before = [struct.pack("<4I", lane, 100 + lane, first_sequence, is_last)], 0
            for head, ms, rest in marks:
                payload.append(varints(head, self.local(ms) - before) + rest)
                before = self.local(ms)
            stream += frame(MARKS, b"".join(payload))
        return stream

    def write(self, recording, rows=10, first_sequence=0, is_killed=False):
        folder = Path(recording, "launch-simulated", f"rank-{self.rank}")
        folder.mkdir(parents=True, exist_ok=True)
        (folder.parent / "started").touch()
        (folder / "samples-000000.stream").write_bytes(self._samples(rows))
        end = b"" if is_killed else frame(END, b"")
        (folder / "probe-100-1.000000.stream").write_bytes(
            self._probe(first_sequence, not is_killed) + end
        )
        if is_killed:
            (folder / "probe-100-1.tail").write_bytes(bytes(32 << 10))


def write_ring(recording, size, rounds, rows=10):
    """In each round a rank sends 1,000 bytes to the next, and even ranks are 1 ms late."""
    for number in range(size):
        rank = Rank(number, size, faults=100 + number % 2 * 100)
        right, left = (number + 1) % size, (number - 1) % size
        for at in range(0, 4 * rounds, 4):
            both = message(SEND, right, 1000), message(RECEIVED, left, 1000)
            rank.call("MPI_Sendrecv", at + 1 - number % 2, at + 2, *both)
            rank.call("MPI_Allreduce", at + 2, at + 3, message(COLLECTIVE, -1, 8, received=8))
        rank.write(recording, rows)
