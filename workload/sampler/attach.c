#include "workload/sampler/attach.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload/base/files.h"
#include "workload/base/process.h"
#include "workload/events/open.h"

static int try_software(struct loom_site site)
{
    struct loom_event event = {.modes = LOOM_MODE_USER};
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .disabled = 1};
    site.leader = -1;
    int fd = loom_event_open(&event, &attr, site);
    return fd < 0 ? fd : close(fd);
}

int loom_find_process(int pid, struct loom_error *error)
{
    char status[1024];
    loom_read_text(AT_FDCWD, status, sizeof status, "/proc/%d/status", pid);
    const char *group = strstr(status, "\nTgid:");
    long leader = group ? strtol(group + strlen("\nTgid:"), NULL, 10) : pid;
    if (leader != pid)
        return loom_fail(
            error, LOOM_FAULT_ARGUMENT, EINVAL,
            "%d is a thread of the process %ld. Give that, and ask for per-thread totals.", pid,
            leader);
    /* If this user can count nothing at all, the events will say why. */
    int code = -try_software((struct loom_site){.pid = pid, .cpu = -1});
    if ((code == EACCES || code == EPERM) && try_software((struct loom_site){.cpu = -1}) == 0)
        return loom_fail(error, LOOM_FAULT_UNSUPPORTED, code,
                         "This user may not measure the process %d: it is another user's, or has "
                         "changed its user. Run as its owner, or with CAP_PERFMON (before Linux "
                         "5.9, CAP_SYS_PTRACE), as root has outside a container.",
                         pid);
    int process = loom_open_pidfd(pid);
    if (process >= 0)
        return process;
    return errno == ESRCH ? loom_fail_no_process(pid, error)
                          : loom_fail_system(error, errno, "watch the process with pidfd_open");
}

int loom_find_cgroup(const char *path, struct loom_error *error)
{
    static const char *const roots[] = {"", "/sys/fs/cgroup/perf_event/", "/sys/fs/cgroup/unified/",
                                        "/sys/fs/cgroup/"};
    bool exists = false;
    for (size_t i = path[0] != '/'; i < LOOM_COUNT(roots); i++) {
        char whole[PATH_MAX];
        snprintf(whole, sizeof whole, "%s%s", roots[i], path);
        int folder = open(whole, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (folder >= 0 && faccessat(folder, "cgroup.procs", F_OK, 0) == 0) {
            exists = true;
            int code = -try_software((struct loom_site){folder, 0, .flags = PERF_FLAG_PID_CGROUP});
            if (code != ENOENT && code != EBADF && code != EINVAL)
                return folder;
        }
        loom_close(&folder);
    }
    if (exists)
        return loom_fail(
            error, LOOM_FAULT_UNSUPPORTED, ENOTSUP,
            "The cgroup '%s' is in a hierarchy without the perf_event controller. Give "
            "one of cgroup v2, or one under /sys/fs/cgroup/perf_event.",
            path);
    return loom_fail(error, LOOM_FAULT_ARGUMENT, ENOENT,
                     "There is no cgroup '%s'. Give a path under /sys/fs/cgroup, as "
                     "/proc/PID/cgroup shows it.",
                     path);
}

bool loom_name_threads(int pid, const struct loom_list *threads, struct loom_list *names)
{
    bool has_room = true;
    LOOM_EACH(int, tid, *threads) {
        char name[64];
        loom_read_text(AT_FDCWD, name, sizeof name, "/proc/%d/task/%d/comm", pid, *tid);
        has_room &= loom_strings_add(names, name, sizeof name);
    }
    return has_room;
}
