#include "workload/base/ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

int loom_ring_open(struct loom_ring *ring, int fd, size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    for (size = size < page ? page : size;; size /= 2) {
        void *map = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (map != MAP_FAILED) {
            *ring = (struct loom_ring){map, page + size, (uint8_t *)map + page, size};
            return 0;
        }
        if (size == page || (errno != EPERM && errno != ENOMEM))
            return -errno;
    }
}

const struct perf_event_header *loom_ring_next(struct loom_ring *ring)
{
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
    uint64_t waiting = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) - ring->tail;
    if (waiting == 0)
        return NULL;
    if (waiting > ring->most_waiting)
        ring->most_waiting = waiting;

    /* Records are multiples of 8 bytes, so a header never wraps. */
    size_t offset = ring->tail & (ring->size - 1);
    size_t before_end = ring->size - offset;
    const struct perf_event_header *record = (const void *)(ring->data + offset);
    ring->tail += record->size;
    if (record->size <= before_end)
        return record;
    ring->straightened.size = 0;
    loom_bytes_append(&ring->straightened, record, before_end);
    loom_bytes_append(&ring->straightened, ring->data, record->size - before_end);
    return ring->straightened.failed ? NULL : (const void *)ring->straightened.data;
}

void loom_ring_close(struct loom_ring *ring)
{
    if (ring->control)
        munmap(ring->control, ring->mapped);
    loom_bytes_free(&ring->straightened);
    *ring = (struct loom_ring){0};
}
