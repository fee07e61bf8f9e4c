"""The exceptions, and the warning."""

from __future__ import annotations

import os
import sys

from profiler import _native
from profiler._base.paths import PACKAGE
from profiler._base.printable import printable

TYPE_CHECKING = False  # Importing typing takes as long as starting Python.
if TYPE_CHECKING:
    from collections.abc import Collection

    from profiler._counters.samples import Samples
    from profiler._repeats.repeats import Repeats

# The only messages of the C library that have several lines start each with this.
_REFUSAL = "Cannot count "
_MOST_COMPARED = 5000


class Lines(str):
    """A message of several lines. In any other, a line break is part of a name, and is escaped."""

    @staticmethod
    def of(*parts: str) -> Lines:
        return Lines("\n".join(map(as_text, parts)))


def as_text(message: str) -> str:
    """Messages quote names and paths, and a traceback or a warning takes them to the terminal."""
    return message if isinstance(message, Lines) else printable(message)


class ProfilerError(RuntimeError):
    """A measurement failed. `args[0]` names the cause and the remedy."""

    #: The system's error number, where there is one.
    errno: int | None = None
    #: The rows that `run()` had received when it failed.
    data: Samples | None = None
    #: Likewise, the runs that `repeat()` had made.
    repeats: Repeats | None = None

    def __init__(self, *args: object) -> None:
        super().__init__(*(as_text(each) if isinstance(each, str) else each for each in args))


class ArgumentError(ProfilerError, ValueError):
    """An argument has the right type, and a value that makes no sense."""


class UnknownEventError(ProfilerError):
    """A name is misspelt or malformed."""


class UnsupportedEventError(ProfilerError):
    """Real events can't be counted here, or not by this user."""


class LaunchError(ProfilerError):
    """The program is missing or can't be executed."""


class DaemonError(ProfilerError):
    """perfloomd could not start, or was killed."""


class RecordingError(ProfilerError):
    """A recording can't be written or opened."""


class MissingNameError(KeyError):
    """Of a mapping. `in` and `get` raise it too, so like names are sought only for printing."""

    def __init__(self, name: object, names: Collection[str], noun: str) -> None:
        super().__init__(name)
        self._names = names
        self._noun = noun

    def __reduce__(self) -> tuple[type[KeyError], tuple[object, ...]]:
        return KeyError, self.args

    def __str__(self) -> str:
        from difflib import get_close_matches

        from profiler._base.plain_text import listed

        missing, text = f"No {self._noun} is named {self.args[0]!r}.", str(self.args[0])
        if not self._names:
            return f"{missing} None was recorded."
        like = [name for name in self._names if text.strip().lower() in name.lower()]
        if near := like or get_close_matches(text, [*self._names][:_MOST_COMPARED]):
            return f"{missing} The nearest names are: {listed([*map(repr, near)])}."
        return f"{missing} The names are: {listed([*map(repr, self._names)])}."


class ProfilerWarning(RuntimeWarning):
    """A measurement goes on without some of its events, or a recording is damaged."""


def warn(message: str) -> None:
    """Warns from the user's line, however deep in this package the call is."""
    import warnings

    package = PACKAGE + os.sep
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        level, frame = level + 1, frame.f_back
    warnings.warn(as_text(message), ProfilerWarning, stacklevel=level)


def from_native(fault: int, errno: int, message: str) -> ProfilerError:
    """The exception for a `struct loom_error`. The extension module calls this."""
    kinds: dict[int, type[ProfilerError]] = {
        _native.FAULT_ARGUMENT: ArgumentError,
        _native.FAULT_UNKNOWN_EVENT: UnknownEventError,
        _native.FAULT_UNSUPPORTED: UnsupportedEventError,
        _native.FAULT_LAUNCH: LaunchError,
        _native.FAULT_DAEMON: DaemonError,
        _native.FAULT_RECORDING: RecordingError,
    }
    first, *others = message.split(f"\n{_REFUSAL}")
    if others:
        message = Lines.of(first, *(_REFUSAL + other for other in others))
    error = kinds.get(fault, ProfilerError)(message)
    error.errno = errno
    return error


def missing_extra(feature: str, extra: str, package: str | None = None) -> ProfilerError:
    return ProfilerError(
        f"{feature} needs {package or extra}. Install it: pip install 'perfloom[{extra}]'"
    )


def require_extra(feature: str, extra: str, package: str | None = None) -> None:
    try:
        __import__(package or extra)
    except ImportError:
        raise missing_extra(feature, extra, package) from None
