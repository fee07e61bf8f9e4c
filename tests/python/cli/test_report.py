"""perfloom report and perfloom export."""

import csv
import json
import os
import resource
from functools import partial

import pytest
from helpers import perfloom, unwrapped
from streams import rewrite

from profiler import load, profiler

EVENTS = ["page-faults", "task-clock"]


@pytest.fixture
def path(workload, tmp_path):
    path = tmp_path / "run.loom"
    perf = profiler(workload("pages", 3000, "spin", 30, "exit", 43), EVENTS)
    perf.stream(0.001, output=path).wait()
    return path


def timed_rows(path):
    data = load(path, reset_on_sample=True).samples
    return [[time, *row] for time, row in zip(data.times, data, strict=True)]


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_the_report_gives_the_facts_and_the_totals(path, encoding):
    result = perfloom("report", cwd=path.parent, env=os.environ | {"PYTHONIOENCODING": encoding})
    recording = load(path)
    assert (result.returncode, result.stderr) == (0, "")
    for text in (recording.host, recording.cpu, recording.kernel, "exit status 43", ", complete"):
        assert text in result.stdout
    assert f"{recording.totals['page-faults']:,}" in result.stdout


def test_csv_holds_each_interval(path, tmp_path):
    assert perfloom("export", path, "-o", tmp_path / "out.csv").returncode == 0
    heading, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert heading == ["time", *EVENTS]
    assert [[float(cell) for cell in row] for row in rows] == timed_rows(path)


def test_json_holds_the_rows_and_the_facts(path):
    document = json.loads(perfloom("export", path, "--format", "json").stdout)
    recording = load(path)
    assert document["rows"] == timed_rows(path)
    assert {key: event["count"] for key, event in document["events"].items()} == recording.totals
    for name in ("command", "host", "cpu", "kernel", "returncode", "complete", "missed"):
        assert document[name] == getattr(recording, name)


def test_a_failed_export_says_why_and_overwrites_nothing(path, tmp_path):
    output = tmp_path / "out.csv"
    output.write_text("mine")
    for arguments, message in [
        ([tmp_path / "absent", "-o", output], "No such file"),
        ([path], "--format csv"),
        ([path, "-f", "csv", "-o", "/dev/full"], "No space"),
    ]:
        result = perfloom("export", *arguments)
        assert result.returncode != 0
        assert message in unwrapped(result.stderr)
    assert output.read_text() == "mine"


@pytest.mark.parametrize("name", ["out.csv", "out.json"])
def test_an_export_that_is_cut_short_keeps_the_earlier_one(path, tmp_path, name):
    (output := tmp_path / name).write_text("earlier")
    names = os.listdir(tmp_path)
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (20, 20))
    result = perfloom("export", path, "-o", output, preexec_fn=limit)
    assert f"{output}: File too large" in unwrapped(result.stderr)
    assert (output.read_text(), os.listdir(tmp_path)) == ("earlier", names)


def test_a_recordings_units_stay_text(path):
    rewrite(path, {b"\x1a\x02ns": b"\x1a\x02\x1bc"})
    assert r"\x1bc" in perfloom("report", path).stdout


def test_a_recordings_text_stays_text(path):
    name = b'=1,"\x1b[2J\n\xff!'
    rewrite(path, {b"page-faults": name, b"workload": b"\x1b[31m[b]"})
    report = perfloom("report", path)
    assert report.returncode == 0, report.stderr
    assert "\x1b" not in report.stdout
    assert r'=1,"\x1b[2J\n' in report.stdout
    export = perfloom("export", path, "-f", "csv", errors="surrogateescape")
    heading = next(csv.reader(export.stdout.splitlines(keepends=True)))
    assert heading == ["time", "'" + os.fsdecode(name), "task-clock"]
    document = json.loads(perfloom("export", path, "-f", "json").stdout)
    assert document["columns"][1] == os.fsdecode(name)


@pytest.mark.parametrize(
    "words",
    [["report", "--html"], *(["export", "-f", f, "-o"] for f in ("csv", "hdf5", "perfetto"))],
)
def test_no_output_replaces_a_part_of_the_recording(tmp_path, words):
    assert perfloom("record", "true", cwd=tmp_path).returncode == 0
    part = tmp_path / "run.loom/samples-000000.stream"
    before = part.read_bytes()
    result = perfloom(*words, part, cwd=tmp_path)
    assert (result.returncode, part.read_bytes()) == (125, before)
    assert "part of a recording" in " ".join(result.stderr.split())


@pytest.mark.usefixtures("in_tmp_path")
def test_a_short_name_finds_the_recording_beside_another_folder(path):
    short = str(path).removesuffix(".loom")
    os.mkdir(short)
    assert load(short).path == load(f"{short}/").path == str(path)
    profiler(["true"], EVENTS).run().save("other")
    os.rename("other.loom", short)
    assert load(short).command == ["true"]


@pytest.mark.parametrize("options", [[], ["-r2"]], ids=str)
@pytest.mark.usefixtures("in_tmp_path")
def test_record_says_where_an_earlier_recording_went(options):
    first, second = (unwrapped(perfloom("record", *options, "true").stderr) for _ in range(2))
    assert ".old" not in first
    assert "The earlier one is now run.loom.old." in second


@pytest.mark.usefixtures("in_tmp_path")
def test_two_lengths_of_time_are_refused():
    result = perfloom("record", "--timeout", "100", "--duration", "1", "true")
    assert result.returncode == 125
    assert "not allowed with argument --timeout" in unwrapped(result.stderr)
