"""Checks what users pass in, and puts it into the form that the C library takes."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping

from profiler import _native
from profiler._base.errors import ArgumentError, ProfilerError, UnknownEventError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol, SupportsFloat, TypeAlias

    class HasFileno(Protocol):
        def fileno(self) -> int: ...

    Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
    Redirection: TypeAlias = int | HasFileno | Path | None

# As in the subprocess module, which is slow to import.
_PIPE, _STDOUT, _DEVNULL = -1, -2, -3
_INHERIT = -1


def _wrong_type(what: str, wanted: str, value: object) -> TypeError:
    return TypeError(f"{what} must be {wanted}, not {type(value).__name__}.")


def text(value: object, what: str) -> str:
    if not isinstance(value, str | bytes | os.PathLike):
        raise _wrong_type(what, "a string or a path", value)
    decoded = os.fsdecode(value)
    if "\0" in decoded:
        raise ArgumentError(f"{what} holds a NUL character, which Linux can't pass on. Remove it.")
    return decoded


def absolute(path: str, *, follows_links: bool = False) -> str:
    try:
        return os.path.realpath(path) if follows_links else os.path.abspath(path)
    except OSError as cause:
        is_gone = isinstance(cause, FileNotFoundError)
        state = "has been removed" if is_gone else f"has no path ({cause.strerror})"
        error = ProfilerError(
            f"Cannot tell where {path!r} is: the working directory {state}. Change to another, or "
            "give an absolute path."
        )
        error.errno = cause.errno
        raise error from None


def _items(value: object, what: str, example: str) -> list[object]:
    if isinstance(value, str | bytes | os.PathLike):
        raise TypeError(f"{what} must be a list, not one string. Write it like {example}.")
    if not isinstance(value, Iterable) or isinstance(value, Mapping):
        raise _wrong_type(what, f"a list such as {example}", value)
    return list(value)


def texts(value: object, what: str, example: str) -> list[str]:
    return [text(item, f"{what}[{i}]") for i, item in enumerate(_items(value, what, example))]


def command(program_args: object) -> list[str]:
    words = program_args.split() if isinstance(program_args, str) else []
    argv = texts(program_args, "program_args", repr(words or ["/bin/sleep", "1"]))
    if not argv or not argv[0]:
        raise ArgumentError("program_args names no program. Write it like ['/bin/sleep', '1'].")
    return argv


def refuse_times_of_perf(name: str) -> None:
    """perf takes these for events, though the kernel has no such counters."""
    if name.partition(":")[0].strip().lower() in ("duration_time", "user_time", "system_time"):
        raise UnknownEventError(
            f"{name.strip()!r} is not an event. Leave it out: the totals always end with the "
            "elapsed, user and system time."
        )


def event_name(name: object, where: str) -> str:
    if not isinstance(name, str):
        raise _wrong_type(f"An event in {where}", "a name", name)
    if not name.strip():
        raise ArgumentError(f"{where} has an empty event name. Remove it.")
    refuse_times_of_perf(name)
    return text(name, f"An event in {where}")


def groups(events_groups: object, what: str = "events_groups") -> list[list[str]]:
    example = "[['task-clock'], ['cycles', 'instructions']]"
    checked = []
    for index, group in enumerate(_items(events_groups, what, example)):
        where = f"{what}[{index}]"
        names = [group] if isinstance(group, str | int) else _items(group, where, "['cycles']")
        if not names:
            raise ArgumentError(f"{where} is empty. Name an event in it, or remove it.")
        checked.append([event_name(name, where) for name in names])
    if not checked:
        raise ArgumentError(f"{what} is empty. Write it like {example}.")
    check_event_count(sum(map(len, checked)))
    return checked


def wanted(groups: list[list[str]]) -> list[_native.Wanted]:
    return [{"name": name, "group": index} for index, group in enumerate(groups) for name in group]


def probe_settings(events: object, scope: object, what: str) -> _native.ProbeSettings:
    """Unlike a run, regions may have no events."""
    if not isinstance(scope, str):
        raise _wrong_type("The scope of regions", "'process' or 'thread'", scope)
    if (word := scope.strip().lower()) not in ("process", "thread"):
        raise ArgumentError(f"{scope!r} is no scope of regions. Give 'process' or 'thread'.")
    given = [] if events is None else _items(events, what, "['task-clock', 'page-faults']")
    return {
        "is_wanted": True,
        "events": wanted(groups(given, what)) if given else [],
        "per_thread": word == "thread",
    }


def check_event_count(count: int) -> None:
    if count > _native.MAX_EVENTS:
        raise ArgumentError(
            f"There are {count} events, and the limit is {_native.MAX_EVENTS}. "
            "Spread them over several runs."
        )


def environment(env: object) -> list[str]:
    if not isinstance(env, Mapping):
        raise _wrong_type("env", "a mapping of names to values", env)
    variables = []
    for key, value in env.items():
        name = text(key, "A name in env")
        if not name or "=" in name:
            raise ArgumentError(f"{name!r} in env can't name a variable. Use a name without '='.")
        variables.append(f"{name}={text(value, f'env[{name!r}]')}")
    return variables


def _seconds(value: SupportsFloat, what: str) -> float:
    if isinstance(value, bool) or not hasattr(value, "__float__"):
        raise _wrong_type(what, "a number of seconds, or None", value)
    try:
        seconds = float(value)
    except OverflowError:
        seconds = 1e300
    if seconds != seconds:
        raise ArgumentError(f"{what} is NaN. Give a number of seconds, or None.")
    return seconds


def _nanoseconds(seconds: float, what: str) -> int:
    if seconds * 1e9 > _native.LONGEST_TIME_NS:
        raise ArgumentError(f"{what} is longer than the limit of 31 years. For none, give None.")
    return round(seconds * 1e9)


def period_ns(sample_period: SupportsFloat | None) -> int:
    """0 stands for the final row alone."""
    seconds = -1 if sample_period is None else _seconds(sample_period, "sample_period")
    if seconds <= 0:
        return _native.SHORTEST_PERIOD_NS if seconds == 0 else 0
    period = _nanoseconds(seconds, "sample_period")
    if period < _native.SHORTEST_PERIOD_NS:
        raise ArgumentError(
            f"A sample period of {seconds * 1e6:g} microseconds is too short. The shortest is 10 "
            "microseconds (1e-5 seconds), which 0 also stands for."
        )
    return period


def timeout_ns(timeout: SupportsFloat | None) -> int:
    """0 stands for none."""
    seconds = float("inf") if timeout is None else _seconds(timeout, "timeout")
    if seconds <= 0:
        raise ArgumentError(f"A timeout of {seconds:g} is not above 0. For none, give None.")
    return 0 if seconds == float("inf") else max(1, _nanoseconds(seconds, "timeout"))


def every(value: object) -> tuple[str, int]:
    example = "a pair such as ('page-faults', 1000)"
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise _wrong_type("every", example, value)
    name, count = event_name(value[0], "every"), value[1]
    if isinstance(count, bool) or not hasattr(count, "__float__"):
        raise _wrong_type("The count in every", "a number", count)
    if not 1 <= count < 2**63 or count != int(count):
        raise ArgumentError(
            f"The count in every is {count}. Give a whole number from 1 to {2**63 - 1:,}."
        )
    return name, int(count)


def whole_number(value: object, what: str, least: int, most: int = 2**62) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise _wrong_type(what, "a whole number", value)
    number: int = value.__index__()
    if not least <= number <= most:
        limit = f"at least {least:,}" if number < least else f"at most {most:,}"
        raise ArgumentError(f"{what} is {number:,}, and must be {limit}.")
    return number


def recording_path(path: object) -> str:
    """As `load` takes it."""
    from profiler._base import rank_environment

    name = rank_environment.expand(text(path, "The recording's path"))
    if os.path.basename(name.rstrip("/")) in ("", ".", ".."):
        raise ArgumentError(f"{name!r} can't name a recording. Give a name such as run.loom.")
    name = absolute(os.path.expanduser(name))
    return name if name.lower().endswith(".loom") else f"{name}.loom"


class RunFolder(str):
    """The path of one of several repeats, which no rank shares."""


def destination(path: object, rotate: object = None, keep: object = None) -> _native.Destination:
    """Under a launcher, its path is that of the rank's folder inside the recording."""
    from profiler._base import folder_layout, rank_environment

    name = recording_path(path)
    if keep is not None and rotate is None:
        raise ArgumentError("To keep only the newest parts, also give the size at which to rotate.")
    size = rank_environment.size()
    is_shared = size != 1 and "{rank}" not in text(path, "The recording's path")
    is_shared &= not isinstance(path, RunFolder)
    folder, host, signature = folder_layout.place(name) if is_shared else (name, None, None)
    return {
        "path": folder,
        "host": host,
        "signature": signature,
        "is_shared": is_shared,
        "rank": rank_environment.rank(),
        "rank_count": 0 if size == 1 else size or 0,
        "part_bytes": 0
        if rotate is None
        else whole_number(rotate, "rotate", _native.SMALLEST_PART),
        "keep_parts": 0 if keep is None else whole_number(keep, "keep", 1),
        "umask": 0,
    }


