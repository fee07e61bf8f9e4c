"""Programs whose calls are known, and their exports as each format's own reader sees them."""

import re
import shutil
import sys
import textwrap
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import pytest
from helpers import execute, output_of

from profiler._outputs import exports

needs_otf2 = pytest.mark.skipif(
    not shutil.which("otf2-print"), reason="otf2-print is missing: install otf2-tools"
)

PRELUDE = f"""\
import math, os, signal, sys, threading
sys.path.append({str(Path(__file__).parent)!r})
from profiler import _native, region, regions, trace
from region_helpers import WRITES, write
def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)
def leaf():
    pass
def in_threads(count, function):
    threads = [threading.Thread(target=function) for _ in range(count)]
    for thread in threads: thread.start()
    for thread in threads: thread.join()
"""
FIB_CALLS = {5: 15, 10: 177, 15: 1973, 20: 21891, 25: 242785, 27: 635621}
#: Takes 3,000 paths, from wide0 on.
WIDE = "for n in range(3000): region(f'wide{n}').begin().__exit__()"

#: One process, a thread of it, and a fork.
FAMILY = """
def main():
    fib(10)
    with region("solve"):
        leaf()
    in_threads(1, lambda: fib(5))
    if not os.fork():
        fib(15)
        os._exit(0)
    os.wait()
# In Python 3.12, a thread that has been joined may still be there at the fork.
__import__("warnings").filterwarnings("ignore", ".* is multi-threaded")
with trace(include=["fib", "leaf", "main"]):
    main()
"""

#: Writes that are counted exactly: 10 in `outer` itself, and 3 in each of two calls of `inner`.
COUNTED = """
def inner():
    write(3)
def outer():
    write(4)
    inner()
    inner()
    write(6)
with trace(events=[WRITES], include=["inner", "outer"]):
    outer()
"""

ODD_NAMES = r"""
with regions([], output="run.loom"):
    for name in ["<a&b>\"]]>", "caf\xe9 \U0001f600", "bell\a\n", "\ufffe"]:
        with region(name):
            pass
"""
ESCAPED_NAMES = {'<a&b>"]]>', "caf\xe9 \U0001f600", r"bell\x07\x0a", r"\xef\xbf\xbe"}

#: A name and a file that are no UTF-8.
ODD_BYTES = r"""
with trace(include=["odd"]):
    exec(compile("def odd(): pass\nodd()", os.fsdecode(b"/\xff\xc0\x80\xed\xa0\x80.py"), "exec"))
"""
ESCAPED_FILE = r"/\xff\xc0\x80\xed\xa0\x80.py"

PARAMETERS = r"""
def main():
    _native.tracer_parameter("size", -2**63, True)
    _native.tracer_parameter("size", 2**64 - 1, False)
    _native.tracer_parameter("mode", "a\0b" + "x" * 200, False)
    _native.tracer_note_recording(False)
    _native.tracer_note_recording(True)
with trace(include=["main"]):
    main()
"""

KILLED = """
def main():
    fib(10)
    os.kill(os.getpid(), signal.SIGKILL)
with trace(include=["main", "fib"]):
    main()
"""

EMPTY = "with trace(include=['nothing']): pass"


def app(code):
    Path("app.py").write_text(PRELUDE + textwrap.dedent(code))
    return [sys.executable, "app.py"]


def run(code, status=0):
    result = execute(app(code))
    assert (result.returncode, result.stderr) == (status, ""), result.stderr
    return result.stdout


class Event(NamedTuple):
    kind: str
    location: int
    time: int
    rest: str

    @property
    def name(self):
        return re.search(r'"(.*?)" <\d+>', self.rest)[1]

    @property
    def count(self):
        return int(re.search(r"INT64; (-?\d+)\)", self.rest)[1])


class Otf2:
    """What otf2-print shows. It must not complain, and each location must be well nested."""

    def __init__(self, anchor):
        result = execute(["otf2-print", "-Werror", "--show-all", anchor])
        assert (result.returncode, result.stderr) == (0, "")
        self.text = result.stdout
        assert "INVALID" not in result.stdout
        definitions, _, events = result.stdout.partition("=== Events")
        self.definitions = defaultdict(list)
        for kind, rest in re.findall(r"^([A-Z_]+) +(.*)", definitions, re.MULTILINE):
            self.definitions[kind].append(rest)
        lines = re.findall(r"^([A-Z_0-9]+) +(\d+) +(\d+) +(.*)", events, re.MULTILINE)
        self.events = [Event(kind, int(at), int(time), rest) for kind, at, time, rest in lines]
        self.paths = defaultdict(Counter)
        stacks = defaultdict(list)
        for event in self.of("ENTER", "LEAVE"):
            stack = stacks[event.location]
            if event.kind == "LEAVE":
                assert stack.pop() == event.name
            else:
                stack.append(event.name)
                self.paths[event.location][tuple(stack)] += 1
        assert not any(stacks.values())
        declared = [int(re.search(r"# Events: (\d+)", d)[1]) for d in self.definitions["LOCATION"]]
        found = Counter(event.location for event in self.events)
        assert declared == [found[location] for location in range(len(declared))]

    def of(self, *kinds):
        return [event for event in self.events if event.kind in kinds]

    def entries(self):
        return Counter(event.name for event in self.of("ENTER"))

    def region(self, name):
        (found,) = (d for d in self.definitions["REGION"] if f'Name: "{name}"' in d)
        return found


def otf2():
    assert exports.write_otf2("run.loom", "out/traces.otf2") == []
    return Otf2("out/traces.otf2")


def peak_of_export(name, path):
    """In MiB, of a process that may open few files."""
    code = f"""
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
from profiler._outputs import exports
assert exports.write_{name}("run.loom", {path!r}) == []
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""
    return int(output_of([sys.executable, "-c", code])) / 1024
