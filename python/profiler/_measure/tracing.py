"""Records the calls of this process and its children."""

from __future__ import annotations

import atexit
import os
import sys

from profiler import _native
from profiler._base import checks
from profiler._base.errors import ArgumentError, ProfilerError, warn
from profiler._base.paths import inside
from profiler._counters.catalogue import refusals_of
from profiler._counters.summary import describe_refusals
from profiler._probes.call_rules import call_settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from profiler._base.checks import Path

#: Makes a Python that starts look for a recording. See perfloom-trace.pth.
VARIABLE = "PERFLOOM_TRACE"
LIBRARY = inside("lib/libperfloom.so")
#: AddressSanitizer's shared runtime ends a program unless the path of the first library has its
#: name, lest another one hide malloc() from it. Ours hides nothing. The option that says so would
#: be lost in any child that sets ASAN_OPTIONS. The file itself must not have that name, or the
#: static runtime takes it for a rival.
PRELOADED = inside("libclang_rt.asan-may-follow/../lib/libperfloom.so")
#: The loader of 32-bit programs would complain of that on their standard error. So where there is
#: one, each loader is sent to the folder of its own platform, and that one finds an empty library.
if os.path.exists("/lib/ld-linux.so.2") and os.path.exists(inside("lib/i686/libperfloom.so")):
    PRELOADED = os.path.join(os.path.dirname(PRELOADED), "$PLATFORM", "libperfloom.so")

#: The recordings of this process's running `trace`s.
_running: list[str] = []


def _announced() -> list[str]:
    """The entries of the variable. A path may have a line break too, but hardly before a slash."""
    first, *others = os.environ.get(VARIABLE, "").split("\n/")
    return [*filter(None, [first]), *(f"/{other}" for other in others)]


def _announce(entries: list[str]) -> None:
    """Tells the children to come which recordings to join."""
    if entries:
        os.environ[VARIABLE] = "\n".join(entries)
    else:
        os.environ.pop(VARIABLE, None)
    if paths := [entry for entry in entries if entry.startswith("/")]:
        _inherited_by_processes()[VARIABLE] = _Invitation(paths)
    else:
        _inherited_by_processes().pop(VARIABLE, None)


def _attempt(function: Callable[..., object], *arguments: str) -> None:
    try:  # noqa: SIM105 - contextlib would slow `import profiler` down, and show in traces.
        function(*arguments)
    except Exception:  # noqa: BLE001
        pass


def _join(paths: list[str]) -> _Invitation:
    os.environ[VARIABLE] = "\n".join(dict.fromkeys([*_announced(), *paths]))
    # If Python refuses the hooks, the child still has its work to do.
    for path in paths:
        _attempt(_native.tracer_join, path)
    return _Invitation(paths)


class _Invitation:
    """Unpickling it joins traces. That reaches the children of a forkserver which was running
    before them, and so has neither their environment nor their hooks."""

    def __init__(self, paths: list[str]) -> None:
        self.paths = paths

    def __reduce__(self) -> tuple[Callable[[list[str]], _Invitation], tuple[list[str]]]:
        return _join, (self.paths,)


def _inherited_by_processes() -> dict[str, Any]:
    multiprocessing = sys.modules.get("multiprocessing.process")
    return getattr(multiprocessing.current_process(), "_config", {}) if multiprocessing else {}


class Tracer:
    """One trace, from its start to `stop()`."""

    def __init__(self, settings: _native.ProbeSettings, destination: _native.Destination) -> None:
        self.path = destination["path"]
        # First, or the hooks of an outer trace would put the calls of os.environ into this one.
        others = _announced()
        try:
            _announce([*others, self.path])
            self.live = _native.live_totals_open(settings, False, destination)
        except BaseException:
            _announce(others)
            raise
        try:
            _native.tracer_update()
        except BaseException as error:
            self.stop()
            if isinstance(error, MemoryError) or not isinstance(error, Exception):
                raise
            if isinstance(error, NotImplementedError):
                raise ProfilerError(str(error)) from None
            raise ProfilerError(
                f"Python refuses the tracer's hooks ({error}). Stop other profilers and debuggers."
            ) from None

    def stop(self) -> None:
        """Raises RecordingError if not all could be written."""
        try:
            # If another tool has taken the hooks, this says so while the recording is open.
            _attempt(_native.tracer_update)
            _native.live_totals_stop(self.live)
        finally:
            # Hooks that Python won't let go of have nothing left to record.
            _attempt(_native.tracer_update)
            _announce([entry for entry in _announced() if entry != self.path])


