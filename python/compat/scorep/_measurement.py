"""Starts the measurement, joins it in a child, and writes its results."""

from __future__ import annotations

import os
import sys

import _perfloom_boot
from scorep import _directory, _environment, _state
from scorep._exit_writer import ExitWriter
from scorep._messages import SetupError, say
from scorep._options import Options
from scorep._probes import Probes
from scorep._results import Results

with _perfloom_boot.OwnPackage():
    from profiler import ProfilerError, _native
    from profiler._base import checks, folder_layout
    from profiler._counters.catalogue import check_event
    from profiler._measure import script_runner, tracing
    from profiler._probes import call_rules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from profiler._native import Destination, ProbeSettings
    from scorep._filter import Filter

_OWN_FUNCTIONS = ("scorep:*", "scorep.*", "_perfloom_boot.*")
_running: list[_Measurement] = []


def _read_filter(path: str) -> Filter | None:
    if not path:
        return None
    from scorep._filter import Filter  # it imports `re`, which takes longer than all else

    return Filter(path)


def _countable(names: list[str]) -> list[str]:
    usable = []
    for name in names:
        try:
            reason = check_event(name).reason
        except ProfilerError as error:
            reason = str(error)
        if reason:
            say(f"The metric {name} is left out: {reason}")
        else:
            usable.append(name)
    return usable


def _settings(options: Options, rules: Filter | None, timeline: bool) -> ProbeSettings:
    events = _countable(_environment.metrics())
    settings = checks.probe_settings(events, "thread", "the metrics")
    calls = settings["calls"] = call_rules.call_settings(
        None,
        None,
        c_calls=False,
        native=options.native,
        has_readings=bool(events),
        timeline=timeline,
    )
    for warning in rules.warnings if rules else ():
        say(warning)
    given = rules.rules if rules else []
    if any(rule["pattern"].startswith("_Z") for rule in given):
        say("The filter file has mangled C++ names, which match nothing. Write them demangled.")
    unwanted = ("*",) if options.is_dummy else _OWN_FUNCTIONS
    excluded = [call_rules.rule(pattern, False) for pattern in unwanted]
    calls["rules"] = [*given, *excluded, *call_rules.own_rules()]
    settings["has_mpi"] = options.has_mpi
    return settings


def _destination(results: Results) -> Destination:
    destination = checks.destination(results.recording)
    if results.size == 1:
        destination["path"], destination["is_shared"] = results.recording, False
    return destination


def _mpi4py_has_yet_to_finalize() -> bool:
    mpi = sys.modules.get("mpi4py.MPI")
    return bool(mpi and mpi.Is_initialized() and not mpi.Is_finalized())


class _Measurement:
    def __init__(self, options: Options, traces: bool, profiles: bool) -> None:
        self._owner = os.getpid()
        self._import_path = list(sys.path)
        is_verbose = _environment.flag("SCOREP_VERBOSE", False) or options.is_verbose
        rules = _read_filter(_environment.path("SCOREP_FILTERING_FILE"))
        settings = _settings(options, rules, timeline=traces)

        place = _directory.place()
        folder = _directory.create([options.script, options.instrumenter_file, __file__], *place)
        results = self._results = Results(folder, *place)
        results.keeps_files, results.is_verbose = options.keeps_files, is_verbose
        if profiles:
            name = _environment.text("SCOREP_PROFILING_BASE_NAME") or "profile"
            results.outputs["cubex"] = f"{name}.cubex"
        if traces:
            results.outputs["otf2"] = "traces.otf2"
        results.prepare()
        if is_verbose and not results.rank:
            say(f"The experiment directory is {folder}.")
        if rules:
            options.filter_file = results.share("scorep.filter", rules.content)
        os.environ[_perfloom_boot.HOOK] = f"{__name__}:join:{options.pack()}"
        destination = _destination(results)
        results.streams = os.path.relpath(destination["path"], results.recording)
        settings["meeting"] = folder_layout.meeting(destination)
        self._exit_writer = ExitWriter(results, self._import_path)
        self._ends_after_python = (
            options.has_mpi and self._exit_writer.is_armed and _native.at_exit_reserve()
        )
        try:
            results.begin()
            self._tracer = tracing.Tracer(settings, destination)
        except BaseException:
            results.withdraw()
            self._exit_writer.dismiss()
            raise
        _native.at_exit_set(self._tracer.live)
        _take_part(options, rules)

    def finish(self, is_exiting: bool) -> None:
        if os.getpid() != self._owner:
            return
        _state.switch(instruments=False)
        _state.probes = None
        os.environ.pop(_perfloom_boot.HOOK, None)
        # Finalizing now would pull MPI from under the objects that Python has yet to destroy.
        if is_exiting and self._ends_after_python and _mpi4py_has_yet_to_finalize():
            os.environ.pop(tracing.VARIABLE, None)
            return
        _native.at_exit_hold()
        problems = []
        # The recording then stays open for them.
        has_forks = is_exiting and self._exit_writer.has_forks_to_await()
        try:
            if not has_forks:
                self._tracer.stop()
        except ProfilerError as error:
            problems.append(str(error))
        theirs, sys.path = sys.path, self._import_path
        try:
            if not self._exit_writer.takes_over:
                self._results.conclude(problems, is_cut=has_forks, has_forks=has_forks)
        finally:
            sys.path = theirs
            self._exit_writer.dismiss()


