"""The files of a recording, taken apart and put together without the product's help."""

import struct
import zlib

PREAMBLE, HEAD = 12, 12
HEADER, RUN, STARTED, ROWS, FINAL_ROW, END, FAILURE = range(1, 8)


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
