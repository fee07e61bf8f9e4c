"""Show what has changed between two recordings, and what is noise.

examples:
  perfloom record -r 10 -o before.loom -- ./app
  perfloom compare before.loom after.loom
  perfloom compare before.loom after.loom --fail-above 5% --gate elapsed --gate 'region:solve*'

exit status: 1 if --fail-above finds an increase, 125 if it can't tell or perfloom fails, else 0
"""

from __future__ import annotations

import argparse
import json
from typing import TYPE_CHECKING

from profiler._base import plain_text
from profiler._base.errors import ArgumentError
from profiler._base.plain_text import MOST_SHOWN
from profiler._cli.options import values
from profiler._cli.terminal import Output, complain

if TYPE_CHECKING:
    from profiler._cli.reports.gate import Gate
    from profiler._repeats.changes import Change, Changes
    from profiler._repeats.series import Series
    from profiler._repeats.statistic import Statistic

_ROWS_AT_ONCE = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="A.loom", help="the baseline")
    parser.add_argument("b", metavar="B.loom", help="what is compared with it")
    parser.add_argument(
        "-n",
        "--limit",
        type=values.count,
        default=MOST_SHOWN,
        metavar="N",
        help=f"how many regions and functions to show, or 0 for all; by default {MOST_SHOWN}",
    )
    parser.add_argument("--json", action="store_true", help="one object, with every row")
    parser.add_argument(
        "--floor",
        type=values.percentage,
        metavar="PERCENT",
        help="differences up to this are noise; by default 3%%, or --fail-above if that is less",
    )
    parser.add_argument(
        "--fail-above",
        type=values.percentage,
        metavar="PERCENT",
        help="exit with 1 if a gated row is higher by more than this, or with 125 if noise may "
        "explain that",
    )
    parser.add_argument(
        "--gate",
        action="append",
        type=str.strip,
        default=[],
        metavar="[KIND:]NAME[:FIGURE]",
        help="gate these rows; a glob, and repeatable. By default the time and the events of the "
        "run and of each region, without context-switches and cpu-migrations",
    )


def _side(side: Series) -> dict[str, object]:
    example = side.example
    facts = {name: getattr(example, name) for name in ("command", "host", "cpu", "kernel")}
    return {"path": side.path, **facts, "runs": len(side.used), "complete": side.complete}


def _statistic(of: Statistic) -> dict[str, object]:
    return {"mean": of.mean, "deviation": of.deviation, "runs": of.runs, "status": of.status}


def _row(change: Change) -> dict[str, object]:
    return {
        "kind": change.kind,
        "name": change.name,
        "figure": change.figure,
        "unit": change.a.unit,
        "a": _statistic(change.a),
        "b": _statistic(change.b),
        "difference": change.difference,
        "relative": change.relative,
        "interval": change.interval,
        "verdict": change.verdict,
    }


def _marks(gate: Gate | None, row: int) -> dict[str, bool]:
    return {
        "gated": gate is not None and gate.is_gated.item(row),
        "failed": gate is not None and gate.has_failed.item(row),
        "undecided": gate is not None and gate.is_undecided.item(row),
    }


def _write_json(output: Output, changes: Changes, gate: Gate | None) -> None:
    """A row a line, and a batch at a time, as there may be millions."""
    head = {
        "a": _side(changes.a.series),
        "b": _side(changes.b.series),
        "floor": changes.floor,
        "per_rank": changes.is_per_rank,
        "warnings": changes.warnings,
        "gate": gate and {"limit": gate.limit, "status": gate.status, "problems": gate.obstacles},
    }
    output.write(json.dumps(head, indent=2).removesuffix("\n}") + ',\n  "changes": [')
    for start in range(0, len(changes.rows), _ROWS_AT_ONCE):
        batch = changes.rows[start : start + _ROWS_AT_ONCE].tolist()
        rows = (_row(changes[row]) | _marks(gate, row) for row in batch)
        output.write(("," if start else "") + ",".join(f"\n    {json.dumps(r)}" for r in rows))
    output.write("\n  ]\n}\n")


def run(arguments: argparse.Namespace) -> int:
    from profiler._cli.allocator import unmap_large_blocks
    from profiler._cli.reports.gate import Gate
    from profiler._repeats.comparison import FLOOR, changes_of, compare
    from profiler._repeats.comparison_text import comparison_blocks

    limit, floor = arguments.fail_above, arguments.floor
    if arguments.gate and limit is None:
        raise ArgumentError("--gate chooses the rows for --fail-above. Add --fail-above 5%.")
    if floor is None:
        floor = FLOOR if limit is None else min(FLOOR, limit)
    unmap_large_blocks()
    changes = changes_of(compare(arguments.a, arguments.b, floor=floor))
    gate = None if limit is None else Gate(changes, limit, arguments.gate)
    with Output("-") as output:
        if arguments.json:
            _write_json(output, changes, gate)
        else:
            blocks = comparison_blocks(changes, arguments.limit or None)
            output.write(plain_text.as_text(blocks) + "\n")
            if gate:
                output.write("\n".join(["", *map(plain_text.wrap, gate.describe()), ""]))
    for obstacle in gate.obstacles if gate else ():
        complain(f"The gate can't pass. {plain_text.printable(obstacle)}")
    return gate.status if gate else 0
