/* Collects an export's bytes, and writes them to its file in large pieces. */
#ifndef LOOM_EXPORT_SINK_H
#define LOOM_EXPORT_SINK_H

#include "workload/export/format.h"

#define LOOM_FLUSH_BYTES (256 << 10)

/* Failures go to the exporter. */
struct loom_sink {
    struct loom_exporter *exporter;
    int fd;
    uint64_t written; /* to the file, before what is in `out` */
    struct loom_bytes out;
};

void loom_sink_flush(struct loom_sink *sink);

static inline void loom_sink_flush_if_full(struct loom_sink *sink)
{
    if (sink->out.size >= LOOM_FLUSH_BYTES || sink->out.failed)
        loom_sink_flush(sink);
}

/* Replaces the eight bytes at `place` of the file. */
void loom_sink_patch(struct loom_sink *sink, uint64_t place, uint64_t value);

#endif
