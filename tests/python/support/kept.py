"""The recordings of the first release, and ways to change a copy without the product's help."""

import shutil
from pathlib import Path

from helpers import CHECKOUT
from streams import HEAD, PREAMBLE, field, fields_of, frame, records

FIRST = CHECKOUT / "tests" / "recordings" / "first"
NAMES = sorted(path.stem for path in FIRST.glob("*.loom"))

#: For each kind of record that has fields, the tags of the messages in it, and of those in them.
SHAPES = {kind: {} for kind in (1, 3, 6, 7, 8, 12, 15, 19)} | {
    2: {4: {10: {}}, 5: {}, 12: {2: {}, 6: {6: {}}}, 13: {}},
    9: {3: {}},
    10: {1: {}, 4: {3: {}}},
    14: {6: {}, 7: {}},
    16: {tag: {} for tag in range(1, 6)},
}


def edit_fields(payload, shape, edit, path):
    """Calls `edit(path, fields)` for each message. The fields are a list of tags and values."""
    fields = [
        (tag, edit_fields(value, shape[tag], edit, (*path, tag)) if tag in shape else value)
        for tag, value in fields_of(payload)
    ]
    edit(path, fields)
    return b"".join(field(*pair) for pair in fields)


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
