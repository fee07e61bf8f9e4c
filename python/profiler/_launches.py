"""Where a launch's ranks are in a recording: NAME.loom/launch-ID/rank-N. See docs/format.md."""

from __future__ import annotations

import os

from profiler import _launcher, _native

_LAUNCH, _RANK, _STARTED = "launch-", "rank-", "started"


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _numbered(folder: str, prefix: str) -> list[int]:
    rests = (name[len(prefix) :] for name in _names(folder) if name.startswith(prefix))
    return sorted(int(rest) for rest in rests if rest.isascii() and rest.isdecimal())


def _unnamed_launch(recording: str, rank: str) -> str:
    """With nothing to tell launches apart, a rank that comes again starts the next one."""
    prefix = f"{_LAUNCH}of-{_launcher.size() or 0}-"
    while True:
        numbers = _numbered(recording, prefix) or [0]
        latest = f"{recording}/{prefix}{numbers[-1]}"
        comes_again = os.path.exists(f"{latest}/{rank}")
        # Otherwise another rank has just begun the next, and may have moved this one away.
        if numbers == (_numbered(recording, prefix) or [0]):
            return f"{prefix}{numbers[-1] + comes_again}"


def own_folder(recording: str) -> str:
    """Where this process's rank is to write."""
    from hashlib import sha256

    rank = f"{_RANK}{_launcher.rank()}"
    if identity := _launcher.identity():
        launch = _LAUNCH + sha256(os.fsencode(f"{identity} {_launcher.size()}")).hexdigest()[:16]
    else:
        launch = _unnamed_launch(recording, rank)
    return f"{recording}/{launch}/{rank}"


def meeting(destination: _native.Destination) -> str | None:
    """The folder that all ranks of the launch see."""
    return os.path.dirname(destination["path"]) if destination["is_shared"] else None


def recording_of(destination: _native.Destination) -> str:
    """The path of the whole recording, as `load` takes it."""
    return os.path.dirname(meeting(destination) or "") or destination["path"]


def rank_folders(recording: str) -> dict[int, str] | None:
    """Of the launch that started last, in the order of the ranks. None if there is no launch."""
    started = {}
    for name in _names(recording):
        try:
            if name.startswith(_LAUNCH):
                started[name] = os.stat(f"{recording}/{name}/{_STARTED}").st_mtime_ns
        except OSError:
            continue
    if not started:
        return None
    launch = os.path.join(recording, max(started, key=started.__getitem__))
    ranks = (rank for rank in _numbered(launch, _RANK) if rank <= _launcher.MOST_RANKS)
    return {rank: f"{launch}/{_RANK}{rank}" for rank in ranks}