def job_name(value: object) -> str:
    from profiler._base import rank_environment

    if not isinstance(value, str):
        raise _wrong_type("A job's name", "a string", value)
    name = rank_environment.expand(value.strip())
    is_plain = name.isprintable() and "/" not in name and not name.startswith(("-", "~"))
    if not is_plain or not 0 < len(name.encode()) <= _native.MAX_JOB_NAME:
        raise ArgumentError(
            f"{value[:80]!r} can't name a job. Use 1 to {_native.MAX_JOB_NAME} bytes of printable "
            "text, without a slash, and starting with neither - nor ~."
        )
    return name


def redirection(value: Redirection, what: str) -> Redirection:
    if isinstance(value, bool) or not (
        value is None
        or isinstance(value, int | str | bytes | os.PathLike)
        or hasattr(value, "fileno")
    ):
        raise _wrong_type(what, "a file, a descriptor or a path", value)
    if value == _PIPE or (value == _STDOUT and what != "stderr"):
        raise ArgumentError(f"{what} can't be that constant. Give a file, or an end of os.pipe().")
    return value


def _open_redirection(value: Redirection, what: str) -> int:
    if value is None:
        return _INHERIT
    if value == _DEVNULL:
        value = os.devnull
    try:
        if isinstance(value, int):
            return os.dup(value)
        if isinstance(value, str | bytes | os.PathLike):
            flags = os.O_RDONLY if what == "stdin" else os.O_WRONLY | os.O_CREAT | os.O_TRUNC
            return os.open(value, flags, 0o666)
        if what != "stdin" and hasattr(value, "flush"):
            value.flush()
        return os.dup(value.fileno())
    except (OSError, ValueError, OverflowError) as error:
        from profiler._base.shortages import remedy

        advice = remedy(error, "Give a real, open file, a descriptor or a path.")
        raise ArgumentError(f"{what} can't be used: {error}. {advice}") from None


