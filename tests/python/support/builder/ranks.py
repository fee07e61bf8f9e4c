"""Recordings of MPI ranks."""

import copy
from pathlib import Path

from streams import (
    CALL,
    CLOCK_OFFSET,
    COMMUNICATOR,
    MPI_FUNCTION,
    NOTE,
    RETURN,
    fields,
    varints,
    zigzag,
)

from .core import MS, PID, SECOND, Host, Probe, column, probing, write_sampler

SEND, POST, COLLECTIVE, RECEIVED, PROBED, SENT, _, CANCELLED = range(8)
#: When every job starts, on the true clock and on the wall.
_START, _EPOCH = 1000 * SECOND, 1_800_000_000 * SECOND
_MESSAGE = 8 * 7 + NOTE


def message(kind, peer=0, size=0, *, tag=0, request=0, communicator=1, received=0):
    return kind, communicator, zigzag(peer), tag, size, received, request


def _define(probe, index, identity, ranges, own):
    members = [fields(zigzag(first), count, zigzag(step)) for first, count, step in ranges]
    probe.add(COMMUNICATOR, fields(index, identity, _4=own, _6=members))


def _call(probe, name, begin_ns, end_ns, messages):
    marks = [(begin_ns, 8 * probe.name(name, None, None, MPI_FUNCTION) + CALL)]
    for numbers in messages:
        time = end_ns if numbers[0] >= RECEIVED else begin_ns
        marks.append((time, _MESSAGE, len(varints(*numbers)), *numbers))
    return marks if end_ns is None else [*marks, (end_ns, RETURN)]


class Rank:
    """Times are given in true milliseconds since the start. Its own clock may be off."""

    def __init__(self, rank, size, *, offset=0, drift=0.0, wall_error=0, faults=100, clock=None):
        self.rank, self.size, self.faults = rank, size, faults
        self.clock = clock or (1 + rank if offset else 1)
        times = _START + offset, _EPOCH + wall_error
        self._host = Host(f"host{self.clock}", self.clock, *times, rank, size)
        self._probe = Probe(probing(mpi=True), host=self._host)
        self._drift, self._lanes = drift, {}
        self.define(1, 1, [(0, size, 1)], rank)

    def _elapsed(self, ms):
        return None if ms is None else round(ms * MS * (1 + self._drift))

    def local(self, ms):
        return self._host.start_ns + self._elapsed(ms)

    def define(self, index, identity, ranges, own):
        _define(self._probe, index, identity, ranges, own)

    def compare(self, ms, error=0, round_trip=1000):
        offset = _START + ms * MS - self.local(ms) + error
        self._probe.add(CLOCK_OFFSET, fields(self.local(ms), zigzag(offset), round_trip, 1))

    def call(self, name, begin, end, *messages, lane=1):
        """With no end, it never returns."""
        marks = _call(self._probe, name, self._elapsed(begin), self._elapsed(end), messages)
        self._lanes.setdefault(lane, []).extend(marks)

    def write(self, recording, rows=10, first_sequence=0, is_killed=False):
        folder = Path(recording, "launch-simulated", f"rank-{self.rank}")
        ticks = [[n, 10 * MS * n, 10 * MS * n, 0, n] for n in range(1, rows + 1)]
        ticks.append([rows, 10 * MS * rows + MS, 10 * MS * rows, 0, self.faults])
        probes = probing(mpi=True)
        write_sampler(
            folder, column("page-faults"), ticks, host=self._host, period=10 * MS, probes=probes
        )
        (folder.parent / "started").touch()
        probe = copy.deepcopy(self._probe)
        for lane, marks in self._lanes.items():
            probe.marks(
                marks, lane=lane, tid=PID + lane, sequence=first_sequence, is_last=not is_killed
            )
        probe.write(folder, has_ended=not is_killed, tail_error=0 if is_killed else None)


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


def write_exchange(folder, rank, size, end_ns):
    """A rank's MPI_Sendrecv of 100 bytes to the next one, which takes from 1 ms to `end_ns`."""
    probe = Probe(probing(mpi=True), pid=PID + 1)
    _define(probe, 1, 1, [(0, size, 1)], rank)
    both = message(SEND, (rank + 1) % size, 100), message(RECEIVED, (rank - 1) % size, 100)
    probe.marks(_call(probe, "MPI_Sendrecv", MS, end_ns, both), tid=PID + 1, is_last=True)
    probe.write(folder)
