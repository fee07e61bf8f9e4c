"""The recordings of the first release, and ways to change a copy without the product's help."""

import shutil
from pathlib import Path

from helpers import CHECKOUT
from streams import HEAD, PREAMBLE, frame, records

FIRST = CHECKOUT / "tests" / "recordings" / "first"
NAMES = sorted(path.stem for path in FIRST.glob("*.loom"))
NAME, MARKS, STACK_NAMES = 12, 13, 16

#: For each kind of record that has fields, the tags of the messages in it, and of those in them.
SHAPES = {kind: {} for kind in (1, 3, 6, 7, 8, 12, 15, 19)} | {
    2: {4: {10: {}}, 5: {}, 12: {2: {}, 6: {6: {}}}, 13: {}},
    9: {3: {}},
    10: {1: {}, 4: {3: {}}},
    14: {6: {}, 7: {}},
    16: {tag: {} for tag in range(1, 6)},
}


def varints(*numbers):
    data = bytearray()
    for number in numbers:
        data += bytes(number >> at & 127 | 128 for at in range(0, number.bit_length() or 1, 7))
        data[-1] &= 127
    return bytes(data)


def take_varint(rest):
    """From a bytearray."""
    size = next(at for at, byte in enumerate(rest) if byte < 128) + 1
    number = sum((byte & 127) << 7 * at for at, byte in enumerate(rest[:size]))
    del rest[:size]
    return number


def take_bytes(rest, size):
    taken = bytes(rest[:size])
    del rest[:size]
    return taken


def edit_fields(payload, shape, edit, path):
    """Calls `edit(path, fields)` for each message. The fields are a list of tags and values."""
    rest, fields = bytearray(payload), []
    while rest:
        key, value = take_varint(rest), take_varint(rest)
        tag, value = key >> 3, take_bytes(rest, value) if key & 7 else value
        if tag in shape:
            value = edit_fields(value, shape[tag], edit, (*path, tag))
        fields.append((tag, value))
    edit(path, fields)
    return b"".join(
        varints(tag << 3, value)
        if isinstance(value, int)
        else varints(tag << 3 | 2, len(value)) + value
        for tag, value in fields
    )


def contents(path):
    """The kind and the payload of each record."""
    stream = path.read_bytes()
    return [(kind, stream[start + HEAD : end]) for kind, start, end in records(stream)]


def copy(name, folder, change=lambda kind, payload: [(kind, payload)]):
    """`change` gives the records that take the place of each one."""
    path = Path(folder, f"{name}.loom")
    shutil.rmtree(path, ignore_errors=True)
    shutil.copytree(FIRST / path.name, path)
    for stream in sorted(path.rglob("*.stream")):
        changed = [frame(*new) for old in contents(stream) for new in change(*old)]
        stream.write_bytes(stream.read_bytes()[:PREAMBLE] + b"".join(changed))
    return path


def copy_with_fields(name, folder, edit):
    """As for `edit_fields`. A path starts with the kind of the record."""

    def change(kind, payload):
        is_message = kind in SHAPES
        return [
            (kind, edit_fields(payload, SHAPES[kind], edit, (kind,)) if is_message else payload)
        ]

    return copy(name, folder, change)
