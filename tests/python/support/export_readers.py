"""Perfetto's and Cube's exports of run.loom, as those formats' own classes read them."""

import tarfile
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as proto
from pycubexr import CubexParser

from profiler._outputs import exports

TYPES = proto.TrackEvent


class Session:
    """A sequence of samples. Each id must be interned once, and before its use."""

    def __init__(self, packets):
        first, *packets = packets
        assert first.sequence_flags == proto.TracePacket.SEQ_INCREMENTAL_STATE_CLEARED
        assert first.trace_packet_defaults.timestamp_clock_id == proto.BUILTIN_CLOCK_MONOTONIC
        self.timebase = first.trace_packet_defaults.perf_sample_defaults.timebase
        self._interned, self.samples, self.lost = defaultdict(dict), [], 0
        for packet in packets:
            assert packet.sequence_flags == proto.TracePacket.SEQ_NEEDS_INCREMENTAL_STATE
            for field, entries in packet.interned_data.ListFields():
                for entry in entries:
                    assert entry.iid
                    assert self._interned[field.name].setdefault(entry.iid, entry) is entry
            sample = packet.perf_sample
            if sample.kernel_records_lost:
                self.lost += sample.kernel_records_lost
            elif packet.WhichOneof("data"):
                ids = self._interned["callstacks"][sample.callstack_iid].frame_ids
                self.samples.append((packet.timestamp, sample, list(map(self._frame, ids))))

    def _text(self, table, iid):
        return self._interned[table][iid].str.decode() if iid else None

    def _frame(self, iid):
        """Its function, module, file and line."""
        frame = self._interned["frames"][iid]
        path = self._interned["mappings"][frame.mapping_id].path_string_ids
        return (
            self._text("function_names", frame.function_name_id),
            "".join(f"/{self._text('mapping_paths', piece)}" for piece in path),
            self._text("source_paths", frame.source_path_iid),
            frame.line_number,
        )


class Trace:
    """Each track and name must come once and before its use, and each track be well nested."""

    def __init__(self, is_whole=True):
        assert bool(exports.write_perfetto("run.loom", "run.pftrace")) != is_whole
        trace = proto.Trace.FromString(Path("run.pftrace").read_bytes())
        size = trace.ByteSize()
        trace.DiscardUnknownFields()
        assert trace.ByteSize() == size
        sequences = defaultdict(list)
        for packet in trace.packet:
            sequences[packet.trusted_packet_sequence_id].append(packet)
        clocks, defaults, *packets = sequences.pop(1)
        self.sessions = [Session(own) for own in sequences.values()]
        assert clocks.clock_snapshot.primary_trace_clock == proto.BUILTIN_CLOCK_MONOTONIC
        assert defaults.trace_packet_defaults.timestamp_clock_id == proto.BUILTIN_CLOCK_MONOTONIC
        assert defaults.sequence_flags == proto.TracePacket.SEQ_INCREMENTAL_STATE_CLEARED
        self.tracks, self.names, self.sources, self.instants = {}, {}, {}, []
        #: For each id of a flow, the instants at which it starts and ends.
        self.arrows = defaultdict(lambda: ([], []))
        self.slices, self.counts, self._stacks = [], defaultdict(list), defaultdict(list)
        for packet in packets:
            for table, entries, key in (
                (self.names, packet.interned_data.event_names, "iid"),
                (self.sources, packet.interned_data.source_locations, "iid"),
                (
                    self.tracks,
                    [packet.track_descriptor] * packet.HasField("track_descriptor"),
                    "uuid",
                ),
            ):
                for entry in entries:
                    assert table.setdefault(getattr(entry, key), entry) is entry
            if packet.HasField("track_event"):
                self._take(packet.track_event, packet.timestamp)
        assert not any(self._stacks.values())

    def _take(self, event, time):
        track, stack = self.tracks[event.track_uuid], self._stacks[event.track_uuid]
        name = self.names[event.name_iid].name if event.name_iid else event.name
        notes = {a.name: getattr(a, a.WhichOneof("value")) for a in event.debug_annotations}
        if event.type == TYPES.TYPE_SLICE_BEGIN:
            source = self.sources[event.source_location_iid] if event.source_location_iid else None
            stack.append({"name": name, "begin": time, "track": track, "source": source})
        elif event.type == TYPES.TYPE_SLICE_END:
            self.slices.append({**stack.pop(), "end": time, "notes": notes})
        elif event.type == TYPES.TYPE_COUNTER:
            assert track.HasField("counter")
            self.counts[track.name, track.parent_uuid].append((time, event.counter_value))
        else:
            assert event.type == TYPES.TYPE_INSTANT
            self.instants.append((name, *notes.values()))
            for side, flows in enumerate([event.flow_ids, event.terminating_flow_ids]):
                for flow in flows:
                    self.arrows[flow][side].append({"time": time, "track": track, **notes})


class Cube:
    def __init__(self, is_whole=True):
        assert bool(exports.write_cubex("run.loom", "profile.cubex")) != is_whole
        with CubexParser("profile.cubex") as cube:
            self.metrics = {m.name: cube.get_metric_values(m) for m in cube.get_metrics()}
            self.locations = [location.name for location in cube.get_locations()]
            self.regions = {node.region.name: node.region for node in cube.all_cnodes()}
            self.nodes, due = {}, [((), *cube.get_root_cnodes())]
        with tarfile.open("profile.cubex") as archive:
            system = ElementTree.parse(archive.extractfile("anchor.xml")).iter("locationgroup")
        self.groups = [(group.findtext("name"), int(group.findtext("rank"))) for group in system]
        for path, node in due:
            assert self.nodes.setdefault(path, node) is node
            due += [((*path, c.region.name.split(":")[-1]), c) for c in node.get_children()]

    def own(self, metric, *path):
        """For each location."""
        return list(self.metrics[metric].cnode_values(self.nodes[path], convert_to_exclusive=True))

    def by_path(self, metric):
        return {path: sum(self.own(metric, *path)) for path in self.nodes if path}

    def total(self, metric, name):
        return sum(value for path, value in self.by_path(metric).items() if path[-1] == name)

    def counter(self):
        (name,) = set(self.metrics) - {"visits", "time"}
        return name
