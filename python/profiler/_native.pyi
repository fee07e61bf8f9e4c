"""The module that SWIG makes from swig/native.i. The C headers state the contracts."""

from array import array
from collections.abc import Callable, Generator, Sequence
from typing import Any, TypedDict, TypeVar, overload

from profiler._measure.stream import Row

FAULT_ARGUMENT: int
FAULT_UNKNOWN_EVENT: int
FAULT_UNSUPPORTED: int
FAULT_LAUNCH: int
FAULT_DAEMON: int
FAULT_RECORDING: int
MESSAGE_SUBMIT: int
MESSAGE_FOLLOW: int
MESSAGE_STOP_JOB: int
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
COLUMN_PER_CPU: int
LABEL_NATIVE: int
LABEL_MPI: int
UNWINDING_DWARF: int
UNWINDING_FRAME_POINTERS: int
CODE_KERNEL: int
CODE_JIT: int
CODE_PYTHON: int
CODE_CUT: int
CODE_BUILTIN: int
CODE_MPI: int
MAX_STACK_BYTES: int
MAX_STACK_FREQUENCY: int
PATH_LABEL: int
PATH_PARENT: int
PATH_VISITS: int
PATH_NS: int
PATH_SENT: int
PATH_RECEIVED: int
PATH_FIELDS: int
MAX_JOB_NAME: int
SMALLEST_PART: int
MAX_EVENTS: int
SHORTEST_PERIOD_NS: int
LONGEST_TIME_NS: int

class CallPaths: ...
class Client: ...
class Exporter: ...
class LiveTotals: ...
class Hotspots: ...
class Profile: ...
class Recording: ...
class Replay: ...
class RegionFilter: ...
class RegionFinder: ...
class Subset: ...
class MarkReader: ...
class CutOperations: ...
class Selection: ...
class Timeline: ...
class Traffic: ...

_Function = TypeVar("_Function", bound=Callable[..., Any])

class Marker:
    def __enter__(self) -> Marker: ...
    def __exit__(self, *exception: object) -> None: ...
    def __call__(self, function: _Function, /) -> _Function: ...
    def begin(self) -> Marker: ...
    def end(self) -> None: ...

class RegionFunction:
    @overload
    def __call__(self, name: str | None = None) -> Marker: ...
    @overload
    def __call__(self, function: _Function, /) -> _Function: ...
    def begin(self, name: str) -> None: ...
    def end(self, name: str | None = None) -> None: ...

class GeneratorRegion:
    def __iter__(self) -> Generator[Any, Any, Any]: ...
    def __await__(self) -> Generator[Any, Any, Any]: ...

class Program(TypedDict, total=False):
    argv: list[str]
    env: list[str] | list[bytes]
    cwd: str | None
    recording: str | None
    is_rank: bool
    leaves_terminal: bool

class Wanted(TypedDict):
    name: str
    group: int

class Rule(TypedDict):
    pattern: str
    includes: int
    is_for_files: int

class CallSettings(TypedDict):
    is_wanted: int
    has_c_calls: int
    has_native_calls: int
    has_readings: int
    is_folded: int
    rules: list[Rule]

class ProbeSettings(TypedDict, total=False):
    calls: CallSettings
    has_mpi: int
    is_known_to_fit: int
    meeting: str | None
    is_wanted: int
    events: list[Wanted]
    per_thread: int
    part_bytes: int
    keep_parts: int

class StackSettings(TypedDict):
    unwinding: int
    event: str | None
    frequency: int
    period: int
    bytes: int
    asks_python: int
    unit: str | None
    modes: int
    ring_bytes: int
    most_frequency: int
    most_ring_bytes: int

class StackTally(TypedDict):
    has_ended: int
    samples: int
    weight: int
    cut: int
    too_deep: int
    lost: int
    throttled: int
    definitions: int
    count: int
    running_ns: int
    lost_ns: int
    notes: list[str]
    failure: str | None

class Request(TypedDict):
    probe: ProbeSettings | None
    stacks: StackSettings | None
    unwinder: str | None
    program: Program
    pid: int
    cgroup: str | None
    system_wide: bool
    per_thread: bool
    per_cpu: bool
    events: list[Wanted]
    period_ns: int
    timeout_ns: int
    strict: bool
    every: int
    trigger: int

