"""Writing a page, and reading what it holds without a browser."""

import base64
import gzip
import json
import re
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from helpers import PERFLOOM
from mpi_helpers import compile_mpi, mpiexec

from profiler._outputs.html import write_html

# Each rank sends the next 5 messages of 1,000 bytes times one more than its own number.
_RING = """
#include <mpi.h>
#include <signal.h>
#include <unistd.h>
int main(int argc, char **argv)
{
    static char out[8000], in[8000];
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int i = 0; i < 5; i++) {
        usleep(rank ? 0 : 20000);
        MPI_Sendrecv(out, 1000 * (rank + 1), MPI_CHAR, (rank + 1) % size, 0, in, sizeof in,
                     MPI_CHAR, (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    if (argc > 1) {
        ualarm(300000, 0);
        MPI_Recv(in, 1, MPI_CHAR, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
"""


def record_ring(folder, ranks, hangs=False):
    """With `hangs`, the ranks die in a receive."""
    (folder / "ring.c").write_text(_RING)
    program = compile_mpi(folder / "ring.c", folder / "ring")
    record = [*PERFLOOM, "record", "--mpi", "-o", folder / "ring.loom", "--", program]
    result = mpiexec(ranks, [*record, *["hang"] * hangs])
    assert (result.returncode != 0) == hangs, result.stderr
    return folder / "ring.loom"


def page_of(recording):
    path = Path(recording).with_suffix(".html")
    write_html(str(recording), str(path))
    return path


class Bar(NamedTuple):
    name: str
    begin: int
    end: int
    visits: int
    busy: int


class Content:
    def __init__(self, path):
        self.size, text = path.stat().st_size, path.read_text()
        content, self.names = (
            json.loads(gzip.decompress(base64.b64decode(packed)))
            for packed in re.findall(r'id="packed-(?:content|names)"[^>]*>([^<]*)', text)
        )
        self.summary, self.timeline = content["summary"], content["timeline"]
        self.ranks = content["ranks"]
        self.tables = {table["id"]: table for table in content["tables"]}
        self.flames = {tree["id"]: tree for tree in content["flames"]}
        self.notes = " ".join([*self.summary["notes"], *self.timeline["notes"]])
        self.facts = dict(self.summary["facts"])

    def rows(self, table):
        """By name."""
        return {self.names[name]: rest for name, *rest in self.tables[table]["rows"]}

    def sums(self, table, figure, begin=0, end=2**63):
        """Each row's, over the slices that begin in that time."""
        names, cells = [*self.rows(table)], self.tables[table]["cells"]
        sums = dict.fromkeys(names, 0)
        places = zip(accumulate(cells["rows"]), accumulate(cells["slices"]), strict=True)
        for (row, index), amount in zip(places, cells[figure], strict=True):
            sums[names[row]] += amount * (begin <= index * self.timeline["slice"] < end)
        return sums

    def paths(self, flame):
        """Each path's own amount."""
        tree, paths = self.flames[flame], [()]
        for parent, name in [*zip(accumulate(tree["parents"]), tree["names"], strict=True)][1:]:
            paths.append((*paths[parent], self.names[name]))
        return {path: own for path, own in zip(paths, tree["own"], strict=True) if own}

    def lanes(self, kind):
        """By title, the bars of each depth."""
        (group,) = (group for group in self.timeline["groups"] if group["kind"] == kind)
        return {lane["title"]: [[*self._bars(r)] for r in lane["rows"]] for lane in group["lanes"]}

    def _bars(self, row):
        end = 0
        columns = (row[key] for key in ("names", "gaps", "lengths", "visits", "idle"))
        for name, gap, length, visits, idle in zip(*columns, strict=True):
            end += gap + length
            yield Bar(self.names[name], end - length, end, visits, length - idle)


def content_of(recording):
    return Content(page_of(recording))
