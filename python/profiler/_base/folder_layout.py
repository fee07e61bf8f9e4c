"""Where ranks and repeats are in NAME.loom: launch-ID/rank-N and run-N.loom. See docs/format.md."""

from __future__ import annotations

import os

from profiler import _native
from profiler._base import rank_environment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_LAUNCH, _RANK, _HOST, _STARTED = "launch-", "rank-", "host-", "started"
PLANNED = "planned-"


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def numbered(folder: str, prefix: str, suffix: str = "") -> list[int]:
    names = (name for name in _names(folder) if name.startswith(prefix) and name.endswith(suffix))
    rests = (name[len(prefix) :].removesuffix(suffix) for name in names)
    return sorted(int(rest) for rest in rests if rest.isascii() and rest.isdecimal())


def _latest_or_next(recording: str, prefix: str, is_over: Callable[[str], bool]) -> str:
    while True:
        numbers = numbered(recording, prefix) or [0]
        step = is_over(f"{recording}/{prefix}{numbers[-1]}")
        # Otherwise another rank has just begun the next, and may have moved this one away.
        if numbers == (numbered(recording, prefix) or [0]):
            return f"{prefix}{numbers[-1] + step}"


def _is_signed_otherwise(path: str, signature: str) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read(100) not in (b"", signature.encode())
    except OSError:
        return False


def key() -> str:
    """Alike for the ranks of this launch. Its identity can hold the key to the job's transports."""
    from hashlib import sha256

    return sha256(
        os.fsencode(f"{rank_environment.identity()} {rank_environment.size()}")
    ).hexdigest()[:16]


def place(recording: str) -> tuple[str, str | None, str | None]:
    """This rank's folder, and the file and the text with which it signs for its host."""
    rank = f"{_RANK}{rank_environment.rank()}"
    identity, host, signature = rank_environment.identity(), None, None
    launch = _LAUNCH + key()
    if not identity:
        # With nothing to tell launches apart, a rank that comes again starts the next one.
        launch = _latest_or_next(recording, f"{launch}-", lambda at: os.path.exists(f"{at}/{rank}"))
    elif signer := rank_environment.signature():
        host, signature = _HOST + signer[0], signer[1]
        launch = _latest_or_next(
            recording, f"{launch}-", lambda at: _is_signed_otherwise(f"{at}/{host}", signer[1])
        )
    return f"{recording}/{launch}/{rank}", host, signature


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
    ranks = (rank for rank in numbered(launch, _RANK) if rank <= rank_environment.MOST_RANKS)
    return {rank: f"{launch}/{_RANK}{rank}" for rank in ranks}


def is_recording(folder: str) -> bool:
    return any(name.startswith(("samples-", _LAUNCH, PLANNED)) for name in _names(folder))


def has_repeats(recording: str) -> bool:
    return bool(numbered(recording, PLANNED))


def run_numbers(recording: str) -> list[int]:
    return numbered(recording, "run-", ".loom")


def run_folder(recording: str, number: int) -> str:
    return os.path.join(recording, f"run-{number}.loom")
