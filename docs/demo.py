"""Profiles xz through its phases, and draws the timeline. `./dev demo` runs this."""

import random
import shlex
import tempfile
from pathlib import Path

import numpy
from rich.console import Console
from rich.table import Table
from rich.text import Text

from profiler import list_events, profiler

PHASES = "xz -9 -T1 -k words.txt; sleep 0.3; xz -0 -T2 --block-size=1MiB -kf words.txt"
WANTED = ["task-clock", "page-faults", "context-switches", "instructions", "cycles"]
BARS = " ▁▂▃▄▅▆▇█"


def write_words(path: Path) -> None:
    generator = random.Random(1)
    words = ["".join(generator.choices("etaoinshrdlu", k=7)) for _ in range(5000)]
    path.write_text(" ".join(generator.choices(words, k=400_000)))


def main() -> None:
    known = list_events()
    events = [name for name in WANTED if known[name].supported] or WANTED
    with tempfile.TemporaryDirectory() as folder:
        write_words(Path(folder, "words.txt"))
        perf = profiler(["sh", "-ec", PHASES], events, cwd=folder)
        data = perf.run(sample_period=0.005, reset_on_sample=True)

    console = Console(highlight=False, markup=False)
    width = max(20, min(console.width, 110) - 22)
    bars = BARS if console.encoding.startswith("utf") else " .:-=+*#@"
    seconds = numpy.histogram(data.times, width, weights=numpy.diff(data.times, prepend=0))[0]
    table = Table.grid(padding=(0, 2))
    for name, counts in zip(data.columns, numpy.nan_to_num(data.to_numpy()).T, strict=True):
        rates = numpy.histogram(data.times, width, weights=counts)[0] / numpy.maximum(seconds, 1e-9)
        heights = numpy.ceil(rates / (rates.max() or 1) * (len(bars) - 1)).astype(int)
        table.add_row(name, Text("".join(bars[height] for height in heights), "cyan"))
    table.add_row("", "0 s" + f"{data.seconds:.1f} s".rjust(width - 3))

    console.print(
        "\nThree phases: hard compression, a pause, and light compression on two threads."
    )
    console.print(f"$ {shlex.join(data.command)}\n", style="dim")
    console.print(table)
    print(f"\n{data}\n")
    if len(events) < len(WANTED):
        print("Not counted here:", ", ".join(name for name in WANTED if name not in events))
    print("Next: build/venv/bin/perfloom doctor")


if __name__ == "__main__":
    main()
