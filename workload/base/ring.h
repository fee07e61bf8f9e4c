/* The buffer into which the kernel writes an event's records. */
#ifndef LOOM_BASE_RING_H
#define LOOM_BASE_RING_H

#include <linux/perf_event.h>

#include "workload/base/containers.h"

/* Closed when zeroed. */
struct loom_ring {
    struct perf_event_mmap_page *control;
    size_t mapped;
    const uint8_t *data;
    size_t size; /* a power of two */
    uint64_t tail;
    uint64_t most_waiting;          /* bytes, at any one time */
    struct loom_bytes straightened; /* a record that wraps around the end */
};

/* Maps `size` bytes, or as many as the limit on locked memory leaves. Returns 0 or -errno. */
int loom_ring_open(struct loom_ring *ring, int fd, size_t size);

/* The next record, or NULL. It is borrowed until the next call, which lets the kernel reuse it. */
const struct perf_event_header *loom_ring_next(struct loom_ring *ring);

/* How many records a PERF_RECORD_LOST stands for. */
static inline uint64_t loom_ring_lost(const struct perf_event_header *record)
{
    const struct {
        struct perf_event_header header;
        uint64_t id;
        uint64_t count;
    } *lost = (const void *)record;
    return lost->count;
}

void loom_ring_close(struct loom_ring *ring);

#endif
