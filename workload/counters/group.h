/* One open kernel group. */
#ifndef LOOM_COUNTERS_GROUP_H
#define LOOM_COUNTERS_GROUP_H

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload/counters/plan.h"
#include "workload/events/open.h"

struct loom_group {
    size_t size;
    int *fds;         /* the leader's first */
    uint64_t *buffer; /* what read() returns */
};

/* The layout of `buffer`. */
enum { LOOM_READ_SIZE, LOOM_READ_ENABLED, LOOM_READ_RUNNING, LOOM_READ_VALUES };

/* Opens the first `size` of `members` at `site`. `options` holds what the leader gets beside its
 * event; the others get only its `inherit`, `config1` and clock. Returns 0 or -errno, and then
 * `group->size` is the index of the member that failed. Close the group in either case. */
int loom_group_open(struct loom_group *group, const struct loom_member *members, size_t size,
                    const struct perf_event_attr *options, struct loom_site site);

/* Fills `buffer`. Returns 0 or -errno. Unlike read(), this is no place at which the thread can be
 * cancelled. It is inline because after a system call the CPU mispredicts each pending return. */
static inline int loom_group_read(struct loom_group *group)
{
    size_t size = (LOOM_READ_VALUES + group->size) * sizeof *group->buffer;
#if defined(__x86_64__)
    long got = SYS_read;
    __asm__ volatile("syscall"
                     : "+a"(got)
                     : "D"((long)group->fds[0]), "S"(group->buffer), "d"(size)
                     : "rcx", "r11", "memory");
#else
    long got = syscall(SYS_read, group->fds[0], group->buffer, size);
    got = got < 0 ? -errno : got;
#endif
    if (got < 0)
        return (int)got;
    /* The kernel breaks up the group of a CPU that goes offline. */
    return (size_t)got == size ? 0 : -ENODEV;
}

void loom_group_enable(const struct loom_group *group, bool enabled);
void loom_group_close(struct loom_group *group);

#endif
