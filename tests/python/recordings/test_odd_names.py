"""Whatever a user calls something, it stays text: on a terminal, in an error and in a CSV cell."""

import csv
import io
import os
import pickle
import shutil
import subprocess
import sys

import pytest
from helpers import PERFLOOM, announced, output_of, python
from stack_helpers import EACH_FAULT
from streams import parts, rewrite

from profiler import (
    ProfilerError,
    ProfilerWarning,
    list_events,
    load,
    profiler,
    region,
    regions,
    trace,
)

ODD = "=[red]\x1b[2J\x9b\u202e\r\nZ"
SHOWN = r"=[red]\x1b[2J\x9b\u202e\r\nZ"
FORMULAS = ("=", "+", "-", "@", "\t", "\r", "\n")

PROGRAM = """
import sys, threading, profiler
def touch():
    return b"x" * 4_000_000
def work(name):
    open("/proc/thread-self/comm", "w").write(name)
    code = touch.__code__.replace(co_name=name, co_filename=name)
    code = code.replace(co_qualname=name) if sys.version_info >= (3, 11) else code
    with profiler.region(name):
        type(touch)(code, {"__name__": name})()
for name in sys.argv[1:]:
    thread = threading.Thread(target=work, args=[name], name=name)
    thread.start(), thread.join()
"""


def is_text(text):
    return text.replace("\n", "").isprintable() and "\nZ" not in text and ": Z" not in text


def on_terminal(*words):
    """All that the command writes to a terminal."""
    master, slave = os.openpty()
    env = os.environ | {"TERM": "dumb", "COLUMNS": "200"}
    with open(master, "rb", buffering=0) as screen:
        command = [*PERFLOOM, *map(str, words)]
        child = subprocess.Popen(command, stdout=slave, stderr=slave, env=env)
        os.close(slave)
        written = b""
        try:
            while more := screen.read(65536):
                written += more
        except OSError:
            child.wait()
    text = written.decode().replace("\r\n", "\n")
    assert "Traceback" not in text
    return text


def cells_of(*words):
    result = subprocess.run([*PERFLOOM, *map(str, words)], capture_output=True, check=True)
    return {c for row in csv.reader(io.StringIO(result.stdout.decode(), newline="")) for c in row}


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    """Odd regions, functions, modules, files, threads and arguments, under an odd path."""
    path = tmp_path_factory.mktemp("names") / f"{ODD}.loom"
    command = python(PROGRAM, ODD, *(f"{start}SUM(1)" for start in FORMULAS))
    said = on_terminal("record", "-o", path, "--calls", *EACH_FAULT, "--", *command)
    assert is_text(said)
    assert SHOWN in said
    return path


@pytest.fixture(scope="module")
def sampled(tmp_path_factory, callers):
    """An odd symbol in an odd module. Events and units can be odd only in a file from elsewhere."""
    folder = tmp_path_factory.mktemp("names")
    program, *steps = callers("faults", 400, "split")
    renaming = ["--strip-debug", "--redefine-sym", f"main={ODD}"]
    output_of(["objcopy", *renaming, program, folder / ODD])
    path, events = folder / "run.loom", "task-clock,context-switches"
    on_terminal("record", "-o", path, "-e", events, *EACH_FAULT, "--", folder / ODD, *steps)
    rewrite(path, {b"context-switches": ODD.encode().ljust(16)[:16], b"\x1a\x02ns": b"\x1a\x02=\a"})
    return path


@pytest.mark.parametrize(
    "words",
    [
        "traced report -n 0",
        "traced report --by thread",
        "traced report --by region",
        "traced export -f csv --regions",
        "traced export -f csv --calls",
        "traced export -f folded --per-thread",
        "sampled report -n 0",
        "sampled report --callers red",
        "sampled export -f csv",
        "sampled export -f csv --stacks",
        "sampled export -f folded",
    ],
)
def test_a_recording_on_a_terminal(request, words):
    recording, command, *options = words.split()
    text = on_terminal(command, request.getfixturevalue(recording), *options)
    assert r"=[red]\x1b[2J" in text
    # A cell of CSV may hold a line break, in quotes.
    assert is_text(text.replace("\nZ", "") if "csv" in options else text)


