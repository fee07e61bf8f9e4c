"""Profiles xz through its phases, and draws the timeline. `./dev demo` runs this."""

import random
import subprocess
import sys
import tempfile
from pathlib import Path

from profiler import list_events, profiler

PHASES = "xz -9 -T1 -k words.txt; sleep 0.3; xz -0 -T2 --block-size=1MiB -kf words.txt"
WANTED = ["task-clock", "page-faults", "context-switches", "instructions", "cycles"]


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
        data = perf.run(sample_period=0.005)
        print("\nThree phases: hard compression, a pause, and light compression on two threads.")
        print(f"$ {PHASES}\n", flush=True)
        data.save(Path(folder, "xz.loom"))
        report = [sys.executable, "-m", "profiler", "report", "xz.loom"]
        subprocess.run(report, cwd=folder, check=True)

    if len(events) < len(WANTED):
        print("\nNot counted here:", ", ".join(name for name in WANTED if name not in events))
    print("Next: build/venv/bin/perfloom doctor")


if __name__ == "__main__":
    main()
