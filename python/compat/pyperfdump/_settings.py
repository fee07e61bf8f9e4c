"""The PDUMP_* variables. One that is blank counts as unset."""

from __future__ import annotations

import importlib
import os
import re
from collections.abc import Callable

import _perfloom_boot
from pyperfdump._messages import error

with _perfloom_boot.OwnPackage():
    from profiler import list_events
    from profiler._base.errors import missing_extra

_CODE = re.compile(r"[+-]?(?:(0[xX][0-9a-fA-F]{1,16})|[0-9]{1,20})")


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _split(text: str) -> list[str]:
    given = os.environ.get("PDUMP_DELIMITER", "")
    delimiter = re.escape(given.strip() or given or ",")
    # The commas in cpu/event=0x3c,umask=0/ are part of the name.
    item = rf"\s*((?:[\w.-]+/[\w.=,-]*/)?.*?)\s*(?:{delimiter}|\Z)"
    return [name for name in re.findall(item, text, re.DOTALL) if name]


def delimiter_advice(item: str, is_known: Callable[[str], object]) -> str | None:
    """For an item that makes no sense whole, and would if it were split at another character."""
    for delimiter in ":;,|+ ":
        parts = [part.strip() for part in item.split(delimiter) if part.strip()]
        if len(parts) > 1 and all(map(is_known, parts)):
            return f"it is a list. Set PDUMP_DELIMITER={delimiter!r}, which then separates it."
    return None


def _presets(codes: list[str], complain: Callable[[str], None]) -> list[str]:
    """The file has the presets' names, however their codes were written."""
    known = {
        int(found[1], 16): event.name
        for event in list_events("PAPI_*")
        if (found := re.match(r"Preset (0x\w+):", event.description))
    }
    names = []
    for code in codes:
        found = _CODE.fullmatch(code)
        number = int(code, 16 if found[1] else 10) if found else 0
        if name := known.get(number + 2**32 if number < 0 else number):
            names.append(name)
        elif advice := delimiter_advice(code, _CODE.fullmatch):
            complain(f"Cannot count {code}: {advice}")
        else:
            complain(
                f"Cannot count {code}: it is not the code of a PAPI preset, such as 0x80000032. "
                "Give other events by name, in PDUMP_EVENTS."
            )
    return names


def events(complain: Callable[[str], None]) -> list[str]:
    if text := _variable("PDUMP_EVENTS"):
        names = _split(text)
    elif text := _variable("PDUMP_CODES"):
        names = _presets(_split(text), complain)
    else:
        raise error(
            "Neither PDUMP_EVENTS nor PDUMP_CODES is set. Name the events to count, as in "
            "PDUMP_EVENTS=task-clock,page-faults."
        )
    return list(dict.fromkeys(names))


def _has_h5py() -> bool:
    try:
        importlib.import_module("h5py")
    except ImportError:
        return False
    return True


def wants_hdf5() -> bool:
    given = _variable("PDUMP_OUTPUT_FORMAT")
    if not given:
        return _has_h5py()
    if given.lower() == "csv":
        return False
    if given.lower() not in ("hdf5", "h5"):
        raise error(f"PDUMP_OUTPUT_FORMAT is {given!r}, which is no format. Set it to csv or hdf5.")
    if not _has_h5py():
        raise error(*missing_extra("PDUMP_OUTPUT_FORMAT=hdf5", "hdf5", "h5py").args)
    return True


def path(ending: str) -> str:
    """It is absolute, so the script may change its directory."""
    folder, name = _variable("PDUMP_DUMP_DIR"), _variable("PDUMP_FILENAME") or "perf_dump"
    given = os.path.expanduser(f"{folder}/{name}" if folder else name) + ending
    try:
        return os.path.realpath(given)
    except FileNotFoundError:
        raise error(
            "The working directory has been removed. Set PDUMP_DUMP_DIR to an absolute path."
        ) from None
