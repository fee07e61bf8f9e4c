"""Starts, asks and stops the service, and submits jobs. `profiler.service` is its public part."""

from __future__ import annotations

import contextlib
import errno
import os
import time
from typing import TYPE_CHECKING, Any

from profiler import _native
from profiler._base import checks, folder_layout, rank_environment
from profiler._base.errors import ArgumentError, DaemonError, Lines, RecordingError
from profiler._base.shortages import remedy
from profiler._counters.summary import Facts, Summary, facts_of
from profiler._measure.daemon_client import DAEMON, Measurement
from profiler._measure.stream import Stream

if TYPE_CHECKING:
    from collections.abc import Iterator

    from profiler._base.checks import Redirection

_ALREADY_RUNNING = 3  # perfloomd's exit status
_PATIENCE = 30
_PATIENCE_WITH_PORT = 2


class Job(Summary):
    """A job as it stood when the service was asked. It has a result's attributes, but no rows."""

    def __init__(self, native: _native.JobStatus) -> None:
        self.name = native["name"]
        #: The path of its recording.
        self.path = native["output"]
        self.running = bool(native["runs"])
        #: Why it ended early, or why its recording did.
        self.error = native["error"]
        self._known = Facts(native["facts"])

    def _facts(self) -> Facts:
        return self._known

    def follow(self, *, reset_on_sample: bool = False) -> Stream:
        """Its rows from now on. Closing the stream leaves the job running."""
        return _join(_native.MESSAGE_FOLLOW, self.name, reset_on_sample)

    def wait(self) -> Job:
        """Returns the job as it stands at its end."""
        return self._after(self.follow())

    def stop(self) -> Job:
        """Ends its program, or detaches, and returns the job when its recording is finished."""
        return self._after(_join(_native.MESSAGE_STOP_JOB, self.name, False))

    def _after(self, stream: Stream) -> Job:
        error = self.error
        with stream:
            facts = facts_of(stream.wait()).native
        # The service knows more, unless it has stopped or the name has been used again.
        for known in jobs():
            if known.name == self.name and facts_of(known).native["started"] == facts["started"]:
                return known
        return Job(
            {"name": self.name, "output": self.path, "error": error, "runs": 0, "facts": facts}
        )

    def __repr__(self) -> str:
        return f"<Job {self.name!r}: {'running' if self.running else 'ended'}, {self.path!r}>"


class Status:
    """The service as it stood when it was asked."""

    def __init__(self, native: _native.ServiceStatus) -> None:
        self.pid = native["pid"]
        self.socket = socket_path()
        #: The URL of the Prometheus metrics, if they are served.
        self.metrics_url = native["metrics"]
        #: All that run, and the last 100 that have ended.
        self.jobs = [Job(each) for each in native["jobs"]]
        self.jobs_started = native["jobs_started"]
        #: The ticks that all its jobs have missed.
        self.missed = native["missed"]
        self._clients = native["clients"]

    def __repr__(self) -> str:
        running = sum(each.running for each in self.jobs)
        return f"<Status: pid {self.pid} at {self.socket!r}, {running} jobs running>"


Job.__module__ = Status.__module__ = "profiler.service"


def socket_path() -> str:
    if chosen := os.environ.get("PERFLOOM_SOCKET"):
        return checks.absolute(chosen)
    # After su or sudo, the variable may still name the other user's folder.
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")
    with contextlib.suppress(OSError):
        if os.path.isabs(runtime) and os.stat(runtime).st_uid == os.geteuid():
            return os.path.join(runtime, "perfloom", "socket")
    return f"/tmp/perfloom-{os.geteuid()}/socket"


def _ask(shuts_down: bool) -> Status | None:
    try:
        return Status(_native.service_ask(socket_path(), shuts_down))
    except DaemonError as error:
        if error.errno == errno.ECONNREFUSED:
            return None
        raise


def status() -> Status | None:
    """None if the service is not running."""
    return _ask(shuts_down=False)


def stop() -> Status | None:
    """Ends every job and the service, and returns what ran when all recordings are finished."""
    return _ask(shuts_down=True)


@contextlib.contextmanager
def daemon_command(mode: str, metrics: int | str | None) -> Iterator[tuple[list[str], list[int]]]:
    """perfloomd's arguments, and the descriptors that it must inherit."""
    command = [DAEMON, mode, socket_path()]
    if metrics is None:
        yield command, []
        return
    from profiler._measure import metrics_listener

    with metrics_listener.listen(metrics) as listener:
        yield (
            [*command, metrics_listener.url(listener), *metrics_listener.command(listener)],
            [listener.fileno()],
        )


def _run(command: list[str], fds: list[int]) -> tuple[int, str]:
    """Its exit status and errors. Their pipe does not end while another thread's fork holds it."""
    reading, writing = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)
    with open(reading, "rb", buffering=0) as errors, open(writing, "wb"):
        actions: list[tuple[Any, ...]] = [(os.POSIX_SPAWN_DUP2, writing, 2)]
        actions += [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1)]
        actions += [(os.POSIX_SPAWN_DUP2, fd, fd) for fd in fds]
        variables = os.environ | {"PERFLOOM_SOCKET": socket_path()}
        pid, code = os.posix_spawn(command[0], command, variables, file_actions=actions), 0
        with contextlib.suppress(ChildProcessError):  # The caller may ignore SIGCHLD.
            code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        return code, os.fsdecode(errors.read() or b"").strip()


