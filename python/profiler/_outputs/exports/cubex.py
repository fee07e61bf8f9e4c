"""A Cube 4 profile: a tar archive of anchor.xml, and of an index and a matrix for each metric."""

from __future__ import annotations

import math
import os
import struct
import time
from array import array
from collections.abc import Iterable, Iterator, Sequence
from io import BufferedRandom

from profiler import _native
from profiler._base.errors import ArgumentError
from profiler._counters.counts import unique_keys
from profiler._outputs.exports.drafts import new_file
from profiler._outputs.exports.locations import Group, Location, condense
from profiler._outputs.exports.source import FEW_RANKS, Process, Source
from profiler._outputs.exports.stacks import pointer_to_stacks
from profiler._outputs.exports.trees import CallTrees, Label, MergedTree, Tree
from profiler._recordings.recording import Recording

_BLOCK = 512  # Of a tar archive.
_MAIN_THREAD = "Master thread"
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"})


class _Metric:
    """As in Score-P's profiles, visits and bytes are a node's own, and all else includes its
    children."""

    def __init__(
        self, name: str, title: str, unit: str, description: str, is_inclusive: bool = True
    ) -> None:
        self.name, self.title, self.unit, self.description = name, title, unit, description
        self.is_inclusive = is_inclusive
        self.values = array("d")  # For each cell.

    def add(self, first_cell: int, tree: Tree, own: Sequence[float], divisor: float = 1) -> None:
        values = array("d", own)
        for node in range(len(values) - 1, 0, -1) if self.is_inclusive else ():
            values[tree.parents[node]] += values[node]
        self.fill(first_cell)
        self.values.extend(value / divisor for value in values)

    def fill(self, cells: int) -> None:
        """A thread that has no readings adds nothing."""
        self.values.frombytes(bytes(self.values.itemsize * (cells - len(self.values))))


#: For each host its groups, with their ranks.
_System = dict[str, list[tuple[int, Group]]]


class _Profile:
    """A cell is one node of one thread. The cells of each path are a linked list."""

    def __init__(self) -> None:
        self.paths = MergedTree()
        self.visits = _Metric("visits", "Visits", "occ", "Number of visits", False)
        self.time = _Metric("time", "Time", "sec", "Elapsed time")
        self.sent = _Metric("bytes_sent", "Bytes sent", "bytes", "Given to MPI", False)
        self.received = _Metric("bytes_received", "Bytes received", "bytes", "Got from MPI", False)
        self.counters: dict[str, _Metric] = {}
        self._ranks: dict[int, Group] = {}
        self._others: list[Group] = []
        self._thread_count = 0
        self._last_cells = array("q", [-1])
        self._earlier_cells = array("q")
        self._threads = array("I")

    def _group_of(self, host: str, process: Process) -> Group:
        if process.rank is not None:
            group = Group(host, f"MPI Rank {process.rank}", process.rank)
            return self._ranks.setdefault(process.rank, group)
        owner = "" if process.folder_rank is None else f" of rank {process.folder_rank}"
        self._others.append(Group(host, f"Process {process.run['pid']}{owner}"))
        return self._others[-1]

    def add_process(self, host: str, process: Process, trees: list[Tree]) -> None:
        run, group = process.run, self._group_of(host, process)
        keys = unique_keys(column["name"] for column in run["columns"])
        for tree in trees:
            first = len(self._threads)
            name = _MAIN_THREAD if tree.tid == run["pid"] else f"Thread {tree.tid}"
            thread = self._add_cells(self.paths.merge(tree))
            group.locations.append(Location(name, [thread], sum(tree.own_ns)))
            self.visits.add(first, tree, [1, *tree.visits[1:]])
            self.time.add(first, tree, tree.own_ns, 1e9)
            if any(tree.sent) or any(tree.received):
                self.sent.add(first, tree, tree.sent)
                self.received.add(first, tree, tree.received)
            for key, column, own in zip(keys, run["columns"], tree.own_counts, strict=False):
                self._counter(key, column, run).add(first, tree, own)

    def _idle(self, host: str | None, name: str, rank: int | None = None) -> Group:
        group = Group(_native.trees_escape(host or ""), name, rank)
        group.locations.append(Location(_MAIN_THREAD, [self._add_cells([0])], 0))
        return group

    def groups(self, source: Source, shows_absent: bool) -> list[Group]:
        """Once all have been added. The ranks come first, also those that left nothing."""
        numbers: Sequence[int] = sorted({*self._ranks, *source.hosts})
        if shows_absent and source.rank_count <= len(numbers) + max(len(numbers), FEW_RANKS):
            numbers = range(source.rank_count)
        ranks = [
            self._ranks.get(rank)
            or self._idle(source.hosts.get(rank, "unknown"), f"MPI Rank {rank}", rank)
            for rank in numbers
        ]
        host, pid = source.facts["header"]["host"], source.facts["started"]["pid"]
        # Readers need a location.
        groups = ranks + self._others or [self._idle(host, f"Process {pid}")]
        return condense(groups, len(self.paths.labels), len(self._threads))

    def _add_cells(self, places: list[int]) -> int:
        self._last_cells.extend([-1] * (len(self.paths.labels) - len(self._last_cells)))
        for place in places:
            self._earlier_cells.append(self._last_cells[place])
            self._last_cells[place] = len(self._threads)
            self._threads.append(self._thread_count)
        self._thread_count += 1
        return self._thread_count - 1

    def _counter(self, key: str, column: _native.Column, run: _native.Run) -> _Metric:
        if key not in self.counters:
            name, unit = _native.trees_escape(key), _native.trees_escape(column["unit"] or "occ")
            readers = "calls and regions" if run["probe"]["calls"]["has_readings"] else "regions"
            self.counters[key] = _Metric(name, name, unit, f"Read where {readers} begin and end")
        return self.counters[key]

    def metrics(self) -> list[_Metric]:
        counted = [m for m in self.counters.values() if not _is_never_counted(m)]
        volumes = [self.sent, self.received] if self.sent.values else []
        return [self.visits, self.time, *volumes, *counted]

    def matrix(self, metric: _Metric, order: list[int], columns: dict[int, int]) -> Iterator[bytes]:
        """A row for each path. Each thread's value is added to its column."""
        metric.fill(len(self._threads))
        width = max(columns.values()) + 1
        yield b"CUBEX.DATA"
        for node in order:
            row, cell = array("d", [0]) * width, self._last_cells[node]
            while cell >= 0:
                row[columns[self._threads[cell]]] += metric.values[cell]
                cell = self._earlier_cells[cell]
            yield row.tobytes() if metric.is_inclusive else _as_integers(row)