class Streams:
    """The target's three descriptors for a `with` block, with -1 for each that is inherited."""

    def __init__(self, stdin: Redirection, stdout: Redirection, stderr: Redirection) -> None:
        self._given = stdin, stdout, stderr
        self._fds: list[int] = []

    def __enter__(self) -> tuple[int, int, int]:
        stdin, stdout, stderr = self._given
        fds = self._fds
        try:
            fds.append(_open_redirection(stdin, "stdin"))
            fds.append(_open_redirection(stdout, "stdout"))
            if stderr == _STDOUT:
                stderr = 1 if stdout is None else fds[1]
            fds.append(_open_redirection(stderr, "stderr"))
        except BaseException:
            self.__exit__()
            raise
        # One path opened twice would have two offsets, and the streams would overwrite each other.
        is_path = isinstance(stderr, str | bytes | os.PathLike)
        if is_path and fds[1] >= 0 and os.path.sameopenfile(fds[1], fds[2]):
            os.dup2(fds[1], fds[2], inheritable=False)
        return fds[0], fds[1], fds[2]

    def __exit__(self, *exception: object) -> None:
        for fd in self._fds:
            if fd >= 0:
                os.close(fd)


def check_not_recorded(output: str) -> None:
    """Refuses an output that would replace one of a recording's own files."""
    folder, name = os.path.split(absolute(output, follows_links=True))
    if name.endswith((".stream", ".tail")) and ".loom" in folder and os.path.exists(output):
        raise ArgumentError(f"{output} is part of a recording. Give another path.")
