#include "workload/probe/forks.h"

#include <limits.h>
#include <sched.h>
#include <sys/mman.h>

#include "workload/events/libpfm_lock.h"
#include "workload/probe/aside.h"
#include "workload/probe/names.h"
#include "workload/probe/parked.h"
#include "workload/probe/registry.h"
#include "workload/probe/symbols.h"
#include "workload/probe/thread.h"

/* While one thread of a child deals with the fork. */
#define CHANGING UINT_MAX

static atomic_uint generation = 1;
atomic_uint *loom_generation = &generation;
static bool is_watching;

/* Those under way in this thread that have not frozen the registry. */
static LOOM_THREAD_LOCAL unsigned unprepared_forks;

void loom_forks_watch(void)
{
    atomic_uint *page =
        mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page != MAP_FAILED) {
        madvise(page, sizeof *page, MADV_WIPEONFORK);
        *page = generation;
        loom_generation = page;
    }
    is_watching = true;
}

bool loom_forks_are_noticed(void)
{
    return atomic_load(loom_generation) == generation;
}

/* A handler that has interrupted us can't wait for threads that may be waiting for its own. */
void loom_before_fork(void)
{
    if (loom_is_interrupted())
        unprepared_forks++;
    else
        loom_registry_freeze();
}

void loom_after_fork_in_parent(void)
{
    if (unprepared_forks)
        unprepared_forks--;
    else
        loom_registry_thaw();
}

static void start_afresh(void)
{
    loom_this_thread = (struct loom_thread_state){.is_in_registry = true};
    loom_registry_restart();
    for (size_t i = 0; i < LOOM_MAX_PROBES; i++)
        if (loom_sessions[i])
            loom_session_inherit(loom_sessions[i]);
    atomic_store(loom_generation, ++generation);
    loom_this_thread.is_in_registry = false;
}

static void forget_parent(void *unused)
{
    (void)unused;
    loom_registry_drop_markers();
    start_afresh();
}

/* The same where any thread may have been in the middle of anything. So nothing that a mark uses is
 * freed. With `is_at_once`, the child has only just begun, and has its own table of descriptors. */
static void disown_parent(void *is_at_once)
{
    unsigned wiped = 0;
    bool is_first = is_at_once || atomic_compare_exchange_strong(loom_generation, &wiped, CHANGING);
    while (!is_first && atomic_load(loom_generation) == CHANGING)
        sched_yield();
    struct loom_marker *own = loom_registry_take_marker();
    for (size_t i = 0; i < LOOM_MAX_PROBES; i++) {
        if (is_first && loom_sessions[i])
            loom_sessions[i] = loom_session_bequeath(loom_sessions[i], is_at_once);
        if (own && own->lanes[i])
            loom_lane_detach(own->lanes[i]);
    }
    if (own)
        atomic_store(&own->is_wanted, false);
    loom_this_thread.marker = NULL;
    loom_owner_lock_give_up();
    if (is_first) {
        loom_libpfm_forget_holder();
        loom_names_inherit();
        loom_parked_inherit();
        loom_unloading_forget_others();
        start_afresh();
    }
}

void loom_notice_fork(void)
{
    loom_aside(disown_parent, NULL);
}

void loom_after_unprepared_fork(void)
{
    if (is_watching)
        loom_aside(disown_parent, &is_watching);
}

void loom_after_fork_in_child(void)
{
    loom_unloading_forget_others();
    if (unprepared_forks) {
        unprepared_forks--;
        loom_after_unprepared_fork();
    } else if (is_watching) {
        loom_aside(forget_parent, NULL);
    } else {
        loom_registry_thaw();
    }
}
