"""The entry point: a program and its events, ready to be measured."""

from __future__ import annotations

import os

from profiler import _arguments, _native
from profiler._catalogue import spread_over_runs
from profiler._columns import Columns
from profiler._errors import ArgumentError, ProfilerError
from profiler._measurement import Measurement
from profiler._samples import Samples
from profiler._stream import Stream
from profiler._summary import Facts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from profiler._arguments import Path, Redirection


def _set_trigger(request: _native.Request, name: str, count: int) -> None:
    if request["period_ns"]:
        raise ArgumentError(
            "Rows come either at a period or every N events. Give only one of them."
        )
    events = request["events"]
    names = [event["name"].strip().lower() for event in events] + [name.strip().lower()]
    request["every"], request["trigger"] = count, names.index(names[-1])
    if request["trigger"] == len(events):
        _arguments.check_event_count(len(names))
        events.append({"name": name, "group": events[-1]["group"] + 1})


class profiler:
    """Measures a program, with all its threads and children, from its exec to its exit.

    Args:
        program_args: The program and its arguments. A bare name is searched in PATH.
        events_groups: Lists of event names. The events of one list are counted over the same time.
            A name outside a list is a group of its own.
        cwd: The program's working folder.
        env: Its whole environment, instead of this process's.
        stdin, stdout, stderr: A file, a descriptor or a path, instead of this process's.
        strict: Raise, instead of warning, if an event can't be counted.
    """

    def __init__(
        self,
        program_args: Iterable[Path],
        events_groups: Iterable[str | Iterable[str]],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        stdin: Redirection = None,
        stdout: Redirection = None,
        stderr: Redirection = None,
        strict: bool = False,
    ) -> None:
        self._argv = _arguments.command(program_args)
        self._groups = _arguments.groups(events_groups)
        self._cwd = None if cwd is None else _arguments.text(cwd, "cwd")
        self._env = None if env is None else _arguments.environment(env)
        self._stdin = _arguments.redirection(stdin, "stdin")
        self._stdout = _arguments.redirection(stdout, "stdout")
        self._stderr = _arguments.redirection(stderr, "stderr")
        self._strict = bool(strict)
        #: The rows of the latest `run()`, even if Ctrl-C or an error cut it short.
        self.data: Samples | None = None

    def __repr__(self) -> str:
        return f"profiler(program_args={self._argv!r}, events_groups={self._groups!r})"

    def run(
        self,
        sample_period: float | None = None,
        reset_on_sample: bool = False,
        *,
        timeout: float | None = None,
        every: tuple[str, int] | None = None,
    ) -> Samples:
        """Runs the program, and returns a row for each tick and one for the end.

        Args:
            sample_period: Seconds between rows. 0 is the shortest, 10 microseconds. None, or less
                than 0, gives the final row only.
            reset_on_sample: Each row holds the counts since the row before, not since exec.
            timeout: Seconds after which the program and its descendants are ended.
            every: An event and a count, instead of a period: a row for each that many. The event
                becomes the last column, unless it is one already.
        """
        self.data = None
        measurement = self._open(sample_period, reset_on_sample, timeout, every)
        columns = Columns(measurement.width)
        try:
            measurement.start()
            while measurement.is_open:
                measurement.receive(columns)
        except BaseException as interruption:
            try:
                measurement.close(columns)
            finally:
                if measurement.has_reached(_native.STAGE_RUNNING):
                    data = self.data = Samples(
                        Facts(measurement.timeline), columns, bool(reset_on_sample)
                    )
                    if isinstance(interruption, ProfilerError | KeyboardInterrupt):
                        vars(interruption)["data"] = data
            raise
        data = self.data = Samples(Facts(measurement.timeline), columns, bool(reset_on_sample))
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
        for groups in spread_over_runs(self._groups, self._strict):
            part = copy(self)
            part._groups = groups
            try:
                results.append(part.run(sample_period, reset_on_sample, timeout=timeout))
            finally:
                self.data = part.data
        return results

    def stream(
        self,
        sample_period: float | None = None,
        reset_on_sample: bool = False,
        *,
        timeout: float | None = None,
        every: tuple[str, int] | None = None,
    ) -> Stream:
        """Starts the program, and returns an iterator over its rows. The arguments are `run`'s."""
        measurement = self._open(sample_period, reset_on_sample, timeout, every)
        try:
            measurement.start()
            return Stream(measurement)
        except BaseException:
            measurement.close(None)
            raise

    def _open(
        self,
        period: float | None,
        differences: bool,
        timeout: float | None,
        every: tuple[str, int] | None,
    ) -> Measurement:
        env = [b"=".join(pair) for pair in os.environb.items()] if self._env is None else self._env
        request: _native.Request = {
            "programs": [{"argv": self._argv, "env": env, "cwd": self._cwd}],
            "events": [
                {"name": name, "group": index}
                for index, group in enumerate(self._groups)
                for name in group
            ],
            "period_ns": _arguments.period_ns(period),
            "timeout_ns": _arguments.timeout_ns(timeout),
            "strict": self._strict,
            "every": 0,
            "trigger": 0,
        }
        if every is not None:
            _set_trigger(request, *_arguments.every(every))
        fds: list[int] = []
        try:
            _arguments.open_streams(self._stdin, self._stdout, self._stderr, fds)
            return Measurement(request, fds, bool(differences))
        finally:
            for fd in fds:
                if fd >= 0:
                    os.close(fd)