class Destination(TypedDict):
    path: str
    part_bytes: int
    keep_parts: int
    umask: int
    rank: int
    rank_count: int
    is_shared: bool
    host: str | None
    signature: str | None

class Call(TypedDict, total=False):
    name: str
    destination: Destination
    request: Request

class Header(TypedDict):
    host: str | None
    kernel: str | None
    cpu: str | None
    cpu_count: int
    pid: int
    rank: int
    rank_count: int
    clock: int
    monotonic_ns: int
    realtime_ns: int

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
    operands: list[dict[str, int]]
    cpu: int

class Run(TypedDict):
    argv: list[str]
    cwd: str | None
    pid: int
    pid_argv: list[str]
    cgroup: str | None
    system_wide: int
    period_ns: int
    every: int
    trigger: int
    columns: list[Column]
    groups: list[dict[str, int]]
    probe: ProbeSettings
    stacks: StackSettings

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

class ThreadTotals(TypedDict):
    tid: int
    name: str | None
    totals: list[Total]

class Progress(TypedDict):
    totals: list[Total]
    time_ns: int
    missed: int
    threads: list[ThreadTotals]
    starts_late: int
    missed_starts_late: int

class Loss(TypedDict):
    message: str
    is_notice: int
    unseen_ns: int

class SelectedRows(TypedDict):
    is_set: int
    rows: int
    begin_ns: int

class Facts(TypedDict):
    stage: int
    header: Header
    run: Run
    started: Started
    progress: Progress
    end: End
    stacks: StackTally
    problems: list[str]
    losses: list[Loss]
    span: SelectedRows

class TotalColumns(TypedDict):
    status: array[int]
    count: array[int]
    raw: array[int]
    running_ns: array[int]
    lost_ns: array[int]

class ShareColumns(TypedDict):
    time_ns: array[int]
    totals: list[TotalColumns]

class RegionColumns(TypedDict):
    name: list[str]
    file: list[str | None]
    line: array[int]
    kind: array[int]
    tid: array[int]
    calls: array[int]
    unfinished: array[int]
    until_ns: array[int]
    stray_ends: array[int]
    is_measured: array[int]
    is_clipped: array[int]
    inclusive: ShareColumns
    exclusive: ShareColumns

class Bins(TypedDict):
    count: array[float]
    spread_ns: array[float]
    doubt: array[float]
    lowest: array[float]
    highest: array[float]
    is_counted: array[int]

class Series(TypedDict):
    folder: int
    column: int
    bins: Bins

class Rates(TypedDict):
    series: list[Series]

class Figures(TypedDict):
    own: array[int]
    total: array[int]
    count: array[int]

class DigestEntries(TypedDict):
    id: array[int]
    figures: Figures
    parent: array[int]
    function: array[int]

class DigestCells(TypedDict):
    id: array[int]
    slice: array[int]
    figures: Figures

class DigestSums(TypedDict):
    entries: DigestEntries | None
    cells: DigestCells | None

class FunctionNames(TypedDict):
    name: list[str]
    file: list[str]
    module: list[str]
    line: array[int]
    code: array[int]

class ProfileSums(TypedDict):
    functions: DigestSums
    paths: DigestSums
    names: FunctionNames | None

class Slices(TypedDict):
    length_ns: int
    regions: ProfileSums
    calls: ProfileSums
    samples: ProfileSums
    ranks: DigestSums

class Bars(TypedDict):
    begin: array[int]
    end: array[int]
    busy_ns: array[int]
    longest_ns: array[int]
    visits: array[int]
    function: array[int]

class LaneRow(TypedDict):
    bars: Bars | None

class LaneOwner(TypedDict):
    rank: int
    pid: int
    tid: int

class Lane(TypedDict):
    owner: LaneOwner
    rows: list[LaneRow]

class Lanes(TypedDict):
    most_depth: int
    lanes: list[Lane]
    grain_ns: int
    left_out: int
    is_too_deep: int

class Traced(TypedDict):
    region_lanes: Lanes
    call_lanes: Lanes
    mpi_lanes: Lanes

