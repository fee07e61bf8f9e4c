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

/* How long to try for a moment in which no thread starts, and how long for any clean attach. */
#define QUIET_PATIENCE (500 * LOOM_MILLISECOND)
#define PATIENCE (5 * LOOM_SECOND)

static int try_software(struct loom_site site)
{
    struct loom_event event = {.modes = LOOM_MODE_USER};
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .disabled = 1};
    site.leader = -1;
    int fd = loom_event_open(&event, &attr, site);
    return fd < 0 ? fd : close(fd);
}

static int no_such_process(int pid, struct loom_error *error)
{
    return loom_fail(error, LOOM_FAULT_ARGUMENT, ESRCH,
                     "There is no running process %d. `pgrep NAME` finds a process's id.", pid);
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
                         "changed its user. Run as its owner, with CAP_PERFMON, or as root.",
                         pid);
    int process = (int)syscall(SYS_pidfd_open, pid, 0);
    if (process >= 0)
        return process;
    return errno == ESRCH ? no_such_process(pid, error)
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

/* In rising order. */
static bool list_threads(int pid, struct loom_list *threads)
{
    struct loom_list names = {0};
    bool has_room = loom_read_folder(AT_FDCWD, &names, "/proc/%d/task", pid) != -ENOMEM;
    loom_list_free(threads);
    LOOM_EACH(char *, name, names) {
        int *tid = loom_list_add(threads, sizeof *tid);
        has_room &= tid != NULL;
        if (tid)
            *tid = (int)strtol(*name, NULL, 10);
    }
    loom_strings_free(&names);
    return has_room;
}

static bool has_new_threads(int pid, const struct loom_list *known)
{
    struct loom_list now = {0};
    bool found = !list_threads(pid, &now);
    size_t index = 0;
    LOOM_EACH(int, tid, now) {
        while (index < known->count && *LOOM_AT(int, *known, index) < *tid)
            index++;
        found |= index == known->count || *LOOM_AT(int, *known, index) != *tid;
    }
    loom_list_free(&now);
    return found;
}

/* A thread or child that started while a group was half built has inherited half a group, and the
 * kernel refuses to read it for as long as that one lives. */
static bool is_readable(struct loom_counters *counters)
{
    LOOM_EACH(struct loom_replica, replica, counters->replicas)
        if (loom_group_read(&replica->group) == -ECHILD)
            return false;
    return true;
}

/* A thread that starts during the attach may have inherited counters or not, and nothing tells
 * which. So it starts over until there was none. */
int loom_attach(int pid, struct loom_subject *subject, struct loom_selection *selection,
                struct loom_counters *counters, struct loom_error *error)
{
    for (uint64_t start = loom_now(); loom_now() - start < PATIENCE;) {
        if (!list_threads(pid, &subject->threads))
            return loom_fail_memory(error);
        int status =
            loom_counters_open(counters, &selection->events, &selection->machine, subject, error);
        if (status == -ESRCH || !subject->threads.count)
            return no_such_process(pid, error);
        if (status == -EAGAIN || (status == 0 && !is_readable(counters)))
            continue;
        if (status < 0 || !has_new_threads(pid, &subject->threads))
            return status;
        if (loom_now() - start < QUIET_PATIENCE)
            continue;
        LOOM_EACH(struct loom_event, event, selection->events)
            if (!event->machine_wide)
                snprintf(event->note, sizeof event->note,
                         "threads that started during the attach may be missing");
        return 0;
    }
    return loom_fail(error, LOOM_FAULT_SYSTEM, EAGAIN,
                     "The process %d starts threads or children too fast to attach to it. Stop it "
                     "for the attach (kill -STOP, then -CONT), or measure its cgroup.",
                     pid);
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

void loom_read_command(int pid, struct loom_list *argv)
{
    char path[32];
    char text[4096] = "";
    snprintf(path, sizeof path, "/proc/%d/cmdline", pid);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? 0 : read(file, text, sizeof text - 1);
    loom_close(&file);
    /* A server that sets its title pads it with zeros. */
    while (size > 0 && !text[size - 1])
        size--;
    for (const char *word = text; word - text < size; word += strlen(word) + 1)
        loom_strings_add(argv, word, sizeof text);
}
