"""The entry point: a program and its events, ready to be measured."""

from __future__ import annotations

import os

from profiler import _native
from profiler._base import checks
from profiler._base.errors import ArgumentError, ProfilerError, UnsupportedEventError, warn
from profiler._counters.catalogue import describe_probe_refusals, refusals_of, spread_over_runs
from profiler._counters.columns import Columns
from profiler._counters.samples import Samples
from profiler._counters.summary import describe_refusals
from profiler._measure.daemon_client import DAEMON, Background, Measurement
from profiler._measure.stream import Stream

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping

    from profiler._base.checks import Path, Redirection
    from profiler._measure.stack_sampling import StackSampling
    from profiler._repeats.repeats import Repeats
    from profiler.service import Job


def _set_trigger(request: _native.Request, name: str, count: int) -> None:
    if request["period_ns"]:
        raise ArgumentError(
            "Rows come either at a period or every N events. Give only one of them."
        )
    if request["per_cpu"]:
        raise ArgumentError("Rows every N events can't be split by CPU. Give a period instead.")
    events = request["events"]
    names = [event["name"].strip().lower() for event in events] + [name.strip().lower()]
    request["every"], request["trigger"] = count, names.index(names[-1])
    if request["trigger"] == len(events):
        checks.check_event_count(len(names))
        events.append({"name": name, "group": events[-1]["group"] + 1})


class Setup:
    """What perfloom's own code may read or change of a profiler, before a run."""

    def __init__(
        self,
        argv: list[str],
        groups: list[list[str]],
        streams: tuple[Redirection, Redirection, Redirection],
        probe: _native.ProbeSettings,
    ) -> None:
        self.argv, self.groups, self.streams, self.probe = argv, groups, streams, probe
        self.is_rank = self.leaves_terminal = False
        #: Of the series that a run belongs to.
        self.background: Background | None = None
        #: A stream calls it once the program's signal mask is fixed, and before the program starts.
        self.at_gate: Callable[[], object] | None = None

    @property
    def program_input(self) -> Redirection:
        """The standard input of the program. None if none is started."""
        if not self.argv:
            return None
        return 0 if self.streams[0] is None else self.streams[0]