class trace:
    """Records each call's entry and exit during the `with` block, in all threads and children.

    Args:
        output: The recording. `load(output).calls` has each function's calls and times.
        events: Also read these counters, for the calling thread, at each entry and exit.
        include: Record only these modules and functions, such as "numpy" or "app:solve*".
        exclude: Leave these out. Their time goes to their callers.
        c_calls: Record Python's calls of C functions too.
        timeline: With False, keep only the call trees, in a recording that stays small.
    """

    def __init__(
        self,
        output: Path = "run.loom",
        *,
        events: Iterable[str | Iterable[str]] | None = None,
        include: str | Iterable[str] | None = None,
        exclude: str | Iterable[str] | None = None,
        c_calls: bool = False,
        timeline: bool = True,
    ) -> None:
        self._destination = checks.destination(output)
        self._settings = checks.probe_settings(events, "thread", "events")
        self._settings["calls"] = call_settings(
            include,
            exclude,
            c_calls=bool(c_calls),
            native=True,
            has_readings=bool(self._settings["events"]),
            timeline=bool(timeline),
        )
        self._tracer: Tracer | None = None
        #: Of the recording, as `load` takes it.
        self.path = checks.recording_path(output)

    def start(self) -> trace:
        if self._tracer:
            raise ArgumentError("This trace is running already. Call stop() first.")
        names = [wanted["name"] for wanted in self._settings["events"]]
        reasons = refusals_of(names)
        if 0 < len(reasons) < len(set(names)):
            warn(describe_refusals(reasons, "The other events are measured."))
        # That also keeps it running if the program drops it.
        atexit.register(self.stop)
        self._show(True)
        try:
            self._tracer = Tracer(self._settings, self._destination)
        except BaseException:
            self._show(False)
            raise
        return self

    def stop(self) -> None:
        """A recording that could not be written gives a warning, so that the program goes on."""
        tracer, self._tracer = self._tracer, None
        try:
            if tracer:
                tracer.stop()
        except ProfilerError as error:
            warn(str(error))
        finally:
            atexit.unregister(self.stop)
            if tracer:
                self._show(False)

    def _show(self, is_running: bool) -> None:
        (_running.append if is_running else _running.remove)(self._destination["path"])
        _native.tracer_show("\n".join(_running))

    def __enter__(self) -> trace:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()


def variables_of(env: Iterable[str | bytes]) -> dict[str, str]:
    pairs = (os.fsdecode(variable).partition("=") for variable in env)
    return {name: value for name, _, value in pairs}


def environment_for_calls(env: Iterable[str | bytes], native: bool) -> list[str]:
    """What `perfloom record --calls` adds to the program's environment."""
    variables = variables_of(env)
    variables[VARIABLE] = "-"
    if native:
        add_preload(variables, PRELOADED)
    return environment_of(variables)


def environment_of(variables: dict[str, str]) -> list[str]:
    """musl's loader ends a program into which it has loaded a library that needs glibc, but goes on
    if it finds no file. So where it is installed, ours get a path that only glibc can follow."""
    has_musl = os.path.exists(f"/lib/ld-musl-{os.uname().machine}.so.1")
    if has_musl and "LD_PRELOAD" in variables:
        entries = (
            f"/$LIB/../../..{entry}" if _is_plain_path_of_ours(entry) else entry
            for entry in variables["LD_PRELOAD"].split(":")
        )
        variables = {**variables, "LD_PRELOAD": ":".join(entries)}
    return [f"{name}={value}" for name, value in variables.items()]


def _is_plain_path_of_ours(entry: str) -> bool:
    is_plain = entry.startswith("/") and "$" not in entry and " " not in entry
    return is_plain and os.path.basename(entry).startswith("libperfloom")


def add_preload(variables: dict[str, str], library: str) -> None:
    if " " in library or ":" in library:
        # LD_PRELOAD has no way to quote these.
        folder, library = os.path.split(library)
        variables["LD_LIBRARY_PATH"] = _after(variables.get("LD_LIBRARY_PATH"), folder)
    variables["LD_PRELOAD"] = _after(variables.get("LD_PRELOAD"), library)


def _after(others: str | None, entry: str) -> str:
    return f"{others}:{entry}" if others else entry


trace.__module__ = "profiler"
