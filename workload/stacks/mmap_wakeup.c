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
#define RESET_ON_FORK 1 /* so that the naming thread takes the usual turns */

/* It stays open until the process ends. */
static bool open_event(struct loom_bell *bell, struct loom_site site, bool starts_at_exec)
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
    LOOM_EACH(struct loom_outlet, outlet, bell->outlets)
        if (outlet->cpu == site.cpu)
            ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, outlet->fd);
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

void loom_bell_open(struct loom_bell *bell, const char *cpus, const struct loom_list *sites,
                    bool starts_at_exec)
{
    if (4 * sites->count + SPARE_DESCRIPTORS > (size_t)sysconf(_SC_OPEN_MAX) ||
        !loom_outlets_open_eager(&bell->outlets, cpus))
        return;
    wake_promptly();
    LOOM_EACH(const struct loom_site, site, *sites)
        if (!open_event(bell, *site, starts_at_exec))
            return;
}

bool loom_bell_clear(struct loom_bell *bell)
{
    bool has_rung = false;
    LOOM_EACH(struct loom_outlet, outlet, bell->outlets)
        while (loom_ring_next(&outlet->ring))
            has_rung = true;
    return has_rung;
}