def _is_never_counted(metric: _Metric) -> bool:
    """Beside NaN, it then has only the zeros of threads that have no readings."""
    return any(map(math.isnan, metric.values)) and not any(abs(v) > 0 for v in metric.values)


def _as_integers(row: array[float]) -> bytes:
    # Only damage makes a count so large.
    return array("Q", [int(min(value, 2.0**63)) for value in row]).tobytes()


def _wide_order(paths: MergedTree) -> list[int]:
    """Cube stores an inclusive metric with the children of each node side by side."""
    children = paths.children()
    entered = (node for node, enters in paths.walk() if enters)
    return [0, *(child for node in entered for child in children.get(node, ()))]


def _elements(**texts: object) -> str:
    return "".join(f"<{t}>{str(text).translate(_ENTITIES)}</{t}>\n" for t, text in texts.items())


def _metrics_xml(metrics: list[_Metric]) -> Iterator[str]:
    for number, metric in enumerate(metrics):
        kind, dtype = ("INCLUSIVE", "DOUBLE") if metric.is_inclusive else ("EXCLUSIVE", "UINT64")
        yield f'<metric id="{number}" type="{kind}">\n'
        yield _elements(disp_name=metric.title, uniq_name=metric.name, dtype=dtype)
        yield _elements(uom=metric.unit, url="", descr=metric.description)
        yield "</metric>\n"


def _region_xml(number: int, label: Label, paradigm: str, role: str) -> str:
    name, file, line, _ = label
    return (
        f'<region id="{number}" mod="{file.translate(_ENTITIES)}" begin="{line or -1}" end="-1">\n'
        + _elements(name=name, mangled_name=name, paradigm=paradigm, role=role, url="", descr="")
        + "</region>\n"
    )


def _program_xml(paths: MergedTree, labels: list[Label], program: str) -> Iterator[str]:
    yield _region_xml(0, (program, "", 0, 0), "measurement", "artificial")
    for number, label in enumerate(labels, 1):
        name, _, _, kind = label
        if kind == _native.LABEL_MPI:
            yield _region_xml(number, (name, "MPI", 0, kind), "mpi", _native.trees_mpi_role(name))
        else:
            paradigm = "compiler" if kind == _native.LABEL_NATIVE else "user"
            yield _region_xml(number, label, paradigm, "function")
    count = 0
    for node, enters in paths.walk():
        yield (
            f'<cnode id="{count}" calleeId="{paths.labels[node] + 1}">\n'
            if enters
            else "</cnode>\n"
        )
        count += enters