def _spawn(metrics: int | str | None) -> None:
    with daemon_command("--background", metrics) as (command, fds):
        try:
            code, said = _run(command, fds)
        except OSError as error:
            again = "Install perfloom again, on a file system that is not mounted noexec."
            raise DaemonError(
                f"Cannot run {DAEMON}: {error.strerror}. {remedy(error, again)}"
            ) from None
    if code not in (0, _ALREADY_RUNNING):
        raise DaemonError(Lines.of(*(said or "perfloomd failed to start.").split("\n")))


def start(*, metrics: int | str | None = None) -> Status:
    """Starts the service in the background, unless it is running.

    Args:
        metrics: Serve Prometheus metrics on this port of 127.0.0.1, or at "HOST:PORT".
    """
    began = time.monotonic()
    running = status()
    # Another service may hold the lock while it starts, or while it ends.
    while not running:
        try:
            _spawn(metrics)
        except DaemonError as error:
            # A start at the same moment holds the port before its service answers.
            if error.errno != errno.EADDRINUSE or time.monotonic() > began + _PATIENCE_WITH_PORT:
                raise
        if running := status():
            break
        if time.monotonic() > began + _PATIENCE:
            raise DaemonError(
                f"A perfloomd holds {socket_path()}.lock, and does not answer. End it."
            )
        time.sleep(0.05)
    if metrics is not None:
        from profiler._measure import metrics_listener

        if not metrics_listener.serves(running.metrics_url, metrics):
            raise ArgumentError(
                f"The service is already running, with {running.metrics_url or 'no metrics'}. To "
                "change that, end it and its jobs first: perfloom daemon stop"
            )
    return running


def jobs() -> list[Job]:
    """The jobs that run, and the last 100 that have ended, oldest first."""
    running = status()
    return running.jobs if running else []


def job(name: str) -> Job:
    """The job of that name."""
    name, known = checks.job_name(name), jobs()
    for each in reversed(known):
        if each.name == name:
            return each
    names = ", ".join(repr(each.name) for each in known[-10:])
    raise ArgumentError(
        f"There is no job called {name!r}. "
        + (f"The latest are {names}." if known else "Start one with `perfloom record --detach`.")
    )


def _join(kind: int, name: str, differences: bool) -> Stream:
    client = _native.client_call(socket_path(), kind, {"name": name}, -1, -1, -1)
    measurement = Measurement(client, bool(differences))
    try:
        measurement.join()
    except BaseException:
        measurement.close(None)
        raise
    return Stream(measurement)


def _umask() -> int:
    """os.umask() can't read it without setting it, which other threads would see."""
    try:
        with open("/proc/self/status", "rb") as file:
            return int(file.read().partition(b"Umask:")[2].split()[0], 8)
    except OSError as error:
        advice = remedy(error, "Mount /proc.")
        raise DaemonError(f"Cannot read {error.filename}: {error.strerror}. {advice}") from None


def log_path(destination: _native.Destination) -> str:
    path = os.path.splitext(folder_layout.recording_of(destination))[0] + ".log"
    return rank_environment.own_name(path) if destination["is_shared"] else path


@contextlib.contextmanager
def _log(destination: _native.Destination, is_needed: bool) -> Iterator[int]:
    """Appended to, so that no output is lost. It goes again if the job fails to start."""
    path = log_path(destination) if is_needed else os.devnull
    is_new = not os.path.lexists(path)
    try:
        fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    except OSError as error:
        advice = remedy(error, "Record into a folder that exists and that this user may write.")
        raise RecordingError(f"Cannot write {path}: {error.strerror}. {advice}") from None
    try:
        yield fd
    except BaseException:
        if is_new and not os.fstat(fd).st_size:
            os.unlink(path)
        raise
    finally:
        os.close(fd)


def submit(call: _native.Call, stdin: Redirection, stdout: Redirection, stderr: Redirection) -> Job:
    program, output = call["request"]["program"], call["destination"]["path"]
    program["cwd"] = checks.absolute(program["cwd"] or ".")
    call["destination"]["umask"] = _umask()
    with _log(call["destination"], bool(program["argv"]) and None in (stdout, stderr)) as log:
        stdin = os.devnull if stdin is None else stdin
        streams = stdin, log if stdout is None else stdout, log if stderr is None else stderr
        with checks.Streams(*streams) as fds:
            try:
                client = _native.client_call(socket_path(), _native.MESSAGE_SUBMIT, call, *fds)
            except DaemonError:
                start()
                client = _native.client_call(socket_path(), _native.MESSAGE_SUBMIT, call, *fds)
        measurement = Measurement(client, differences=False)
        try:
            measurement.start(detached=True)
        finally:
            measurement.close(None)
    facts = _native.timeline_facts(measurement.timeline)
    runs = facts["stage"] != _native.STAGE_ENDED
    return Job(
        {"name": call["name"], "output": output, "error": None, "runs": runs, "facts": facts}
    )
