"""Each thread's call tree, as workload/export/call_trees.h describes it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from profiler import _native
from profiler._outputs.exports.source import Process, Source

#: The text, the file or "", the line, and one of `_native.LABEL_...`.
Label = tuple[str, str, int, int]


class Tree:
    """A sequence for each field of the nodes. Node 0 is the root, and parents precede children."""

    def __init__(self, tid: int, nodes: bytes, counts: bytes, columns: int) -> None:
        self.tid = tid
        fields, width = memoryview(nodes).cast("Q"), _native.PATH_FIELDS
        self.labels: Sequence[int] = fields[_native.PATH_LABEL :: width]
        self.parents: Sequence[int] = fields[_native.PATH_PARENT :: width]
        self.visits: Sequence[int] = fields[_native.PATH_VISITS :: width]
        self.own_ns: Sequence[int] = fields[_native.PATH_NS :: width]
        self.sent: Sequence[int] = fields[_native.PATH_SENT :: width]
        self.received: Sequence[int] = fields[_native.PATH_RECEIVED :: width]
        #: For each column, or empty if the thread has no readings.
        self.own_counts: list[Sequence[float]] = [
            memoryview(counts).cast("d")[column::columns] for column in range(columns) if counts
        ]


class CallTrees:
    def __init__(self, source: Source) -> None:
        self._source = source
        #: Of the processes so far.
        self.labels: list[Label] = []

    def processes(self) -> Iterator[tuple[str, Process, list[Tree]]]:
        """The host, the facts and the threads of each that has any."""
        exporter = _native.exporter_open_call_trees()
        for process in self._source.processes(exporter):
            host, labels, threads = _native.trees_take(exporter, len(self.labels))
            self.labels += labels
            if threads:
                columns = len(process.run["columns"])
                yield host, process, [Tree(*thread, columns) for thread in threads]


class MergedTree:
    """The trees of many threads as one. The root, 0, has the label -1."""

    def __init__(self) -> None:
        self.labels = [-1]
        self.parents = [0]
        self._nodes: dict[int, int] = {}

    def merge(self, tree: Tree) -> list[int]:
        """Returns where each node of `tree` went."""
        places = [0]
        for label, parent in zip(tree.labels[1:], tree.parents[1:], strict=True):
            place = self._nodes.setdefault(places[parent] << 32 | label, len(self.labels))
            if place == len(self.labels):
                self.labels.append(label)
                self.parents.append(places[parent])
            places.append(place)
        return places

    def children(self) -> dict[int, list[int]]:
        """Of the nodes that have any."""
        children: dict[int, list[int]] = {}
        for node in range(1, len(self.parents)):
            children.setdefault(self.parents[node], []).append(node)
        return children

    def walk(self) -> Iterator[tuple[int, bool]]:
        """Depth first: each node with True as it is entered, and with False as it is left."""
        children, due = self.children(), [(0, True)]
        while due:
            node, enters = due.pop()
            yield node, enters
            if enters:
                due.append((node, False))
                due += ((child, True) for child in reversed(children.get(node, ())))
