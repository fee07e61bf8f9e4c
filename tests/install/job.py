"""A tour of an installation, run by its own interpreter. It prints what it found, as JSON."""

import json
import os
import subprocess
import sys
import tempfile

import profiler

PAGES = 3000
PROGRAM = f"""
import mmap, profiler
memory = mmap.mmap(-1, {PAGES} * mmap.PAGESIZE)
memory.madvise(mmap.MADV_NOHUGEPAGE)
def touch():
    for page in range({PAGES}):
        memory[page * mmap.PAGESIZE] = 1
with profiler.region("touch"):
    touch()
    sum(range(5_000_000))
"""


def command(*arguments):
    program = os.path.join(os.path.dirname(sys.executable), "perfloom")
    result = subprocess.run([program, *arguments], capture_output=True, text=True)
    return result.returncode, result.stdout + result.stderr


def tour():
    program = [sys.executable, "-c", PROGRAM]
    # Only libpfm4 knows this spelling.
    data = profiler.profiler(program, [["perf::PAGE-FAULTS:u=1"]]).run(sample_period=0.01)
    found = {"origin": profiler.__file__, "faults": data[-1][0], "returncode": data.returncode}
    record = ["record", "-e", "page-faults", "-o"]
    found["calls"] = command(*record, "calls.loom", "--calls", "--", *program)
    recording = profiler.load("calls.loom")
    found["region"] = recording.regions["touch"].totals["page-faults"]
    found["touches"] = recording.calls["__main__:touch"].calls
    found["stacks"] = command(*record, "stacks.loom", "-g", "--", *program)
    found["report"] = command("report", "stacks.loom")
    found["html"] = command("report", "calls.loom", "--html", "calls.html")
    found["otf2"] = command("export", "calls.loom", "--format", "otf2", "-o", "trace")
    found["files"] = sorted(os.listdir())
    return found


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        print(json.dumps(tour()))
