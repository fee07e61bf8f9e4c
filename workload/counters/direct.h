/* Reads a thread's own hardware counters from the CPU's registers, with no system call. */
#ifndef LOOM_COUNTERS_DIRECT_H
#define LOOM_COUNTERS_DIRECT_H

#include "workload/counters/group.h"

/* Arm's driver wants to be asked. */
#if defined(__aarch64__)
#define LOOM_DIRECT_CONFIG1 UINT64_C(2)
#else
#define LOOM_DIRECT_CONFIG1 UINT64_C(0)
#endif

/* Closed when zeroed. */
struct loom_direct {
    size_t count;
    const volatile struct perf_event_mmap_page **pages;
    int owner; /* a fork does not get the pages */
};

/* Whether it follows a thread, and all its members are plain counters that every core has. */
bool loom_may_read_directly(const struct loom_planned_group *planned);

/* Where that fails, as it does beyond the allowance of locked memory, it stays closed. */
void loom_direct_open(struct loom_direct *direct, const struct loom_group *group);

/* For one that is open. Fills the group's buffer as loom_group_read() does. Returns false if that
 * has to be called: the kernel forbids direct reads, or the group is not on the PMU just now. */
bool loom_direct_read(const struct loom_direct *direct, struct loom_group *group);

void loom_direct_close(struct loom_direct *direct);

#endif
