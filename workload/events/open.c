#include "workload/events/open.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* x86 refuses precise_ip to an event that takes no samples, so a count takes a few and drops them.
 * Every PMU can be set to this period. */
#define PERIOD_OF_PRECISE_COUNT (UINT64_C(1) << 30)

static bool call_is_fatal;

/* A seccomp filter may answer with SIGKILL or SIGSYS, and the caller may be the user's own process.
 * So under a filter a child goes first, one that sends no SIGCHLD and dumps no core. */
static void probe_filter(void)
{
    if (prctl(PR_GET_SECCOMP) <= 0)
        return;
    long child = syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        syscall(SYS_perf_event_open, NULL, 0, -1, -1, ~0UL);
        _exit(0);
    }
    int status = 0;
    while (child > 0 && waitpid((int)child, &status, __WALL) < 0 && errno == EINTR) {}
    call_is_fatal = status != 0;
}

static int call(struct perf_event_attr *attr, struct loom_site site)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, probe_filter);
    if (call_is_fatal)
        return -EPERM;
    long fd = syscall(SYS_perf_event_open, attr, site.pid, site.cpu, site.leader,
                      site.flags | PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : (int)fd;
}

/* The kernel checks the flags before any permission, so any other answer came from a filter. */
bool loom_call_is_blocked(void)
{
    return call(NULL, (struct loom_site){.flags = ~0UL}) != -EINVAL;
}

static int open_in_modes(const struct loom_event *event, struct perf_event_attr attr,
                         unsigned modes, struct loom_site site)
{
    attr.size = sizeof attr;
    attr.exclude_user = !(modes & LOOM_MODE_USER);
    attr.exclude_kernel = !(modes & LOOM_MODE_KERNEL);
    /* Newer kernels take a wish for their frames as one for kernel mode. */
    attr.exclude_callchain_kernel =
        attr.exclude_kernel && (attr.sample_type & PERF_SAMPLE_CALLCHAIN);
    attr.exclude_hv = !(modes & LOOM_MODE_HYPERVISOR);
    attr.exclude_guest = event->host_only && !event->guest_only;
    attr.exclude_host = event->guest_only && !event->host_only;
    for (;;) {
        int fd = call(&attr, site);
        /* Some PMUs (Apple's) can't count guests, and want to be told not to. */
        if (fd != -EOPNOTSUPP || attr.exclude_guest || attr.exclude_host)
            return fd;
        attr.exclude_guest = 1;
    }
}

static bool is_software(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE || attr->type == PERF_TYPE_TRACEPOINT ||
           attr->type == PERF_TYPE_BREAKPOINT;
}

/* Opens it with its precise_ip, or else with the highest that the kernel accepts. */
static int open_precisely(struct loom_event *event, struct perf_event_attr attr, unsigned modes,
                          struct loom_site site)
{
    unsigned wanted = attr.precise_ip;
    bool is_count = !attr.sample_period;
    /* The count is of a sample of the accesses, which nobody should get without asking. */
    if (wanted && is_count && !event->precision)
        return -EOPNOTSUPP;
    for (unsigned level = is_count && event->has_ibs ? 0 : wanted;; level--) {
        struct perf_event_attr tried = attr;
        tried.precise_ip = level & LOOM_MAX_PRECISION;
        if (level && is_count && !is_software(&attr)) {
            tried.sample_period = PERIOD_OF_PRECISE_COUNT;
            tried.wakeup_events = 1; /* or PEBS would reload the counter behind the kernel's back */
        }
        int fd = open_in_modes(event, tried, modes, site);
        event->is_less_precise |= fd >= 0 && level < wanted;
        if (level <= (event->needs_pebs ? 1 : 0) ||
            (fd != -EOPNOTSUPP && fd != -EINVAL && fd != -ENOENT))
            return fd;
    }
}

int loom_event_open(struct loom_event *event, const struct perf_event_attr *attr,
                    struct loom_site site)
{
    int fd = open_precisely(event, *attr, event->modes, site);
    if ((fd != -EACCES && fd != -EPERM) || event->needs_kernel || event->modes == LOOM_MODE_USER ||
        (event->modes_chosen && !event->ignores_modes))
        return fd;

    int narrower = open_precisely(event, *attr, LOOM_MODE_USER, site);
    if (narrower >= 0) {
        event->modes = LOOM_MODE_USER;
        event->user_only = !event->ignores_modes;
    }
    /* A PMU that can't tell the modes apart rejects the second try, and the first says why. */
    return narrower == -EINVAL && attr->type >= PERF_TYPE_MAX && site.leader < 0 ? fd : narrower;
}

int loom_source_try(struct loom_event *event, const struct loom_source *source)
{
    struct loom_site site = {.pid = 0, .cpu = -1, .leader = -1};
    if (source->cpus) {
        site.pid = -1;
        site.cpu = (int)strtol(source->cpus, NULL, 10);
    }
    struct perf_event_attr attr = source->attr;
    attr.disabled = 1;
    int fd = loom_event_open(event, &attr, site);
    return fd < 0 ? fd : close(fd);
}
