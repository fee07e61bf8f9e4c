#include "workload/interposer/call.h"

#include "workload/interposer/library.h"

bool loom_mpi_is_recorded;

static LOOM_THREAD_LOCAL unsigned depth;
static LOOM_THREAD_LOCAL struct loom_thread_state *thread;

void *loom_mpi_begin(struct loom_mpi_call *call, struct loom_mpi_entry *entry)
{
    void *next = atomic_load_explicit(&entry->next, memory_order_relaxed);
    if (!next) {
        next = loom_mpi_find_next(entry->symbol);
        atomic_store_explicit(&entry->next, next, memory_order_relaxed);
    }
    if (!thread)
        thread = loom_messages_thread();
    call->has_message = false;
    call->is_counted = loom_mpi_is_recorded && !(depth && entry->symbol[0] == 'P');
    depth += call->is_counted;
    call->probes = call->is_counted ? loom_messages_enter(thread, &entry->function) : 0;
    return next;
}

struct loom_message *loom_mpi_message(struct loom_mpi_call *call)
{
    if (call->has_message)
        loom_messages_add(thread, call->probes, &call->message);
    call->has_message = true;
    return &call->message;
}

void loom_mpi_end(struct loom_mpi_call *call)
{
    depth -= call->is_counted;
    if (call->probes)
        loom_messages_leave(thread, call->probes, call->has_message ? &call->message : NULL);
}
