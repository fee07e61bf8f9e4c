"""What the interposer has recorded, decoded by docs/format.md and without the product's help."""

import struct
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from streams import (
    BEGIN,
    CALL,
    CLOCK_OFFSET,
    COMMUNICATOR,
    HEAD,
    HEADER,
    MARKS,
    MPI_FUNCTION,
    NAME,
    NOTE,
    REGION_END,
    RESUMED_CALL,
    RETURN,
    RUN,
    SLOT,
    STRICT_END,
    Cursor,
    fields_of,
    records,
)

OTHER, TEXT, MESSAGE = 0, 5, 7
WORLD = 1
NOBODY, SELF_AS_ROOT = -1, -2

KINDS = ["send", "post", "collective", "received", "probed", "sent", "done", "cancelled"]
KINDS += ["transfer"]
OPERATIONS = [
    *("barrier", "bcast", "gather", "gatherv", "scatter", "scatterv", "allgather", "allgatherv"),
    *("alltoall", "alltoallv", "alltoallw", "allreduce", "reduce", "reduce_scatter", "scan"),
    *("exscan", "reduce_scatter_block", "create", "free", "neighbor"),
]


class Message(NamedTuple):
    kind: str
    communicator: int
    peer: int
    tag: int | str
    bytes: int
    received: int
    request: int
    time: int


class Communicator(NamedTuple):
    identity: int
    parent: int
    rank: int
    name: str
    members: list[int]
    remote: list[int]


class Offset(NamedTuple):
    local: int
    offset: int
    round_trip: int
    reference: int


@dataclass
class Call:
    name: str
    lane: int
    region: str | None
    outer: str | None
    start: int
    end: int | None = None
    messages: list[Message] = field(default_factory=list)


def _signed(number):
    return (number >> 1) ^ -(number & 1)


def _fields(payload):
    found = defaultdict(list)
    for tag, value in fields_of(payload):
        found[tag].append(value)
    return found


def _numbers(fields, *tags):
    return [fields[tag][0] if fields[tag] else 0 for tag in tags]


def _ranks(ranges):
    triples = (_numbers(_fields(payload), 1, 2, 3) for payload in ranges)
    return [_signed(first) + _signed(step) * i for first, n, step in triples for i in range(n)]


def _message(payload, time):
    cursor = Cursor(payload)
    kind, communicator, peer, tag, *rest = (cursor.number() if cursor else 0 for _ in range(7))
    tag = OPERATIONS[tag] if KINDS[kind] in ("collective", "done") else tag
    return Message(KINDS[kind], communicator, _signed(peer), tag, *rest, time)


class Rank:
    """One process's stream and tail. Its regions count no events."""

    def __init__(self, path):
        self.calls, self.communicators, self.offsets = [], {}, []
        self._names, self._sequences = {}, {}
        self._open, self._regions = defaultdict(list), {}
        stream = path.read_bytes()
        for kind, start, end in records(stream):
            self._take(kind, stream[start + HEAD : end])
        tail = path.with_name(f"{path.name.partition('.')[0]}.tail")
        slots = tail.read_bytes() if tail.exists() else b""
        for at in range(0, len(slots), SLOT):
            size, lane, _, sequence = struct.unpack_from("<4I", slots, at + 12)
            if size and sequence > self._sequences.get(lane, -1):
                self._take_marks(slots[at + 16 : at + 16 + size])
        self.calls.sort(key=lambda call: call.start)

    @property
    def rank(self):
        return self.communicators[WORLD].rank

    def during(self, region):
        return [call for call in self.calls if call.region == region]

    def messages(self, region=None):
        calls = self.during(region) if region else self.calls
        return [message for call in calls for message in call.messages]

    def _take(self, kind, payload):
        if kind == MARKS:
            self._take_marks(payload)
            return
        fields = _fields(payload)
        if kind == HEADER:
            (self.clock,) = _numbers(fields, 10)
        elif kind == RUN:
            assert not fields[5]
        elif kind == NAME:
            self._names[fields[1][0]] = fields[2][0].decode(), *_numbers(fields, 5)
        elif kind == COMMUNICATOR:
            index, *numbers = _numbers(fields, 1, 2, 3, 4)
            assert index not in self.communicators
            assert self.communicators or index == WORLD
            self.communicators[index] = Communicator(
                *numbers, b"".join(fields[5]).decode(), _ranks(fields[6]), _ranks(fields[7])
            )
        elif kind == CLOCK_OFFSET:
            local, offset, *rest = _numbers(fields, 1, 2, 3, 4)
            self.offsets.append(Offset(local, _signed(offset), *rest))

    def _take_marks(self, payload):
        lane, _, self._sequences[lane], _ = struct.unpack_from("<4I", payload)
        cursor, time, stack = Cursor(payload[16:]), 0, self._open[lane]
        while cursor:
            name, kind = divmod(cursor.number(), 8)
            time += cursor.number()
            if kind in (BEGIN, REGION_END, STRICT_END):
                self._regions[lane] = self._names[name][0] if kind == BEGIN else None
            elif kind in (CALL, RESUMED_CALL):
                text, label = self._names[name]
                outer = stack[-1].name if stack else None
                stack.append(Call(text, lane, self._regions.get(lane), outer, time))
                self.calls += stack[-1:] * (label == MPI_FUNCTION)
            elif kind == RETURN and stack:
                stack.pop().end = time
            elif kind == NOTE and name:
                value = cursor.number()
                text = cursor.text(value) if name & 7 in (OTHER, TEXT, MESSAGE) else None
                if name & 7 == MESSAGE:
                    stack[-1].messages.append(_message(text, time))
                    last = stack[-1].messages[-1]
                    assert last.kind == "transfer" or last.communicator in self.communicators


def read_ranks(folder):
    """Of all the streams below a folder, those of processes that have started MPI, by rank."""
    found = [Rank(path) for path in folder.rglob("probe-*.000000.stream")]
    ranks = {process.rank: process for process in found if process.communicators}
    return dict(sorted(ranks.items()))


def summary(calls):
    """Each call's name without its prefix, and the members of its messages that mean something.

    Requests are numbered anew from 1, in the order in which they appear.
    """
    numbers = {0: 0}

    def brief(message):
        request = numbers.setdefault(message.request, len(numbers))
        if message.kind == "transfer":
            return message.kind, message.bytes, message.received
        if message.kind in ("post", "sent", "cancelled"):
            return message.kind, request
        return message.kind, message.peer, message.tag, message.bytes, request

    return [(call.name.removeprefix("MPI_"), *map(brief, call.messages)) for call in calls]