def test_a_comparison_on_a_terminal(traced):
    text = on_terminal("compare", traced, traced)
    assert SHOWN in text
    assert is_text(text)


def test_reprs(traced, sampled):
    one, other = load(traced), load(sampled)
    function = next(function for key, function in one.calls.items() if ODD in key)
    for value in one, one.regions[ODD], function, other, other.samples, other.stacks[ODD]:
        assert r"=[red]\x1b[2J" in repr(value)
        assert is_text(repr(value))
    assert is_text(repr(list_events("task-clock")["task-clock\r\n"]))


def test_csv_cells(traced, sampled, tmp_path):
    calls = cells_of("export", traced, "-f", "csv", "--calls", "--per-thread")
    marked = cells_of("export", traced, "-f", "csv", "--regions")
    stacks = cells_of("export", sampled, "-f", "csv", "--stacks")
    rows = cells_of("export", sampled, "-f", "csv", "-M")
    assert {f"'{start}SUM(1)" for start in FORMULAS} | {f"'{ODD}"} <= marked & calls
    assert f"'{ODD}" in stacks
    assert not [cell for cell in calls | marked | stacks | rows if cell.startswith(FORMULAS)]


def test_running_processes_and_jobs(stops_service, workload, spawn, tmp_path):
    program = shutil.copy(workload()[0], tmp_path / ODD)
    command = [program, "announce", "pid", "await", "go"]
    target, name = spawn(command), "=[red]größe"
    announced(tmp_path / "pid")
    for words, expected in [
        (["stat", "-p", target.pid, "--per-thread", "--duration", "10ms"], r"=[red]\x1b[2J"),
        (["record", "--detach", "--name", name, "-o", ODD, "--", *command], SHOWN),
        (["jobs"], SHOWN),
        (["stop", name], SHOWN),
        (["follow", name], "SIGTERM"),
    ]:
        text = on_terminal(*words)
        assert expected in text
        assert is_text(text)


@pytest.mark.parametrize(
    "words",
    [
        "stat -- ODD",
        "stat -G ODD",
        "stat -o /ODD/x true",
        "record -o /ODD/x true",
        "report ODD",
        "export ODD -f csv",
        "list ODD",
        "top ODD",
        "follow ODD",
        "jobs ODD",
    ],
)
def test_errors_of_the_command(words):
    text = on_terminal(*(word.replace("ODD", ODD) for word in words.split()))
    assert SHOWN in text
    assert is_text(text)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: profiler([ODD], ["task-clock"]).run(),
        lambda: profiler(["true"], [ODD]).run(),
        lambda: profiler(["true"], ["task-clock"], stdout=f"/{ODD}/x").run(),
        lambda: profiler(["true"], ["task-clock"]).run().save(f"/{ODD}/x"),
        lambda: regions([ODD]).__enter__(),
        lambda: trace(f"/{ODD}/x").__enter__(),
        lambda: load(ODD),
    ],
)
def test_exceptions(mistake):
    with pytest.raises(ProfilerError) as caught:
        mistake()
    assert SHOWN in str(caught.value)
    assert pickle.loads(pickle.dumps(caught.value)).args == caught.value.args


def test_warnings(tmp_path):
    path = tmp_path / f"{ODD}.loom"
    profiler(["true"], ["task-clock"]).run().save(path)
    with open(parts(path)[0], "r+b") as part:
        part.seek(-3, os.SEEK_END)
        part.write(b"bad")
    with pytest.warns(ProfilerWarning) as caught:
        load(path)
    assert SHOWN in str(caught[0].message)


def test_messages_of_the_stand_ins(tmp_path):
    (tmp_path / "empty.py").touch()
    env = os.environ | {"SCOREP_METRIC_PERF": "[red]\x1b[2J\u202e"}
    command = [sys.executable, "-m", "scorep", "empty.py"]
    said = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True).stderr.decode()
    assert r"[red]\x1b[2J\u202e" in said
    assert is_text(said)


def test_wide_characters_keep_columns_straight():
    with regions(["task-clock"]) as marked:
        for name in "計算", "e\u0301tat", "four":
            with region(name):
                pass
    assert all(f"\n{name}        1 " in repr(marked) for name in ("計算", "e\u0301tat", "four"))
