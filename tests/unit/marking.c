#include "tests/unit/marking.h"

#include "workload/probe/calls.h"
#include "workload/probe/messages.h"

void __cyg_profile_func_enter(void *function, void *caller);
void __cyg_profile_func_exit(void *function, void *caller);

void mark_python_call(const char *name)
{
    loom_tag tag =
        loom_calls_tag(&(struct loom_label){.text = (char *)name, .kind = LOOM_LABEL_PYTHON});
    if (!loom_calls_enter(name, tag, true, 0)) {
        loom_calls_reconcile(NULL, 0, 0);
        loom_calls_enter(name, tag, true, 0);
    }
    loom_calls_note(LOOM_MARK_UNSIGNED, "size", 1, NULL);
    if (!loom_calls_leave(name, 0)) {
        loom_calls_reconcile(&(struct loom_live_call){name, tag}, 1, 0);
        loom_calls_leave(name, 0);
    }
}

static void native_function(void)
{
}

void mark_native_call(void)
{
    __cyg_profile_func_enter(native_function, NULL);
    __cyg_profile_func_exit(native_function, NULL);
}

void mark_mpi_call(void)
{
    static struct loom_mpi_function function = {"MPI_Send"};
    struct loom_thread_state *thread = loom_messages_thread();
    unsigned probes = loom_messages_enter(thread, &function);
    if (probes)
        loom_messages_leave(thread, probes,
                            &(struct loom_message){LOOM_MPI_SEND, LOOM_MPI_WORLD, .bytes = 8});
}

void pause_calls(bool is_paused)
{
    loom_calls_pause(is_paused);
}
