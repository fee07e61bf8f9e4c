"""The exports of run.loom's sampled stacks, as each format's own reader sees them."""

import os
import re
import shutil
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import pytest
from export_readers import Trace
from exported import Otf2
from exported_mpi import field
from helpers import execute

from profiler._outputs import exports

needs_go = pytest.mark.skipif(not shutil.which("go"), reason="go is missing: install golang-go")

RUN = Path("run.loom")


def folded(is_whole=True, **options):
    """Each path, as a text, with its value."""
    assert bool(exports.write_folded(RUN, "run.folded", **options)) != is_whole
    lines = [line.rpartition(" ") for line in Path("run.folded").read_text().splitlines()]
    paths = [path.split(";") for path, _, _ in lines]
    assert paths == sorted(paths)
    assert len({path for path, _, _ in lines}) == len(lines)
    return {path: int(value) for path, _, value in lines}


def go_pprof(*options, path="run.pprof"):
    """It must not complain, as it would if it looked for a file to symbolize."""
    offline = {"GOPROXY": "off", "GOTOOLCHAIN": "local", "PPROF_TMPDIR": os.getcwd()}
    result = execute(["go", "tool", "pprof", *options, path], env=os.environ | offline)
    assert result.returncode == 0, result.stderr
    assert re.sub(r"tagfocus:Interpreted .*\n", "", result.stderr) == ""
    return result.stdout


class Pprof:
    """What `go tool pprof -raw` shows."""

    def __init__(self, is_whole=True):
        assert bool(exports.write_pprof(RUN, "run.pprof")) != is_whole
        parts = re.split(r"^(?:Samples:|Locations|Mappings)\n", go_pprof("-raw"), flags=re.M)
        self.head, samples, locations, mappings = parts
        self.types = samples.splitlines()[0].split()
        self.mappings = dict(re.findall(r"^(\d+): \S+ (.*)", mappings, re.M))
        #: Each with its mapping, and its lines from the innermost: name, file, line, first line.
        self.locations = {}
        for number, mapping, text in re.findall(
            r"^ *(\d+): 0x0 M=(\d+) (.*\n(?: {13}.*\n)*)", locations, re.M
        ):
            lines = re.findall(r"^ *(.*) (\S*):(\d+) s=(\d+)(?:\(\))?$", text, re.M)
            lines = [(name, file, int(at), int(first)) for name, file, at, first in lines]
            self.locations[number] = self.mappings[mapping].split()[0], lines
        #: The count, the weight, the locations from the innermost, and the labels.
        self.samples = [
            (
                int(count),
                int(weight),
                [self.locations[number] for number in numbers.split()],
                dict(re.findall(r"(\w+):\[(.*?)(?: \1)?\](?= |$)", labels, re.M)),
            )
            for count, weight, numbers, labels in re.findall(
                r"^ +(\d+) +(\d+): (.*)\n((?: +[a-z].*\n)*)", samples, re.M
            )
        ]

    def weights(self, *labels):
        """By the values of those labels, and then the path."""
        found = Counter()
        for _, weight, locations, own in self.samples:
            path = ";".join(reversed([line[0] for _, lines in locations for line in lines]))
            found[(*map(own.get, labels), path) if labels else path] += weight
        return found


class Sample(NamedTuple):
    time: int
    process: str
    thread: str
    path: str
    weight: int


def by_path(samples):
    weights = Counter()
    for sample in samples:
        weights[sample.path] += sample.weight
    return weights


def perfetto_samples(trace: Trace):
    """Each must be of a thread that has exactly one track."""
    threads = defaultdict(list)
    for track in trace.tracks.values():
        if track.HasField("thread"):
            process = trace.tracks[track.parent_uuid].process
            assert process.pid == track.thread.pid
            threads[process.pid, track.thread.tid] += [
                (process.process_name, track.thread.thread_name)
            ]
    found = []
    for session in trace.sessions:
        before = 0
        for time, sample, frames in session.samples:
            (names,) = threads[sample.pid, sample.tid]
            path = ";".join(frame[0] for frame in frames)
            found.append(Sample(time, *names, path, sample.timebase_count - before))
            before = sample.timebase_count
    return sorted(found)


def _name(text):
    return re.search(r'"(.*?)" <\d+>', text)[1]


class Contexts(Otf2):
    """An archive that has samples. Each event must agree with the one before it."""

    def __init__(self, is_whole=True):
        assert bool(exports.write_otf2(RUN, "out/traces.otf2")) != is_whole
        super().__init__("out/traces.otf2")
        assert not self.of("ENTER", "LEAVE")
        self._paths = []
        for text in self.definitions["CALLING_CONTEXT"]:
            parent = field(text, "Parent")
            self._paths.append((*(() if parent is None else self._paths[parent]), _name(text)))
        #: For each location: the kind, the time, the path and the unwind distance of each event.
        self.steps = defaultdict(list)
        (clock,) = self.definitions["CLOCK_PROPERTIES"]
        first, length = field(clock, "Global Offset"), field(clock, "Length")
        before, entered, times = defaultdict(tuple), defaultdict(tuple), defaultdict(int)
        for event, at, time, rest in self.events:
            assert max(first, times[at]) <= time <= first + length
            times[at] = time
            if not event.startswith("CALLING_CONTEXT_"):
                continue
            kind = event.rpartition("_")[2].lower()
            path = self._paths[field(rest, "Calling Context")]
            distance = field(rest, "Unwind Distance")
            self.steps[at].append((kind, time, ";".join(path), distance))
            if kind == "leave":
                assert path == entered[at]
                before[at] = entered[at] = path[:-1]
                continue
            kept = path[: len(path) + 1 - distance]
            assert (before[at][: len(kept)], kept[: len(entered[at])]) == (kept, entered[at])
            before[at] = path
            entered[at] = path if kind == "enter" else entered[at]
        assert not any(entered.values())

    def samples(self):
        weights = re.findall(r'"weight" <0>; UINT64; (\d+)', self.text)
        found = []
        for event, weight in zip(self.of("CALLING_CONTEXT_SAMPLE"), weights, strict=True):
            location = self.definitions["LOCATION"][event.location]
            process = _name(self.definitions["LOCATION_GROUP"][field(location, "Group")])
            path = ";".join(self._paths[field(event.rest, "Calling Context")])
            found.append(Sample(event.time, process, _name(location), path, int(weight)))
        return sorted(found)