class profiler:
    """Measures a program, with all its threads and children, from its exec to its exit.

    Args:
        program_args: The program and its arguments. A bare name is searched in PATH.
        events_groups: Lists of event names. The events of one list are counted over the same time.
            A name outside a list is a group of its own.
        pid, cgroup, system_wide: Count a running process, a cgroup or the whole machine instead.
            A program, if there is one too, only says for how long.
        per_thread: With `pid`, also give each thread's totals.
        per_cpu: With `cgroup` or `system_wide`, give each event a column for each CPU.
        cwd: The program's working folder.
        env: Its whole environment, instead of this process's.
        stdin, stdout, stderr: A file, a descriptor or a path, instead of this process's.
        strict: Raise, instead of warning, if an event can't be counted.
        region_events, region_scope: What the program's own regions count in a recording, as
            `regions` takes them. By default the same events.
    """

    def __init__(
        self,
        program_args: Iterable[Path] | None = None,
        events_groups: Iterable[str | Iterable[str]] | None = None,
        *,
        pid: int | None = None,
        cgroup: Path | None = None,
        system_wide: bool = False,
        per_thread: bool = False,
        per_cpu: bool = False,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        stdin: Redirection = None,
        stdout: Redirection = None,
        stderr: Redirection = None,
        strict: bool = False,
        region_events: Iterable[str | Iterable[str]] | None = None,
        region_scope: str = "process",
    ) -> None:
        others = (pid is not None) + (cgroup is not None) + bool(system_wide)
        argv = [] if others and program_args is None else checks.command(program_args)
        self._pid = 0 if pid is None else checks.whole_number(pid, "pid", 1, 2**31 - 1)
        self._cgroup = None if cgroup is None else checks.text(cgroup, "cgroup").strip()
        self._system_wide = bool(system_wide)
        self._per_thread, self._per_cpu = bool(per_thread), bool(per_cpu)
        if others > 1:
            raise ArgumentError("Count one of a process, a cgroup and the whole machine, not more.")
        if self._cgroup == "":
            raise ArgumentError("The cgroup's path is empty. For the root, give '/'.")
        if per_thread and pid is None:
            raise ArgumentError("Per-thread totals are for a running process. Give its pid.")
        if per_cpu and (pid is not None or not others):
            raise ArgumentError("Per-CPU counts are for a cgroup or the whole machine. Give one.")
        groups = checks.groups(events_groups)
        self._cwd = None if cwd is None else checks.text(cwd, "cwd")
        self._env = None if env is None else checks.environment(env)
        streams = (
            checks.redirection(stdin, "stdin"),
            checks.redirection(stdout, "stdout"),
            checks.redirection(stderr, "stderr"),
        )
        self._strict = bool(strict)
        probe = checks.probe_settings(
            groups if region_events is None else region_events, region_scope, "region_events"
        )
        self._has_region_events = region_events is not None
        self._setup = Setup(argv, groups, streams, probe)
        #: The rows of the latest `run()`, even if Ctrl-C or an error cut it short.
        self.data: Samples | None = None
        #: Likewise, the runs of the latest `repeat()`.
        self.repeats: Repeats | None = None

    def __repr__(self) -> str:
        given = {
            "program_args": _native.masked(self._setup.argv),
            "events_groups": self._setup.groups,
            "pid": self._pid,
            "cgroup": self._cgroup,
            "system_wide": self._system_wide,
        }
        return f"profiler({', '.join(f'{key}={value!r}' for key, value in given.items() if value)})"

    def run(
        self,
        sample_period: float | None = None,
        reset_on_sample: bool = False,
        *,
        timeout: float | None = None,
        every: tuple[str, int] | None = None,
        stacks: bool | StackSampling = False,
    ) -> Samples:
        """Runs the program, and returns a row for each tick and one for the end.

        Args:
            sample_period: Seconds between rows. 0 is the shortest, 10 microseconds. None, or less
                than 0, gives the final row only.
            reset_on_sample: Each row holds the counts since the row before, not since exec.
            timeout: Seconds after which the program and its descendants are ended. A process that
                was attached to runs on.
            every: An event and a count, instead of a period: a row for each that many. The event
                becomes the last column, unless it is one already.
            stacks: Also sample call stacks, which the result then has as `stacks`.
        """
        self.data = None
        request = self._request(sample_period, timeout, every, stacks)
        measurement = self._open(request, reset_on_sample)
        columns = Columns()
        try:
            measurement.start()
            while measurement.is_open:
                measurement.receive(columns)
        except BaseException as interruption:
            try:
                measurement.close(columns)
            finally:
                if measurement.has_reached(_native.STAGE_RUNNING):
                    data = self.data = measurement.result(columns)
                    if isinstance(interruption, ProfilerError | KeyboardInterrupt):
                        vars(interruption)["data"] = data
            raise
        data = self.data = measurement.result(columns)
        return data

    def run_per_group(
        self,
        sample_period: float | None = None,
        reset_on_sample: bool = False,
        *,
        timeout: float | None = None,
    ) -> list[Samples]:
        """Runs the program once for each group, so that groups never take turns on the PMU.

        A group of which nothing can be counted gets no run: its columns join the first result.
        """
        from copy import copy

        results = []
        with Background() as background:
            for groups in spread_over_runs(self._setup.groups, self._strict):
                setup = copy(self._setup)
                setup.groups, setup.background = groups, background
                part = copy(self)
                part._setup = setup
                try:
                    results.append(part.run(sample_period, reset_on_sample, timeout=timeout))
                finally:
                    self.data = part.data
        return results

    def repeat(
        self,
        n: int,
        sample_period: float | None = None,
        *,
        warmup: int = 0,
        timeout: float | None = None,
        stacks: bool | StackSampling = False,
    ) -> Repeats:
        """Makes `warmup` runs that are not kept, and then `n`. The other arguments are `run`'s."""
        from profiler._measure.repeat_runner import repeat

        def run(background: Background) -> Samples:
            self._setup.background = background
            try:
                return self.run(sample_period, timeout=timeout, stacks=stacks)
            finally:
                self._setup.background = None

        return repeat(self, run, self._setup.program_input, n, warmup, timeout)

    def stream(
        self,
        sample_period: float | None = None,
        reset_on_sample: bool = False,
        *,
        timeout: float | None = None,
        every: tuple[str, int] | None = None,
        output: Path | None = None,
        rotate: int | None = None,
        keep: int | None = None,
        stacks: bool | StackSampling = False,
    ) -> Stream:
        """Starts the measurement, and returns an iterator over its rows.

        Args, beyond those of `run`:
            output: Also write the rows to this recording, as they are received.
            rotate: Start another part of the recording beyond this many bytes.
            keep: Keep only this many of the newest parts.
        """
        if stacks and output is None:
            raise ArgumentError(
                "A stream keeps no stacks. Give a recording as output, or use run()."
            )
        request = self._request(sample_period, timeout, every, stacks)
        recording, folder = None, ""
        if output is not None:
            destination = checks.destination(output, rotate, keep)
            self._invite_probes(request, destination)
            recording, folder = _native.recording_open(destination), destination["path"]
        elif rotate is not None or keep is not None:
            raise ArgumentError("Only a recording can be rotated. Give its path as output.")
        try:
            measurement = self._open(request, reset_on_sample, recording)
        except BaseException:
            if recording:
                _native.recording_close(recording)
            raise
        try:
            if self._setup.at_gate:
                self._setup.at_gate()
            measurement.start()
            return Stream(measurement, folder)
        except BaseException:
            measurement.close(None)
            raise

    def detach(
        self,
        name: str,
        sample_period: float | None = None,
        *,
        timeout: float | None = None,
        every: tuple[str, int] | None = None,
        output: Path | None = None,
        rotate: int | None = None,
        keep: int | None = None,
        stacks: bool | StackSampling = False,
    ) -> Job:
        """Starts a job of the service, which records to NAME.loom and outlives this process.

        The service is started if it is not running. The program reads nothing, and writes to
        NAME.log beside the recording, unless its streams were given. The arguments are `stream`'s.
        """
        from profiler._measure.service_client import submit

        name = checks.job_name(name)
        call: _native.Call = {
            "name": name,
            "request": self._request(sample_period, timeout, every, stacks),
            "destination": checks.destination(name if output is None else output, rotate, keep),
        }
        call["request"]["program"]["cwd"] = checks.absolute(self._cwd or ".")
        self._invite_probes(call["request"], call["destination"])
        return submit(call, *self._setup.streams)

    def _invite_probes(self, request: _native.Request, destination: _native.Destination) -> None:
        if self._has_region_events:
            # Inside the program, there would be nobody to tell.
            reasons = refusals_of(wanted["name"] for wanted in self._setup.probe["events"])
            if reasons and self._strict:
                raise UnsupportedEventError(describe_refusals(reasons))
            if said := describe_probe_refusals(reasons, self._setup.groups):
                warn(said)
        request["program"]["recording"] = destination["path"]
        program = request["program"]
        if (calls := self._setup.probe.get("calls")) and calls["is_wanted"]:
            from profiler._measure.tracing import environment_for_calls

            program["env"] = environment_for_calls(program["env"], bool(calls["has_native_calls"]))
        if self._setup.probe.get("has_mpi"):
            from profiler._measure.mpi_interposer import environment_for_mpi

            program["env"] = environment_for_mpi(program["env"])
        from profiler._base.folder_layout import meeting

        request["probe"] = {
            **self._setup.probe,
            "part_bytes": destination["part_bytes"],
            "keep_parts": destination["keep_parts"],
            "is_known_to_fit": not self._has_region_events,
            "meeting": meeting(destination),
        }

    def _open(
        self,
        request: _native.Request,
        differences: bool,
        recording: _native.Recording | None = None,
    ) -> Measurement:
        if recording is None and (self._has_region_events or self._setup.probe["per_thread"]):
            warn(
                "region_events and region_scope have no effect here, as only a recording has the "
                "program's regions. Use stream(output=...) or detach(), and then load()."
            )
        with checks.Streams(*self._setup.streams) as fds:
            client = _native.client_open(DAEMON, request, *fds)
        keeps_stacks = bool(request["stacks"]) and recording is None
        return Measurement(
            client, bool(differences), recording, keeps_stacks, self._setup.background
        )

    def _request(
        self,
        period: float | None,
        timeout: float | None,
        every: tuple[str, int] | None,
        stacks: object,
    ) -> _native.Request:
        env = [b"=".join(pair) for pair in os.environb.items()] if self._env is None else self._env
        request: _native.Request = {
            "program": {
                "argv": self._setup.argv,
                "env": env,
                "cwd": self._cwd,
                "recording": None,
                "is_rank": self._setup.is_rank,
            },
            "pid": self._pid,
            "cgroup": self._cgroup,
            "system_wide": self._system_wide,
            "per_thread": self._per_thread,
            "per_cpu": self._per_cpu,
            "events": checks.wanted(self._setup.groups),
            "probe": None,
            "stacks": None,
            "unwinder": None,
            "period_ns": checks.period_ns(period),
            "timeout_ns": checks.timeout_ns(timeout),
            "strict": self._strict,
            "every": 0,
            "trigger": 0,
        }
        if self._setup.leaves_terminal:
            request["program"]["leaves_terminal"] = True
        if every is not None:
            _set_trigger(request, *checks.every(every))
        if stacks is not False and stacks is not None:
            from profiler._measure.stack_sampling import ask_for_stacks

            ask_for_stacks(request, stacks)
        return request


def setup_of(perf: profiler) -> Setup:
    return perf._setup
