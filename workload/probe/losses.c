#include "workload/probe/losses.h"

#include <errno.h>

#include "workload/probe/aside.h"
#include "workload/probe/thread.h"

static void complain(void *problem)
{
    struct loom_error error;
    loom_fail(&error, LOOM_FAULT_RECORDING, ENODATA, "%s", (const char *)problem);
    for (unsigned bits = atomic_load(&loom_tracing_probes); bits; bits &= bits - 1) {
        struct loom_session *session = loom_sessions[loom_lowest(bits)];
        loom_session_lock(session);
        loom_session_resume(session);
        loom_session_complain(session, &error);
        loom_session_unlock(session);
    }
}

void loom_calls_are_missing(const char *problem)
{
    struct loom_marker *marker = loom_marker();
    if (!marker || !loom_marker_hold(marker))
        return;
    loom_aside(complain, (void *)problem);
    loom_marker_release(marker);
}
