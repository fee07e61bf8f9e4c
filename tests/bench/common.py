"""What the benchmarks share: their programs, and the table of results."""

import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

T = TypeVar("T")

#: Three software events that any user may count.
EVENTS = ["task-clock", "page-faults", "minor-faults"]


class Figure(NamedTuple):
    name: str
    ours: str
    others: str
    target: str = ""
    is_met: bool | None = None


def build(name: str, folder: Path, *flags: str) -> str:
    path = folder / name
    if not path.exists():
        source = Path(__file__).with_name(f"{name}.c")
        command = ["cc", "-std=c11", "-D_GNU_SOURCE", "-O2", "-o", path, source, *flags]
        subprocess.run(command, check=True)
    return str(path)


def alternate(rounds: int, runs: Mapping[str, Callable[[], T]]) -> dict[str, list[T]]:
    """Takes the runs in turn, starting one further each round, so that noise hits all alike."""
    names = list(runs)
    results: dict[str, list[T]] = {name: [] for name in names}
    for round_ in range(rounds):
        for offset in range(len(names)):
            name = names[(round_ + offset) % len(names)]
            results[name].append(runs[name]())
    return results


def python(code: str, *arguments: str) -> str:
    """What a new interpreter prints."""
    return subprocess.check_output([sys.executable, "-c", code, *arguments], text=True)