class Digest(TypedDict):
    rows: int
    rates: Rates
    slices: Slices
    traced: Traced

class ClockOffset(TypedDict):
    local_ns: int
    offset_ns: int
    round_trip_ns: int
    reference: int

class Alignment(TypedDict):
    clock: int
    local_ns: int
    offset_ns: int
    drift: float

class MpiAccount(TypedDict):
    rank: int
    name: str
    sent: int
    received: int
    late_ns: int
    is_unsure: int

class Pair(TypedDict):
    sender: int
    receiver: int
    messages: int
    bytes: int
    late_ns: int
    unreceived: int
    unsent: int
    unsure: int
    early: int
    lead_ns: int

class Delivery(TypedDict):
    sender: int
    receiver: int
    tag: int
    bytes: int
    sent_ns: int
    received_ns: int

class Flows(TypedDict):
    accounts: list[MpiAccount]
    pairs: list[Pair]
    deliveries: list[Delivery]
    foreign: int

class _PlaceInRecording(TypedDict, total=False):
    """Python adds these to the processes that it reads from a recording."""

    rank: int
    is_of_launch: bool

class ProcessRegions(_PlaceInRecording):
    header: Header
    mpi_rank: int
    mpi_size: int
    has_ended: int
    end_is_known: int
    overhead_ns: int
    offsets: list[ClockOffset]
    run: Run
    regions: RegionColumns | None
    functions: RegionColumns | None
    stray_ends: int
    starts_late: int
    problems: list[str]

class Span(TypedDict):
    name: str
    pid: int
    tid: int
    begin_ns: int
    end_ns: int

class MarkBatch(TypedDict):
    processes: list[ProcessRegions]
    spans: list[Span]
    has_more: int

class Paths(TypedDict):
    id: array[int]
    path: list[str | None]

class Modules(Paths):
    build_id: list[str | None]

class PathFunctions(TypedDict):
    id: array[int]
    name: list[str | None]
    code: array[int]
    module: array[int]
    file: array[int]
    line: array[int]

class Task(TypedDict):
    id: int
    pid: int
    tid: int
    name: str | None
    process_name: str | None
    rank: int

class Legend(TypedDict):
    modules: Modules
    files: Paths
    functions: PathFunctions
    tasks: list[Task]

class Amount(TypedDict):
    id: int
    line: int
    weight: int
    count: int

class Extent(TypedDict):
    weight: int
    count: int
    first_ns: int
    last_ns: int
    tasks: list[Amount]

class Branches(TypedDict):
    parent: array[int]
    function: array[int]
    is_called: array[int]
    own_weight: array[int]
    own_count: array[int]
    total_weight: array[int]
    total_count: array[int]

class Edge(TypedDict):
    function: int
    own_weight: int
    own_count: int
    total_weight: int
    outermost_count: int

class Relations(TypedDict):
    callers: list[Edge]
    callees: list[Edge]
    lines: list[Amount]
    outermost_count: int

class PlacedSample(TypedDict):
    time_ns: int
    weight: int
    task: int
    branch: int

class JobStatus(TypedDict):
    name: str
    output: str
    error: str | None
    runs: int
    facts: Facts

