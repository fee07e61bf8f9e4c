"""The options -r and --warmup, and making those runs."""

import argparse
import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from profiler._base import rank_environment
from profiler._base.errors import ArgumentError, ProfilerError
from profiler._cli.options import target, values
from profiler._cli.terminal import OUR_FAILURE, complain, handling
from profiler._counters.columns import Columns
from profiler._measure.daemon_client import Background, Measurement
from profiler._measure.profiler import setup_of
from profiler._measure.stream import Stream, receiver_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from profiler._repeats.series import Run, Series
    from profiler._repeats.storage import RunFolders

#: The options of each command that can't be repeated.
_ONCE = {"record": ("detach",), "stat": ("run_per_group", "every")}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-r", "--repeat", type=values.count, metavar="N", help="make N runs, for mean and spread"
    )
    parser.add_argument(
        "--warmup", type=values.count, metavar="N", help="with -r, first make N that are not kept"
    )


def is_wanted(arguments: argparse.Namespace, command: str) -> bool:
    if arguments.repeat is None:
        if arguments.warmup is not None:
            is_single = rank_environment.label() or any(
                getattr(arguments, key) for key in _ONCE[command]
            )
            remedy = "Leave it out" if is_single else "Add -r N, or -r 1 for a single run"
            raise ArgumentError(f"--warmup is for repeats. {remedy}.")
        return False
    from profiler._base.checks import whole_number
    from profiler._measure.repeat_runner import MOST_RUNS

    whole_number(arguments.repeat, "The number of runs", 1, MOST_RUNS)
    whole_number(arguments.warmup or 0, "--warmup", 0, MOST_RUNS)
    if rank_environment.label():
        raise ArgumentError(
            "A rank can't be repeated, as an MPI program starts only once in each launch. Repeat "
            f"the launcher: perfloom {command} -r {arguments.repeat} -- mpiexec -n 4 ./app"
        )
    return True


def keep_rows(stream: Stream) -> "Run":
    measurement, columns = receiver_of(stream).measurement, Columns()
    assert isinstance(measurement, Measurement)
    while measurement.is_open:
        measurement.receive(columns)
    return measurement.result(columns)


class Runner:
    """Makes the runs. Whatever ends them, what was measured stays."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments
        self._groups = target.event_groups(arguments)
        self._heard: list[int] = []
        self._runs: list[Run] = []
        self._is_cut = False
        self._background = Background()
        #: The exit status.
        self.status = 0

    def _ending_signal(self) -> int:
        return target.ending_signal(self._heard)

    @contextlib.contextmanager
    def _measure(self, **recording: Any) -> Iterator[Stream]:
        with target.measure(
            self._arguments, self._groups, self._heard, background=self._background, **recording
        ) as stream:
            # It came while the target was starting.
            if self._ending_signal():
                stream.stop()
            yield stream

    def _make(
        self, finish: "Callable[[Stream], Run]", folders: "RunFolders | None", **recording: Any
    ) -> None:
        from profiler._measure.repeat_runner import is_gone, turns, was_asked_to_end

        arguments = self._arguments
        stdin = setup_of(target.make_profiler(arguments, self._groups)).program_input
        for number in turns(stdin, arguments.repeat, arguments.warmup or 0, arguments.timeout):
            if self._ending_signal():
                return
            options = recording | {"output": folders.of_run(number)} if folders and number else {}
            with self._measure(**options) as stream:
                if folders and number:
                    folders.put_in_place()
                if number:
                    self._runs.append(finish(stream))
                else:
                    stream.wait()
            is_cut = bool(self._ending_signal()) or was_asked_to_end(stream)
            self._background.is_cut = is_cut
            if number or is_cut:
                self.status = self.status or target.exit_status(stream)
            if is_cut and number:
                self._is_cut = True
                if folders:
                    folders.mark_interrupted(number)
            if is_cut or is_gone(stream):
                return

    def make(
        self,
        finish: "Callable[[Stream], Run]",
        folders: "RunFolders | None" = None,
        **recording: Any,
    ) -> "Series | None":
        """`finish` sees a run to its end. None if no run was made."""
        from profiler._measure.repeat_runner import gather

        # Between runs there is no target to pass them to. It never inherits a handler.
        with handling(lambda number, _: self._heard.append(number), *target.FORWARDED):
            try:
                with self._background:
                    self._make(finish, folders, **recording)
                    self._background.is_cut |= bool(self._ending_signal())
            except ProfilerError as error:
                if not self._runs:
                    raise
                complain(error.args[0])
                self.status = OUR_FAILURE
            if number := self._ending_signal():
                self.status = 128 + number
        if self._runs:
            return gather(self._runs, self._arguments.repeat, self._is_cut)
        complain("Nothing was measured, as it ended before the first run that counts.")
        self.status = self.status or OUR_FAILURE
        return None
