#include "workload/stacks/rings.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "workload/base/files.h"
#include "workload/base/text.h"
#include "workload/events/open.h"
#include "workload/stacks/sample.h"

#define LARGEST_RING (4 << 20)
#define USUAL_ALLOWANCE (512 << 10) /* of an ordinary user, for each CPU */
#define SMALLEST_RING (16 << 10)
#define ALL_RINGS (64 << 20)

#define LARGEST_COPY (32 << 10)
#define SMALLEST_COPY (8 << 10)
#define COPY_FOR_FRAME_POINTERS 1024 /* for the innermost frames, which may have none yet */
#define SAMPLES_A_RING 32            /* a sample takes the room of a full copy */
#define FEWEST_SAMPLES_A_RING 4

static int open_ring(struct loom_cpu_ring *cpu_ring, size_t size, size_t watermark)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .disabled = 1,
                                   .watermark = 1,
                                   .wakeup_watermark = (uint32_t)watermark,
                                   .use_clockid = 1,
                                   .clockid = CLOCK_MONOTONIC};
    struct loom_event event = {.modes = LOOM_MODE_USER};
    cpu_ring->fd = loom_event_open(&event, &attr, (struct loom_site){0, cpu_ring->cpu, -1});
    int status =
        cpu_ring->fd < 0 ? cpu_ring->fd : loom_ring_open(&cpu_ring->ring, cpu_ring->fd, size);
    return status == 0 && cpu_ring->ring.size < size ? -EPERM : status;
}

static int open_rings(struct loom_list *rings, size_t size, size_t watermark)
{
    int status = 0;
    LOOM_EACH(struct loom_cpu_ring, cpu_ring, *rings)
        if (status == 0)
            status = open_ring(cpu_ring, size, watermark);
    LOOM_EACH(struct loom_cpu_ring, cpu_ring, *rings) {
        if (status < 0) {
            loom_ring_close(&cpu_ring->ring);
            loom_close(&cpu_ring->fd);
        }
    }
    return status;
}

static bool list_cpus(struct loom_list *rings, const char *cpus)
{
    struct loom_list numbers = {0};
    bool is_whole = cpus && loom_parse_ranges(cpus, &numbers);
    LOOM_EACH(int, cpu, numbers) {
        struct loom_cpu_ring *cpu_ring = loom_list_add(rings, sizeof *cpu_ring);
        is_whole &= cpu_ring != NULL;
        if (cpu_ring)
            *cpu_ring = (struct loom_cpu_ring){*cpu, -1};
    }
    loom_list_free(&numbers);
    return is_whole;
}

static uint64_t choose_copy(const struct loom_stack_settings *settings, size_t ring)
{
    if (settings->bytes)
        return (settings->bytes + 7) / 8 * 8;
    if (settings->unwinding == LOOM_UNWINDING_FRAME_POINTERS)
        return COPY_FOR_FRAME_POINTERS;
    size_t fitting = ring / SAMPLES_A_RING;
    return fitting > LARGEST_COPY    ? LARGEST_COPY
           : fitting < SMALLEST_COPY ? SMALLEST_COPY
                                     : fitting;
}

int loom_rings_open(struct loom_list *rings, const char *cpus, struct loom_stack_settings *settings,
                    struct loom_error *error)
{
    if (!list_cpus(rings, cpus))
        return loom_fail_memory(error);
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_MEMLOCK, &limit);

    size_t size = LARGEST_RING;
    while (size > USUAL_ALLOWANCE && size * rings->count > ALL_RINGS)
        size /= 2;
    settings->most_ring_bytes = size;
    for (; size >= SMALLEST_RING && size >= FEWEST_SAMPLES_A_RING * choose_copy(settings, size);
         size /= 2) {
        int status = open_rings(rings, size, size / 4);
        if (status == -EPERM || status == -ENOMEM)
            continue;
        if (status < 0)
            return loom_fail_system(error, -status, "make the rings for the stacks");
        settings->ring_bytes = size;
        settings->bytes = choose_copy(settings, size);
        return 0;
    }
    return loom_fail(error, LOOM_FAULT_SYSTEM, EPERM,
                     "Too little of this user's locked memory is left for sampling stacks. Raise "
                     "`ulimit -l` or the sysctl kernel.perf_event_mlock_kb, or end another "
                     "measurement.%s",
                     size >= SMALLEST_RING ? " A smaller copy of the stack needs less." : "");
}

bool loom_rings_open_eager(struct loom_list *rings, const char *cpus)
{
    if (list_cpus(rings, cpus) && open_rings(rings, (size_t)sysconf(_SC_PAGESIZE), 1) == 0)
        return true;
    loom_list_free(rings);
    return false;
}

/* Returns whether it has a record that is due. */
static bool peek(struct loom_cpu_ring *cpu_ring, uint64_t until_ns)
{
    if (!cpu_ring->next && (cpu_ring->next = loom_ring_next(&cpu_ring->ring)))
        cpu_ring->next_ns = loom_record_time(cpu_ring->next);
    return cpu_ring->next && cpu_ring->next_ns < until_ns;
}

/* Restores a heap, with the earliest first, below `at`. */
static void sink(struct loom_cpu_ring **heap, size_t count, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1]->next_ns < heap[child]->next_ns;
        if (heap[at]->next_ns <= heap[child]->next_ns)
            return;
        struct loom_cpu_ring *later = heap[at];
        heap[at] = heap[child];
        heap[child] = later;
    }
}

void loom_rings_drain(struct loom_list *rings, uint64_t until_ns,
                      void (*take)(void *context, const struct perf_event_header *record),
                      void *context)
{
    struct loom_cpu_ring *heap[rings->count + 1];
    size_t count = 0;
    LOOM_EACH(struct loom_cpu_ring, cpu_ring, *rings) {
        if (peek(cpu_ring, until_ns)) {
            cpu_ring->was_busy = true;
            heap[count++] = cpu_ring;
        }
    }
    for (size_t at = count / 2; at--;)
        sink(heap, count, at);
    while (count) {
        take(context, heap[0]->next);
        heap[0]->next = NULL;
        if (!peek(heap[0], until_ns))
            heap[0] = heap[--count];
        sink(heap, count, 0);
    }
}
