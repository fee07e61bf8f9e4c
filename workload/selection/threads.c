#include "workload/selection/threads.h"

#include <errno.h>
#include <stdio.h>

#include "workload/base/clock.h"
#include "workload/base/process.h"

/* How long to try for a moment in which no thread starts, and how long for any clean attach. */
#define QUIET_PATIENCE (500 * LOOM_MILLISECOND)
#define PATIENCE (5 * LOOM_SECOND)

bool loom_has_new_threads(int pid, const struct loom_list *known)
{
    struct loom_list now = {0};
    bool found = !loom_read_threads(pid, &now);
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
        if (!loom_read_threads(pid, &subject->threads))
            return loom_fail_system(error, errno, "list the threads");
        int status =
            loom_counters_open(counters, &selection->events, &selection->machine, subject, error);
        if (status == -ESRCH || !subject->threads.count)
            return loom_fail_no_process(pid, error);
        if (status == -EAGAIN || (status == 0 && !is_readable(counters)))
            continue;
        if (status < 0 || !loom_has_new_threads(pid, &subject->threads))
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
