#include "workload/probe/mpi/call.h"

bool loom_mpi_is_recorded;

static LOOM_THREAD_LOCAL unsigned depth;

void loom_mpi_begin(struct loom_mpi_call *call, struct loom_mpi_function *function, bool by_pmpi)
{
    call->has_message = false;
    call->is_counted = loom_mpi_is_recorded && !(by_pmpi && depth);
    depth += call->is_counted;
    call->probes = call->is_counted ? loom_messages_enter(function) : 0;
}

void loom_mpi_end(struct loom_mpi_call *call)
{
    if (call->probes)
        loom_messages_leave(call->probes, call->has_message ? &call->message : NULL);
    depth -= call->is_counted;
}