class ServiceStatus(TypedDict):
    pid: int
    metrics: str | None
    jobs_started: int
    missed: int
    clients: int
    jobs: list[JobStatus]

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
def client_hold(client: Client, /) -> None: ...
def client_is_holding(client: Client, /) -> bool: ...
def client_close(client: Client, spare_orphans: bool, /) -> None: ...
def timeline_new(differences: bool, /) -> Timeline: ...
def timeline_stage(timeline: Timeline, /) -> int: ...
def timeline_facts(timeline: Timeline, /) -> Facts: ...
def timeline_record(timeline: Timeline, recording: Recording, /) -> None: ...
def client_call(
    path: str, kind: int, call: Call, stdin: int, stdout: int, stderr: int, /
) -> Client: ...
def service_ask(path: str, shuts_down: bool, /) -> ServiceStatus: ...
def folder_make_way(path: str, /) -> int: ...
def folder_put_in_place(path: str, /) -> int: ...
def folder_remove(path: str, /) -> int: ...
def recording_open(destination: Destination, /) -> Recording: ...
def recording_check(recording: Recording, /) -> int: ...
def recording_close(recording: Recording, /) -> None: ...
def replay_open(path: str, /) -> Replay: ...
def replay_read(replay: Replay, timeline: Timeline, /) -> int: ...
def live_totals_open(
    settings: ProbeSettings, strict: bool, destination: Destination | dict[str, str], /
) -> LiveTotals: ...
def live_totals_report(live: LiveTotals, resets: bool, /) -> ProcessRegions: ...
def live_totals_stop(live: LiveTotals, /) -> int: ...
def at_exit_reserve() -> bool: ...
def at_exit_set(live: LiveTotals, /) -> None: ...
def at_exit_detach(command: list[bytes], environment: list[bytes], folder: str, /) -> int: ...
def at_exit_arm(command: list[bytes], environment: list[bytes], /) -> None: ...
def at_exit_note_end(folder: str, pid: int, end_ns: int, /) -> None: ...
def at_exit_hold() -> None: ...
def at_exit_release() -> None: ...
def trace_selection_new(begin_ns: int, end_ns: int, /) -> Selection: ...
def trace_selection_drop_threads(selection: Selection, /) -> None: ...
def trace_selection_add_thread(
    selection: Selection, pid: int, tid: int, name: str, process_name: str, /
) -> None: ...
def trace_selection_find_region(selection: Selection, region: str, /) -> RegionFinder: ...
def trace_selection_end_region(selection: Selection, /) -> None: ...
def timeline_select(timeline: Timeline, begin_ns: int, end_ns: int, /) -> None: ...
def profile_select(profile: Profile, selection: Selection, /) -> None: ...
def cut_operations_new() -> CutOperations: ...
def cut_operations_watch(cut: CutOperations, reader: MarkReader, /) -> None: ...
def cut_operations_finish(cut: CutOperations, /) -> None: ...
def exporter_leave_out(exporter: Exporter, cut: CutOperations, /) -> None: ...
def mark_reader_select(reader: MarkReader, selection: Selection, /) -> None: ...
def mark_reader_open(path: str, with_spans: bool, /) -> MarkReader: ...
def mark_reader_align(reader: MarkReader, alignments: dict[str, list[Alignment]], /) -> None: ...
def mark_reader_read(reader: MarkReader, /) -> MarkBatch: ...
def traffic_open(with_deliveries: bool, has_several_worlds: bool, /) -> Traffic: ...
def traffic_watch(traffic: Traffic, reader: MarkReader, /) -> None: ...
def traffic_deliver(traffic: Traffic, /) -> Flows: ...
def traffic_finish(traffic: Traffic, /) -> Flows: ...
def exporter_open_perfetto(fd: int, with_arrows: bool, /) -> Exporter: ...
def exporter_open_folded(fd: int, per_rank: bool, per_thread: bool, /) -> Exporter: ...
def exporter_open_null() -> Exporter: ...
def exporter_open_pprof(
    fd: int, counted: str, weight: str, unit: str, is_sampled: bool, /
) -> Exporter: ...
def exporter_open_digest(
    start_ns: int,
    length_ns: int,
    step_ns: int,
    bin_shift: int,
    most_series: int,
    has_calls: bool,
    /,
) -> Exporter: ...
def digest_of(exporter: Exporter, /) -> Digest: ...
def exporter_open_otf2(library: str, folder: str, /) -> Exporter: ...
def exporter_renumber_rank(exporter: Exporter, rank: int, /) -> None: ...
def exporter_expect_ranks(exporter: Exporter, count: int, /) -> None: ...
def exporter_begin_folder(
    exporter: Exporter, reader: MarkReader, timeline: Timeline, rank: int, /
) -> None: ...
def exporter_name_rank(
    exporter: Exporter, pid: int, monotonic_ns: int, rank: int, is_local: bool, /
) -> None: ...
def exporter_take_stacks(exporter: Exporter, profile: Profile, timeline: Timeline, /) -> int: ...
def exporter_remark(exporter: Exporter, text: str, /) -> None: ...
def exporter_check(exporter: Exporter, /) -> int: ...
def exporter_take_rows(exporter: Exporter, timeline: Timeline, /) -> int: ...
def exporter_end_folder(exporter: Exporter, timeline: Timeline, /) -> int: ...
def exporter_finish(exporter: Exporter, /) -> int: ...
def exporter_close(exporter: Exporter, /) -> None: ...
def exporter_open_call_trees() -> Exporter: ...
def trees_take(
    exporter: Exporter, first_label: int, /
) -> tuple[str, list[tuple[str, str, int, int]], list[tuple[int, bytes, bytes]]]: ...
def trees_escape(text: str, /) -> str: ...
def trees_mpi_role(name: str, /) -> str: ...
def region_function() -> RegionFunction: ...
def region_generator(name: str, inner: object, resumes: bool, /) -> GeneratorRegion: ...
def tracer_update() -> bool: ...
def masked(words: list[str], /) -> list[str]: ...
def remedy(code: int, fallback: str, /) -> str: ...
def tracer_pause(is_paused: bool, /) -> bool: ...
def tracer_show(traces: str, /) -> None: ...
def tracer_resume_native() -> None: ...
def tracer_join(path: str, /) -> bool: ...
def tracer_parameter(name: str, value: int | str, is_signed: bool, /) -> None: ...
def tracer_note_recording(is_on: bool, /) -> None: ...
def groups_split(
    members: array[int], starts: array[int], keys: Sequence[object], /
) -> tuple[array[int], array[int]]: ...
def groups_sum(members: array[int], starts: array[int], values: array[int], /) -> array[int]: ...
def groups_totals(
    members: array[int], starts: array[int], totals: TotalColumns, times: array[int], /
) -> TotalColumns: ...
def columns_width(timeline: Timeline, /) -> int: ...
def columns_save(
    destination: Destination,
    facts: Facts,
    profile: Profile,
    differences: bool,
    times: array[float],
    counts: list[array[int]],
    raw: list[array[int]],
    coverage: list[array[float]],
    /,
) -> None: ...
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
def call_paths_new(profile: Profile, with_regions: bool, /) -> CallPaths: ...
def call_paths_slice(paths: CallPaths, start_ns: int, length_ns: int, count: int, /) -> None: ...
def call_paths_watch(paths: CallPaths, reader: MarkReader, rank: int, /) -> None: ...
def call_paths_check(paths: CallPaths, /) -> int: ...
def subset_new(profile: Profile, /) -> Subset: ...
def subset_of_tasks(subset: Subset, tasks: dict[str, list[dict[str, int]]], /) -> Subset: ...
def subset_between(subset: Subset, start_ns: int, end_ns: int, /) -> Subset: ...
def subset_extent(subset: Subset, /) -> Extent: ...
def subset_legend(subset: Subset, /) -> Legend: ...
def region_filter_new(profile: Profile, /) -> RegionFilter: ...
def region_filter_finder(regions: RegionFilter, rank: int, /) -> RegionFinder: ...
def region_finder_watch(finder: RegionFinder, reader: MarkReader, /) -> None: ...
def region_finder_add_endless(
    finder: RegionFinder, region: str, pid: int, tid: int, begin_ns: int, /
) -> None: ...
def region_filter_select(regions: RegionFilter, subset: Subset, region: str, /) -> Subset: ...
def hotspots_new(subset: Subset, folds_inlined: bool, /) -> Hotspots: ...
def hotspots_functions(hotspots: Hotspots, /) -> dict[str, Branches | None]: ...
def hotspots_tree(hotspots: Hotspots, /) -> dict[str, Branches]: ...
def hotspots_relate(hotspots: Hotspots, function: int, /) -> Relations: ...
def hotspots_callers(
    hotspots: Hotspots, function: int, depth: int, least_weight: int, /
) -> dict[str, Branches]: ...
def hotspots_place(
    hotspots: Hotspots, first: int, most: int, /
) -> dict[str, list[PlacedSample]]: ...
def profile_dump(profile: Profile, /) -> bytes: ...
def profile_restore(profile: Profile, dump: bytes, /) -> None: ...
def profile_new() -> Profile: ...
def profile_end_folder(profile: Profile, rank: int, alignment: Alignment, /) -> int: ...
def timeline_keep_stacks(timeline: Timeline, profile: Profile, /) -> None: ...
