"""The files of a recording, taken apart and put together without the product's help."""

import struct
import zlib

PREAMBLE, HEAD, SLOT = 12, 12, 32 << 10
# The kinds of records
HEADER, RUN, STARTED, ROWS, FINAL_ROW, END, FAILURE, PART = range(1, 9)
NAME, MARKS, COMMUNICATOR, CLOCK_OFFSET = range(12, 16)
STACK_NAMES, STACKS, STACK_SAMPLES, STACK_TALLY = range(16, 20)
GONE = 22
# The kinds of marks, and of names
BEGIN, RESUME, REGION_END, STRICT_END, NOTE, CALL, RETURN, RESUMED_CALL = range(8)
PYTHON_FUNCTION, MPI_FUNCTION = 1, 4


def varints(*numbers):
    data = bytearray()
    for number in (number % 2**64 for number in numbers):
        data += bytes(number >> at & 127 | 128 for at in range(0, number.bit_length() or 1, 7))
        data[-1] &= 127
    return bytes(data)


def zigzag(number):
    return number << 1 ^ number >> 63


def field(tag, value):
    if isinstance(value, int):
        return varints(tag << 3, value)
    data = value.encode(errors="surrogateescape") if isinstance(value, str) else value
    return varints(tag << 3 | 2, len(data)) + data


def fields(*values, **tagged):
    """The values have the tags from 1 on, and `_12=` has tag 12. A list is a repeated field."""
    pairs = [*enumerate(values, 1), *((int(key[1:]), value) for key, value in tagged.items())]
    return b"".join(
        field(tag, item)
        for tag, value in pairs
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    )


class Cursor:
    def __init__(self, data):
        self.data, self.at = data, 0

    def __bool__(self):
        return self.at < len(self.data)

    def number(self):
        size = next(n for n, byte in enumerate(self.data[self.at : self.at + 10], 1) if byte < 128)
        return sum((byte & 127) << 7 * at for at, byte in enumerate(self.text(size)))

    def text(self, size):
        self.at += size
        return self.data[self.at - size : self.at]


def fields_of(payload):
    """Each tag, with its value."""
    cursor, found = Cursor(payload), []
    while cursor:
        key, value = cursor.number(), cursor.number()
        found.append((key >> 3, cursor.text(value) if key & 7 else value))
    return found


def parts(recording):
    return sorted(recording.glob("samples-*.stream"))


def head(kind, size, payload_check=0):
    start = struct.pack("<IH", size, kind)
    return start + struct.pack("<HI", zlib.crc32(start) & 0xFFFF, payload_check)


def frame(kind, payload):
    return head(kind, len(payload), zlib.crc32(payload)) + payload


def records(stream):
    """The kind, the start and the end of each whole record."""
    found, start = [], PREAMBLE
    while start + HEAD <= len(stream):
        size, kind = struct.unpack_from("<IH", stream, start)
        if start + HEAD + size <= len(stream):
            found.append((kind, start, start + HEAD + size))
        start += HEAD + size
    return found


def has_rows(recording, count=1):
    """Whether the first part holds that many records of rows."""
    stream = b"".join(part.read_bytes() for part in parts(recording)[:1])
    return sum(kind == ROWS for kind, _, _ in records(stream)) >= count


def rewrite(path, swaps):
    """Replaces texts in the header and the run record by others of the same length.

    `path` is a stream, or a recording with one part of samples.
    """
    (part,) = parts(path) if path.is_dir() else [path]
    stream = part.read_bytes()
    changed = stream[:PREAMBLE]
    for kind, start, end in records(stream):
        payload = stream[start + HEAD : end]
        for old, new in swaps.items():
            payload = payload.replace(old, new) if kind < 3 else payload
        changed += frame(kind, payload)
    part.write_bytes(changed)