def _take_part(options: Options, rules: Filter | None) -> None:
    probes = Probes(rules, options.native)
    _state.probes = None if options.is_dummy else probes


def _begin(options: Options) -> None:
    traces = _environment.flag("SCOREP_ENABLE_TRACING", False)
    profiles = _environment.flag("SCOREP_ENABLE_PROFILING", True)
    if traces or profiles:
        try:
            with _perfloom_boot.OwnPackage():
                _running.append(_Measurement(options, traces, profiles))
        except (ProfilerError, OSError) as error:
            os.environ.pop(_perfloom_boot.HOOK, None)
            raise SetupError(f"The measurement can't start: {error}") from None
        script_runner.at_exit(lambda: finish(is_exiting=True))
    _state.has_started = True


def finish(is_exiting: bool = False) -> None:
    """Does nothing in a child, whose records the owner writes with its own."""
    if _running:
        _running.pop().finish(is_exiting)


def _give_up(status: int) -> NoReturn:
    """Python would take an exception for a failure of its own start."""
    finish()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    os._exit(status)


def _run_instrumenter_file(options: Options) -> None:
    path, folder = options.instrumenter_file, options.import_folder
    if folder:
        sys.path.insert(0, folder)  # Python adds it only later
    try:
        with open(path, "rb") as file:
            code = compile(file.read(), path, "exec", dont_inherit=True)
        exec(code, {"__name__": "__instrumenter__", "__file__": path})
    except BaseException as error:  # noqa: BLE001
        below = error.__traceback__.tb_next if error.__traceback__ else None
        sys.excepthook(type(error), error.with_traceback(below), below)
        say(f"The instrumenter file {path} failed, so the script was not run. Correct it.")
        _give_up(1)
    if folder and folder in sys.path:
        sys.path.remove(folder)


def _approach_script(options: Options, runs_file: bool) -> None:
    # The file may switch the instrumenter, but is not itself traced.
    probes, _state.probes = _state.probes, None
    _state.switch(instruments=options.instruments)
    if runs_file and options.instrumenter_file:
        _run_instrumenter_file(options)
    _state.probes = probes
    # A tracer that is off would not see `__main__` begin, and would go on waiting for it.
    if _state.is_instrumenting and _state.is_recording:
        _perfloom_boot.trace_from_main()
    _state.switch()


def start(packed: str) -> None:
    """The hook of the Python that `python -m scorep` becomes."""
    del os.environ[_perfloom_boot.HOOK]
    options = Options.unpack(packed)
    try:
        _begin(options)
    except SetupError as error:
        say(str(error))
        _give_up(2)
    if not os.path.isfile(options.script):
        __import__("runpy")  # Python is about to, and that would be in the trace
    _approach_script(options, runs_file=True)


def join(packed: str) -> None:
    """The hook of each Python that the script starts."""
    options = Options.unpack(packed)
    _state.has_started = True
    _take_part(options, _read_filter(options.filter_file))
    # Only multiprocessing's children run the script's code, which the file is written for.
    starts = ("from multiprocessing.spawn ", "from multiprocessing.forkserver ")
    _approach_script(options, any(start in word for word in sys.orig_argv for start in starts))


def start_in_script() -> None:
    options = Options()
    options.script = getattr(sys.modules.get("__main__"), "__file__", None) or ""
    _begin(options)
