#include "workload/launch/census.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload/base/anchor.h"
#include "workload/base/clock.h"
#include "workload/base/files.h"
#include "workload/base/ring.h"

/* The kernel needs an event for each CPU, and copies them all for each new thread. So unless a
 * probe was asked for, only the program's own CPUs are watched, and only if they are few. */
#define MOST_CPUS_UNASKED 16

#define RING_BYTES (16 << 10)
#define LARGE_RING_BYTES (64 << 10)

struct post {
    int fd;
    struct loom_ring ring;
};

void loom_census_close(struct loom_census *census)
{
    LOOM_EACH(struct post, post, census->posts) {
        /* A fork has no rings, and may have something else at their addresses. */
        if (census->owner != getpid())
            post->ring.control = NULL;
        loom_ring_close(&post->ring);
        loom_close(&post->fd);
    }
    loom_list_free(&census->posts);
    LOOM_EACH(struct loom_sighting, seen, census->waiting)
        free(seen->text);
    loom_list_free(&census->waiting);
    if (census->owner)
        loom_close(&census->poller);
    census->owner = 0;
}

/* A `pid` of 0 is the calling thread. */
static bool open_post(struct loom_census *census, int pid, int cpu, bool sees_code,
                      size_t ring_bytes)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attr,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .disabled = pid != 0,
        .inherit = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .mmap = sees_code,
        .comm = 1,
        .enable_on_exec = 1,
        .task = 1,
        .watermark = 1,
        .sample_id_all = 1,
        .comm_exec = 1,
        .use_clockid = 1,
        .wakeup_watermark = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    int fd = (int)syscall(SYS_perf_event_open, &attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return errno == ENODEV; /* the CPU is offline */
    struct post *post = loom_list_add(&census->posts, sizeof *post);
    if (!post) {
        close(fd);
        return false;
    }
    post->fd = fd;
    if (loom_ring_open(&post->ring, fd, ring_bytes) < 0)
        return false;
    /* The ring keeps the event, and the program keeps all its descriptors. */
    if (!pid) {
        loom_close(&post->fd);
        return true;
    }
    /* Once the family is gone, the event would be reported for ever. */
    struct epoll_event event = {EPOLLIN | EPOLLET};
    return epoll_ctl(census->poller, EPOLL_CTL_ADD, fd, &event) == 0;
}

void loom_census_open(struct loom_census *census, int pid, bool sees_code)
{
    cpu_set_t cpus;
    if (!sees_code &&
        (sched_getaffinity(pid, sizeof cpus, &cpus) < 0 || CPU_COUNT(&cpus) > MOST_CPUS_UNASKED))
        return;
    census->owner = getpid();
    census->clock_offset = loom_kernel_clock_offset();
    census->poller = epoll_create1(EPOLL_CLOEXEC);
    bool is_whole = census->poller >= 0;
    long count = sees_code ? sysconf(_SC_NPROCESSORS_CONF) : CPU_SETSIZE;
    for (size_t cpu = 0; is_whole && (long)cpu < count; cpu++)
        if (sees_code || CPU_ISSET(cpu, &cpus))
            is_whole = open_post(census, pid, (int)cpu, sees_code,
                                 sees_code ? LARGE_RING_BYTES : RING_BYTES);
    if (!is_whole)
        loom_census_close(census);
}

void loom_census_open_own(struct loom_census *census)
{
    cpu_set_t cpus;
    /* A filter may kill the program for a system call that it has not asked for. */
    if (prctl(PR_GET_SECCOMP) > 0 || sched_getaffinity(0, sizeof cpus, &cpus) < 0)
        return;
    *census = (struct loom_census){
        .clock_offset = loom_kernel_clock_offset(), .poller = -1, .owner = getpid()};
    size_t ring_bytes = CPU_COUNT(&cpus) > MOST_CPUS_UNASKED ? RING_BYTES : LARGE_RING_BYTES;
    bool is_whole = true;
    for (size_t cpu = 0; is_whole && cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus))
            is_whole = open_post(census, 0, (int)cpu, false, ring_bytes);
    if (!is_whole)
        loom_census_close(census);
}

int loom_census_watch(const struct loom_census *census)
{
    return census->posts.count ? census->poller : -1;
}

/* Each record ends with its time. Those with a text start with the pid and the thread's id. */
static void take_record(struct loom_census *census, const struct perf_event_header *record)
{
    const int *ids = (const int *)(record + 1);
    const char *end = (const char *)record + record->size - sizeof(uint64_t);
    const char *text = NULL;
    struct loom_sighting seen = {LOOM_SAW_GAP, .pid = ids[0], .tid = ids[1]};
    if (record->type == PERF_RECORD_EXIT) {
        seen.kind = LOOM_SAW_EXIT;
        seen.tid = ids[2];
    } else if (record->type == PERF_RECORD_COMM) {
        seen.kind = record->misc & PERF_RECORD_MISC_COMM_EXEC ? LOOM_SAW_EXEC : LOOM_SAW_NAME;
        text = (const char *)(ids + 2);
    } else if (record->type == PERF_RECORD_MMAP) {
        seen.kind = LOOM_SAW_CODE;
        text = (const char *)(ids + 2) + 3 * sizeof(uint64_t);
    } else if (record->type != PERF_RECORD_LOST) {
        return;
    }
    memcpy(&seen.time, end, sizeof seen.time);
    seen.time += census->clock_offset;
    if (text && !(seen.text = strndup(text, (size_t)(end - text))))
        seen.kind = LOOM_SAW_GAP;
    struct loom_sighting *place = loom_list_add(&census->waiting, sizeof *place);
    if (place)
        *place = seen;
    else
        free(seen.text);
}

/* The kernel tells of a loss only with the next record, for which a full ring has no room. */
static void empty_ring(struct loom_census *census, struct loom_ring *ring, uint64_t time)
{
    ring->most_waiting = 0;
    for (const struct perf_event_header *record; (record = loom_ring_next(ring));)
        take_record(census, record);
    struct loom_sighting *gap =
        ring->most_waiting + 512 > ring->size ? loom_list_add(&census->waiting, sizeof *gap) : NULL;
    if (gap)
        *gap = (struct loom_sighting){LOOM_SAW_GAP, time - 1};
}

static int by_time(const void *left, const void *right)
{
    uint64_t one = ((const struct loom_sighting *)left)->time;
    uint64_t other = ((const struct loom_sighting *)right)->time;
    return (one > other) - (one < other);
}

void loom_census_read(struct loom_census *census, uint64_t time,
                      void (*take)(void *context, const struct loom_sighting *sighting),
                      void *context)
{
    if (census->owner != getpid())
        return;
    struct epoll_event events[64];
    while (loom_census_watch(census) >= 0 &&
           epoll_wait(census->poller, events, LOOM_COUNT(events), 0) == LOOM_COUNT(events)) {}
    LOOM_EACH(struct post, post, census->posts)
        empty_ring(census, &post->ring, time);
    struct loom_list all = census->waiting;
    census->waiting = (struct loom_list){0};
    if (all.count)
        qsort(all.items, all.count, sizeof(struct loom_sighting), by_time);
    /* What is newer may follow something that another ring got only after it was emptied. */
    LOOM_EACH(struct loom_sighting, seen, all) {
        struct loom_sighting *later =
            seen->time < time ? NULL : loom_list_add(&census->waiting, sizeof *later);
        if (later) {
            *later = *seen;
        } else {
            take(context, seen);
            free(seen->text);
        }
    }
    loom_list_free(&all);
}
