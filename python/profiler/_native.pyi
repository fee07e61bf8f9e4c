"""The module that SWIG makes from swig/native.i. The C headers state the contracts."""

from array import array
from typing import TypedDict, overload

from profiler._stream import Row

FAULT_ARGUMENT: int
FAULT_UNKNOWN_EVENT: int
FAULT_UNSUPPORTED: int
FAULT_LAUNCH: int
FAULT_DAEMON: int
STAGE_DESCRIBED: int
STAGE_RUNNING: int
STAGE_ENDED: int
STATUS_EXACT: int
STATUS_ESTIMATED: int
STATUS_NOT_COUNTED: int
STATUS_UNSUPPORTED: int
ENDED_BY_EXIT: int
ENDED_BY_TIMEOUT: int
POLLING_FOR_THREADS: int
POLLING_FOR_THROTTLING: int
POLLING_FOR_REFUSAL: int
COLUMN_USER_ONLY: int
COLUMN_MACHINE_WIDE: int
COLUMN_RAW_CODE: int
MAX_EVENTS: int
SHORTEST_PERIOD_NS: int
LONGEST_TIME_NS: int

class Client: ...
class Timeline: ...

class Program(TypedDict):
    argv: list[str]
    env: list[str] | list[bytes]
    cwd: str | None

class Wanted(TypedDict):
    name: str
    group: int

class Request(TypedDict):
    programs: list[Program]
    events: list[Wanted]
    period_ns: int
    timeout_ns: int
    strict: bool
    every: int
    trigger: int

class Column(TypedDict):
    name: str
    generic: str | None
    unit: str | None
    reason: str | None
    note: str | None
    scale: float
    modes: int
    flags: int
    group: int

class Run(TypedDict):
    argv: list[str]
    cwd: str | None
    period_ns: int
    every: int
    trigger: int
    columns: list[Column]

class Started(TypedDict):
    pid: int
    monotonic_ns: int

class End(TypedDict):
    returncode: int
    ending: int
    ticks: int
    user_ns: int
    system_ns: int
    lost: int
    throttled: int
    polling: int

class Total(TypedDict):
    status: int
    count: int
    raw: int
    running_ns: int
    lost_ns: int

class Progress(TypedDict):
    totals: list[Total]
    time_ns: int
    missed: int

class Entry(TypedDict):
    name: str
    pmu: str
    description: str | None
    mask: str | None
    unit: str | None
    reason: str | None
    aliases: list[str]
    hardware: int
    user_only: int
    machine_wide: int

class Catalogue(TypedDict):
    entries: list[Entry]

def catalogue_search(pattern: str, /) -> Catalogue: ...
def catalogue_check(name: str, /) -> Catalogue: ...
def client_open(
    daemon: str, request: Request, stdin: int, stdout: int, stderr: int, /
) -> Client: ...
def client_receive(client: Client, timeline: Timeline, /) -> int: ...
def client_start(client: Client, /) -> None: ...
def client_signal(client: Client, signal: int, /) -> None: ...
def client_stop(client: Client, /) -> None: ...
def client_close(client: Client, spare_orphans: bool, /) -> None: ...
def timeline_new(differences: bool, /) -> Timeline: ...
def timeline_stage(timeline: Timeline, /) -> int: ...
def timeline_run(timeline: Timeline, /) -> Run: ...
def timeline_started(timeline: Timeline, /) -> Started: ...
def timeline_end(timeline: Timeline, /) -> End: ...
def timeline_progress(timeline: Timeline, /) -> Progress: ...
def columns_take(
    timeline: Timeline,
    times: array[float],
    counts: list[array[int]],
    raw: list[array[int]],
    coverage: list[array[float]],
    /,
) -> None: ...
@overload
def columns_rows(
    times: array[float], counts: list[array[int]], scales: list[float], rows: slice, kind: None, /
) -> list[list[float | None]]: ...
@overload
def columns_rows(
    times: array[float],
    counts: list[array[int]],
    scales: list[float],
    rows: slice,
    kind: type[Row],
    /,
) -> list[Row]: ...
