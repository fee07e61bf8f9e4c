#include "workload/stacks/mmap_wakeup.h"

#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "workload/stacks/rings.h"

/* For the files that will be mapped. */
#define SPARE_DESCRIPTORS 512

#define TURN_NS 300000
#define RESET_ON_FORK 1 /* so that the symbolizer takes the usual turns */

/* It stays open until the process ends. */
static bool open_event(struct loom_mmap_wakeup *wakeup, struct loom_site site, bool starts_at_exec)
{
    struct loom_event event = {.modes = LOOM_MODE_USER};
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .disabled = starts_at_exec,
                                   .enable_on_exec = starts_at_exec,
                                   .inherit = site.pid >= 0 && !site.flags,
                                   .mmap = 1,
                                   .use_clockid = 1,
                                   .clockid = CLOCK_MONOTONIC};
    int fd = loom_event_open(&event, &attr, site);
    if (fd < 0)
        return fd == -ESRCH;
    LOOM_EACH(struct loom_cpu_ring, cpu_ring, wakeup->rings)
        if (cpu_ring->cpu == site.cpu)
            ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, cpu_ring->fd);
    return true;
}

/* From Linux 6.12, a thread that asks for short turns gets its turn sooner, and no more CPU time.
 * Earlier kernels ignore the wish. Older C libraries lack the struct. */
static void wake_promptly(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attr;
    if (syscall(SYS_sched_getattr, 0, &attr, sizeof attr, 0) < 0 || attr.policy != SCHED_OTHER)
        return;
    attr.runtime_ns = TURN_NS;
    attr.flags |= RESET_ON_FORK;
    syscall(SYS_sched_setattr, 0, &attr, 0);
}

void loom_mmap_wakeup_open(struct loom_mmap_wakeup *wakeup, const char *cpus,
                           const struct loom_list *sites, bool starts_at_exec)
{
    if (4 * sites->count + SPARE_DESCRIPTORS > (size_t)sysconf(_SC_OPEN_MAX) ||
        !loom_rings_open_eager(&wakeup->rings, cpus))
        return;
    wake_promptly();
    LOOM_EACH(const struct loom_site, site, *sites)
        if (!open_event(wakeup, *site, starts_at_exec))
            return;
}

bool loom_mmap_wakeup_clear(struct loom_mmap_wakeup *wakeup)
{
    bool has_rung = false;
    LOOM_EACH(struct loom_cpu_ring, cpu_ring, wakeup->rings)
        while (loom_ring_next(&cpu_ring->ring))
            has_rung = true;
    return has_rung;
}
