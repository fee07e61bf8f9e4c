"""The sums of the calls as Python objects, and as a file."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import sys
import time
from contextlib import suppress
from typing import Any

import _perfloom_boot
from mpiprof import _earlier
from mpiprof._wrappers import USUAL_NAME, Wrappers

with _perfloom_boot.OwnPackage():
    from profiler import ProfilerError
    from profiler._outputs.exports import drafts

_cleared: set[str] = set()


def by_line(
    wrappers: Wrappers,
) -> dict[tuple[str, tuple[tuple[str, int]]], dict[str, float]]:
    lines: dict[tuple[str, tuple[tuple[str, int]]], dict[str, float]] = {}
    for (name, file, line, _), count, total, _, before in wrappers.statistics.read()[3]:
        sums = {"count": count, "durations": total / 1e9, "since_last_call": before / 1e9}
        earlier = lines.get((name, ((file, line),)), {})
        lines[name, ((file, line),)] = {key: sums[key] + earlier.get(key, 0) for key in sums}
    return {key: sums for key, sums in lines.items() if sums["count"]}


def last_end(wrappers: Wrappers) -> float:
    return time.time() - wrappers.statistics.read()[2] / 1e9


def _run(wrappers: Wrappers) -> str:
    """A launcher's name for its job can hold the key to the job's transports."""
    return wrappers.launch and hashlib.sha256(os.fsencode(wrappers.launch)).hexdigest()[:16]


def _content(wrappers: Wrappers) -> dict[str, Any]:
    inside, outside, _, sites = wrappers.statistics.read()
    operations: dict[str, dict[str, Any]] = {}
    for place, count, total, longest, before in sorted(sites, key=lambda site: -site[2]):
        if not count:  # another thread is in its first call
            continue
        name, file, line, function = place
        sums = operations.setdefault(name, {"count": 0, "total_time": 0.0, "sites": []})
        sums["count"] += count
        sums["total_time"] = round(sums["total_time"] + total / 1e9, 9)
        site = {"file": file, "line": line, "function": function, "count": count}
        times = {"total_time": total, "max_time": longest, "since_last_call": before}
        sums["sites"].append(site | {key: value / 1e9 for key, value in times.items()})
    return {
        "rank": wrappers.rank,
        "size": wrappers.size,
        "host": wrappers.host,
        "run": _run(wrappers),
        "total_mpi_time": inside / 1e9,
        "total_non_mpi_time": outside / 1e9,
        "operations": dict(sorted(operations.items(), key=lambda pair: -pair[1]["total_time"])),
    }


def pattern(path: str | os.PathLike[str] | None, prefix: str | None, suffix: str | None) -> str:
    if path is not None and prefix is not None:
        raise TypeError("write_statistics() takes a path or a prefix, not both.")
    name = None if path is None else os.fsdecode(path)
    # The original's first argument is the prefix, and no file's name ends like that.
    if prefix is not None or suffix is not None or (name or "").endswith(("_", "-", ".")):
        start = next(text for text in (name, prefix, "MPIprofile.") if text is not None)
        if suffix is not None or prefix is not None or not os.path.isdir(start):
            return f"{start}{{rank}}{'.out' if suffix is None else suffix}"
    if name and (name.endswith("/") or os.path.isdir(name)):
        return os.path.join(name, USUAL_NAME)
    return name or USUAL_NAME


def make_way(wrappers: Wrappers, name: str) -> None:
    """Sets aside what earlier launches wrote under a name with {rank}, once in each process."""
    name = drafts.full_path(name)
    if "{rank}" not in name or name in _cleared:
        return
    _cleared.add(name)

    def is_earlier(path: str) -> bool:
        try:
            with open(path, "rb") as file:
                theirs = json.load(file)
            if "total_mpi_time" not in theirs:
                return False
            # Where launches have no names, a rank still knows that it has not written yet.
            is_own = not wrappers.launch and theirs["rank"] == wrappers.rank
            return is_own or (theirs["run"], theirs["size"]) != (_run(wrappers), wrappers.size)
        except (ValueError, LookupError, TypeError, RecursionError):
            return False

    _earlier.set_aside(name.replace("{rank}", str(wrappers.rank)), is_earlier)
    _earlier.set_others_aside(name, wrappers.rank, wrappers.size, is_earlier)


def _is_a_peers(text: bytes, content: dict[str, Any]) -> bool:
    try:
        theirs = json.loads(text)
        return bool(theirs["run"] == content["run"] and theirs["rank"] != content["rank"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return False


def _claim(draft: str, path: str, content: dict[str, Any]) -> bool:
    """Gives the draft that name, unless another rank of this run has taken it."""
    with suppress(OSError):  # It exists, or the file system has no links.
        os.link(draft, path)
        return True
    with suppress(FileNotFoundError, PermissionError):
        while True:
            with open(path, "r+b") as file:
                with suppress(OSError):
                    fcntl.flock(file, fcntl.LOCK_EX)
                if not os.path.samestat(os.fstat(file.fileno()), os.stat(path)):
                    continue
                if _is_a_peers(file.read(), content):
                    return False
                os.replace(draft, path)
                return True
    os.replace(draft, path)
    return True


def write(wrappers: Wrappers, name: str) -> str:
    content = _content(wrappers)
    path = drafts.full_path(name.replace("{rank}", str(wrappers.rank)))
    if os.path.exists(path) and not os.path.isfile(path):
        raise ProfilerError(f"Cannot write to {path}, which is no plain file. Name a file.")
    make_way(wrappers, name)
    # Only the files can tell whether the ranks were given one name, or each its own.
    may_be_shared = "{rank}" not in name and wrappers.size > 1 and wrappers.launch
    draft = drafts.draft_beside(path)
    try:
        with drafts.explained(path):
            with open(draft, "x", encoding="ascii") as file:
                file.write(json.dumps(content, indent=1) + "\n")
            if not may_be_shared:
                os.replace(draft, path)
            elif not _claim(draft, path, content):
                stem, ending = os.path.splitext(path)
                taken, path = path, f"{stem}.{wrappers.rank}{ending}"
                os.replace(draft, path)
                if sys.stderr:
                    sys.stderr.write(
                        f"mpiprof: Another rank has written {taken}, so this one wrote {path}. "
                        "Put {rank} into the name.\n"
                    )
    finally:
        with suppress(OSError):
            os.unlink(draft)
    _earlier.discard(path)
    return path
