/* Writes Perfetto's packets. */
#ifndef LOOM_EXPORT_PERFETTO_PACKETS_H
#define LOOM_EXPORT_PERFETTO_PACKETS_H

#include "workload/export/protobuf.h"
#include "workload/export/sink.h"

/* All but the samples are one sequence, so each name is written once. */
#define EVENT_SEQUENCE 1

/* The fields of the messages in perfetto_trace.proto, and the values of its enums. */
enum { TRACE_PACKET = 1 };
enum { PACKET_CLOCKS = 6, PACKET_TIME = 8, PACKET_SEQUENCE = 10, PACKET_EVENT = 11 };
enum { PACKET_INTERNED = 12, PACKET_FLAGS = 13, PACKET_DEFAULTS = 59, PACKET_TRACK = 60 };
enum { DEFAULTS_CLOCK = 58, CLOCKS_CLOCK = 1, CLOCKS_PRIMARY = 2, CLOCK_ID = 1, CLOCK_TIME = 2 };
enum { EVENT_ANNOTATION = 4, EVENT_TYPE = 9, EVENT_NAME_ID = 10, EVENT_TRACK = 11 };
enum { EVENT_NAME = 23, EVENT_COUNT = 30, EVENT_SOURCE_ID = 34, EVENT_REAL = 44 };
enum { EVENT_FLOW = 47, EVENT_FLOW_END = 48 };
enum { ANNOTATION_UNSIGNED = 3, ANNOTATION_SIGNED = 4, ANNOTATION_TEXT = 6, ANNOTATION_NAME = 10 };
enum { INTERNED_NAME = 2, INTERNED_SOURCE = 4, ENTRY_ID = 1, ENTRY_TEXT = 2, SOURCE_LINE = 4 };
enum { TRACK_ID = 1, TRACK_NAME = 2, TRACK_PROCESS = 3, TRACK_THREAD = 4, TRACK_PARENT = 5 };
enum { TRACK_COUNTER = 8, COUNTER_UNIT = 6 };
enum { PROCESS_PID = 1, PROCESS_WORD = 2, PROCESS_NAME = 6 };
enum { THREAD_PID = 1, THREAD_TID = 2, THREAD_NAME = 5 };
enum { TYPE_BEGIN = 1, TYPE_END = 2, TYPE_INSTANT = 3, TYPE_COUNTER = 4 };
enum { STATE_IS_CLEARED = 1, STATE_IS_NEEDED = 2, REALTIME = 1, MONOTONIC = 3 };

/* Where a packet starts, and the message in it. */
struct loom_packet {
    size_t start;
    size_t body;
};

static inline struct loom_packet loom_packet_begin_in(struct loom_bytes *out, uint64_t sequence,
                                                      unsigned field, unsigned flags)
{
    size_t start = loom_proto_begin(out, TRACE_PACKET);
    loom_proto_number(out, PACKET_SEQUENCE, sequence);
    if (flags)
        loom_proto_number(out, PACKET_FLAGS, flags);
    return (struct loom_packet){start, loom_proto_begin(out, field)};
}

static inline struct loom_packet loom_packet_begin(struct loom_bytes *out, unsigned field,
                                                   unsigned flags)
{
    return loom_packet_begin_in(out, EVENT_SEQUENCE, field, flags);
}

static inline void loom_packet_end(struct loom_bytes *out, struct loom_packet packet)
{
    loom_proto_end(out, packet.body);
    loom_proto_end(out, packet.start);
}

static inline struct loom_packet loom_event_begin(struct loom_bytes *out, unsigned type,
                                                  uint64_t track)
{
    struct loom_packet packet = loom_packet_begin(out, PACKET_EVENT, STATE_IS_NEEDED);
    loom_proto_number(out, EVENT_TYPE, type);
    loom_proto_number(out, EVENT_TRACK, track);
    return packet;
}

/* Returns where in the file the event's last field ends. */
static inline uint64_t loom_event_end(struct loom_sink *sink, struct loom_packet packet,
                                      uint64_t time)
{
    struct loom_bytes *out = &sink->out;
    loom_proto_end(out, packet.body);
    size_t before = out->size;
    loom_proto_number(out, PACKET_TIME, time);
    size_t time_size = out->size - before;
    loom_proto_end(out, packet.start);
    uint64_t place = sink->written + out->size - time_size;
    loom_sink_flush_if_full(sink);
    return place;
}

#endif