def _by_host(groups: list[Group]) -> _System:
    """What is no rank gets the numbers after those of the ranks."""
    hosts: _System = {}
    rank = -1
    for group in groups:
        rank = rank + 1 if group.rank is None else group.rank
        hosts.setdefault(group.host, []).append((rank, group))
    return hosts


def _system_xml(hosts: _System) -> Iterator[str]:
    yield '<systemtreenode Id="0">\n' + _elements(name="machine", **{"class": "machine"})
    groups = locations = 0
    for number, (host, members) in enumerate(hosts.items(), 1):
        yield f'<systemtreenode Id="{number}">\n' + _elements(name=host, **{"class": "node"})
        for rank, group in members:
            yield f'<locationgroup Id="{groups}">\n'
            yield _elements(name=group.name, rank=rank, type="process")
            groups += 1
            for place, location in enumerate(group.locations):
                yield f'<location Id="{locations}">\n'
                yield _elements(name=location.name, rank=place, type="thread") + "</location>\n"
                locations += 1
            yield "</locationgroup>\n"
        yield "</systemtreenode>\n"
    yield "</systemtreenode>\n"


def _anchor(
    paths: MergedTree, hosts: _System, metrics: list[_Metric], labels: list[Label], program: str
) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<cube version="4.4">\n'
    yield '<attr key="Creator" value="perfloom"/>\n<attr key="CUBE_CT_AGGR" value="SUM"/>\n'
    yield "<doc>\n<mirrors>\n</mirrors>\n</doc>\n<metrics>\n"
    yield from _metrics_xml(metrics)
    yield "</metrics>\n<program>\n"
    yield from _program_xml(paths, labels, program)
    yield "</program>\n<system>\n"
    yield from _system_xml(hosts)
    yield "<topologies>\n</topologies>\n</system>\n</cube>\n"


def _add_member(file: BufferedRandom, name: str, pieces: Iterable[bytes]) -> None:
    """`tarfile` itself wants a member's size before its bytes."""
    import tarfile

    start = file.tell()
    file.write(bytes(_BLOCK))
    member = tarfile.TarInfo(name)
    member.size, member.mtime = sum(map(file.write, pieces)), int(time.time())
    file.write(bytes(-member.size % _BLOCK))
    file.seek(start)
    # ustar's field for the size ends at 8 GiB.
    file.write(member.tobuf(tarfile.USTAR_FORMAT if member.size < 8**11 else tarfile.GNU_FORMAT))
    file.seek(0, os.SEEK_END)


def write_cubex(recording: str | Recording, path: str, shows_absent: bool = True) -> list[str]:
    """`shows_absent` gives a location also to each rank that is not in the recording."""
    source = Source(recording)
    call_trees, profile, facts = CallTrees(source), _Profile(), source.facts
    with new_file(path) as file:
        for host, process, trees in call_trees.processes():
            profile.add_process(host, process, trees)
        if source.has_stacks and not call_trees.labels:
            pointer = pointer_to_stacks(source.path)
            raise ArgumentError(f"cubex shows calls and regions, and there are none. {pointer}")
        hosts = _by_host(profile.groups(source, shows_absent))
        locations = (at for host in hosts.values() for _, group in host for at in group.locations)
        columns = {thread: column for column, at in enumerate(locations) for thread in at.threads}
        command = facts["run"]["argv"] or facts["run"]["pid_argv"] or ["program"]
        program = _native.trees_escape(os.path.basename(command[0]))
        metrics = profile.metrics()
        anchor = _anchor(profile.paths, hosts, metrics, call_trees.labels, program)
        _add_member(file, "anchor.xml", map(str.encode, anchor))

        deep = [node for node, enters in profile.paths.walk() if enters]
        wide = _wide_order(profile.paths)
        # 1 shows the byte order, 0 is the version, and 1 says that the rows are listed.
        index = [b"CUBEX.INDEX", struct.pack("=IHBI", 1, 0, 1, len(deep))]
        index.append(array("I", range(len(deep))).tobytes())
        for number, metric in enumerate(metrics):
            _add_member(file, f"{number}.index", index)
            rows = profile.matrix(metric, wide if metric.is_inclusive else deep, columns)
            _add_member(file, f"{number}.data", rows)
        file.write(bytes(2 * _BLOCK))
    return source.problems
