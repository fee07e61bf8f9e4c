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
 * probe was asked for, only the program's own CPUs are watched, and more than a few of them only
 * while the copies have cost less than an allowance and a share of the time. */
#define FEW_CPUS 16
#define COST_OF_COPY (2 * LOOM_MICROSECOND)
#define ALLOWANCE (5 * LOOM_MILLISECOND)
#define ALLOWED_PERCENT 2

#define RING_BYTES (16 << 10)
#define LARGE_RING_BYTES (64 << 10)
#define HUGE_RING_BYTES (256 << 10)

struct post {
    int fd;
    struct loom_ring ring;
    bool was_full;
};

static void close_posts(struct loom_census *census, size_t kept)
{
    while (census->posts.count > kept) {
        struct post *post = LOOM_AT(struct post, census->posts, --census->posts.count);
        /* A fork has no rings, and may have something else at their addresses. */
        if (census->owner != getpid())
            post->ring.control = NULL;
        loom_ring_close(&post->ring);
        loom_close(&post->fd);
        *post = (struct post){0};
    }
}

void loom_census_close(struct loom_census *census)
{
    close_posts(census, 0);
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

static bool choose_cpus(int pid, bool sees_code, cpu_set_t *cpus)
{
    if (!sees_code)
        return sched_getaffinity(pid, sizeof *cpus, cpus) == 0;
    CPU_ZERO(cpus);
    for (long cpu = sysconf(_SC_NPROCESSORS_CONF); cpu-- > 0;)
        CPU_SET((size_t)cpu, cpus);
    return true;
}

/* Of only some CPUs, the news would mislead. */
static bool open_posts(struct loom_census *census, int pid, bool sees_code, size_t ring_bytes,
                       size_t most_bytes)
{
    cpu_set_t cpus;
    size_t before = census->posts.count;
    bool is_whole = choose_cpus(pid, sees_code, &cpus);
    while (is_whole && ring_bytes > RING_BYTES &&
           ring_bytes * (size_t)CPU_COUNT(&cpus) > most_bytes)
        ring_bytes /= 2;
    for (size_t cpu = 0; is_whole && cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus))
            is_whole = open_post(census, pid, (int)cpu, sees_code, ring_bytes);
    if (!is_whole)
        close_posts(census, before);
    return is_whole;
}

void loom_census_open(struct loom_census *census, int pid, bool sees_code)
{
    census->owner = getpid();
    census->clock_offset = loom_kernel_clock_offset();
    census->poller = epoll_create1(EPOLL_CLOEXEC);
    if (census->poller < 0 ||
        !open_posts(census, pid, sees_code, sees_code ? LARGE_RING_BYTES : RING_BYTES, SIZE_MAX))
        loom_census_close(census);
    if (!sees_code && census->posts.count > FEW_CPUS)
        census->since = loom_now();
}

bool loom_census_add_own(struct loom_census *census, bool sees_code)
{
    /* A filter may kill the program for a system call that it has not asked for. */
    if (prctl(PR_GET_SECCOMP) > 0)
        return false;
    if (!census->owner)
        *census = (struct loom_census){
            .clock_offset = loom_kernel_clock_offset(), .poller = -1, .owner = getpid()};
    size_t ring_bytes = sees_code && !census->posts.count ? HUGE_RING_BYTES : LARGE_RING_BYTES;
    return open_posts(census, 0, sees_code, ring_bytes, FEW_CPUS * ring_bytes / 2);
}

int loom_census_watch(const struct loom_census *census)
{
    return census->posts.count ? census->poller : -1;
}

/* Each record ends with it. */
static uint64_t time_of(const struct loom_census *census, const struct perf_event_header *record)
{
    uint64_t time;
    memcpy(&time, (const char *)record + record->size - sizeof time, sizeof time);
    return time + census->clock_offset;
}

/* Those with a text start with the pid and the thread's id. */
static void take_record(struct loom_census *census, const struct perf_event_header *record)
{
    const int *ids = (const int *)(record + 1);
    const char *end = (const char *)record + record->size - sizeof(uint64_t);
    const char *text = NULL;
    struct loom_sighting seen = {LOOM_SAW_GAP, time_of(census, record), ids[0], ids[1]};
    census->forks += record->type == PERF_RECORD_FORK;
    if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT) {
        seen.kind = record->type == PERF_RECORD_FORK ? LOOM_SAW_FORK : LOOM_SAW_EXIT;
        seen.tid = ids[2];
        seen.parent = ids[3];
    } else if (record->type == PERF_RECORD_COMM) {
        seen.kind = record->misc & PERF_RECORD_MISC_COMM_EXEC ? LOOM_SAW_EXEC : LOOM_SAW_NAME;
        text = (const char *)(ids + 2);
    } else if (record->type == PERF_RECORD_MMAP) {
        seen.kind = LOOM_SAW_CODE;
        text = (const char *)(ids + 2) + 3 * sizeof(uint64_t);
    } else if (record->type != PERF_RECORD_LOST) {
        return;
    }
    if (text && !(seen.text = strndup(text, (size_t)(end - text))))
        seen.kind = LOOM_SAW_GAP;
    struct loom_sighting *place = loom_list_add(&census->waiting, sizeof *place);
    if (place)
        *place = seen;
    else
        free(seen.text);
}

/* The kernel tells of a loss only with the next record, for which a full ring has no room. */
static void empty_ring(struct loom_census *census, struct post *post)
{
    struct loom_ring *ring = &post->ring;
    uint64_t last = 0;
    ring->most_waiting = 0;
    for (const struct perf_event_header *record; (record = loom_ring_next(ring));) {
        if (record->type != PERF_RECORD_LOST || !post->was_full)
            take_record(census, record);
        post->was_full = false;
        last = time_of(census, record);
    }
    if (ring->most_waiting + 512 <= ring->size)
        return;
    post->was_full = true;
    struct loom_sighting *gap = loom_list_add(&census->waiting, sizeof *gap);
    if (gap)
        *gap = (struct loom_sighting){LOOM_SAW_GAP, last, .until = loom_now()};
}

static bool is_too_dear(const struct loom_census *census, uint64_t time)
{
    return census->since && census->forks * census->posts.count * COST_OF_COPY >
                                ALLOWANCE + (time - census->since) / 100 * ALLOWED_PERCENT;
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
        empty_ring(census, post);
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
    if (is_too_dear(census, time)) {
        loom_census_close(census);
        take(context, &(struct loom_sighting){LOOM_SAW_GAP, time, .until = LOOM_NEVER});
    }
}
