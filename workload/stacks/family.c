#include "workload/stacks/family.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "workload/base/clock.h"
#include "workload/base/files.h"

/* Reading the mappings after each loss would cause the next one. */
#define READ_PAUSE (200 * LOOM_MILLISECOND)

/* The record of an exit may have been lost, or have come before the thread was known. */
#define SWEEPS_A_CHECK 30

/* The kernel gives 0 for every process outside our pid namespace, and -1 for any that is being
 * reaped. What it tells of one of those must not be taken for the others. */
static bool is_visible(int pid)
{
    return pid > 0;
}

static bool is_gone(int pid)
{
    return is_visible(pid) && kill(pid, 0) < 0 && errno == ESRCH;
}

static void drop_thread(struct loom_family *family, struct loom_strand *thread)
{
    struct loom_relative *process = thread->process;
    process->may_live |= !thread->sweeps_since_exit && !is_gone(thread->tid);
    free(thread);
    if (--process->threads)
        return;
    if (loom_map_get_pointer(&family->processes, (uint64_t)process->pid) == process)
        loom_map_remove(&family->processes, (uint64_t)process->pid);
    loom_compiled_end(&family->compilers, process->compiled, !process->may_live);
    loom_bytes_free(&process->space.mappings);
    free(process);
}

/* It takes the place of an earlier one with that id. */
static struct loom_strand *add_thread(struct loom_family *family, struct loom_relative *process,
                                      int tid)
{
    struct loom_strand *earlier = loom_map_get_pointer(&family->threads, (uint64_t)tid);
    struct loom_strand *thread = malloc(sizeof *thread);
    if (!thread || !loom_map_set_pointer(&family->threads, (uint64_t)tid, thread)) {
        free(thread);
        return NULL;
    }
    *thread = (struct loom_strand){tid, .process = process};
    process->threads++;
    if (earlier)
        drop_thread(family, earlier);
    return thread;
}

static struct loom_relative *add_process(struct loom_family *family, int pid, bool is_new,
                                         const struct loom_relative *parent)
{
    struct loom_relative *process = malloc(sizeof *process);
    struct loom_compiled *compiled = loom_compiled_new(pid, is_new ? loom_clock(CLOCK_REALTIME) : 0,
                                                       parent ? parent->compiled : NULL);
    if (!process || !compiled ||
        !loom_map_set_pointer(&family->processes, (uint64_t)pid, process)) {
        free(process);
        loom_compiled_end(&family->compilers, compiled, false);
        return NULL;
    }
    *process = (struct loom_relative){pid, parent ? parent->pid : 0, .compiled = compiled};
    process->losses = parent ? parent->losses : is_new ? family->losses : UINT64_MAX;
    if (parent) {
        process->space.program = parent->space.program;
        loom_bytes_append(&process->space.mappings, parent->space.mappings.data,
                          parent->space.mappings.size);
    }
    return process;
}

static void read_name(int pid, int tid, char name[LOOM_PROCESS_NAME_SIZE])
{
    char found[LOOM_PROCESS_NAME_SIZE];
    if (loom_read_text(AT_FDCWD, found, sizeof found, "/proc/%d/task/%d/comm", pid, tid) == 0)
        memcpy(name, found, sizeof found);
}

/* With `is_exec`, the records to come tell all that there is to know. */
static struct loom_strand *find_thread(struct loom_family *family, int pid, int tid, bool is_exec)
{
    struct loom_strand *thread = loom_map_get_pointer(&family->threads, (uint64_t)tid);
    if (thread && thread->process->pid == pid)
        return thread;
    struct loom_relative *process = loom_map_get_pointer(&family->processes, (uint64_t)pid);
    if (!process)
        process = add_process(family, pid, is_exec, NULL);
    thread = process ? add_thread(family, process, tid) : NULL;
    if (thread && !is_exec)
        read_name(pid, tid, thread->name);
    return thread;
}

struct loom_strand *loom_family_find(struct loom_family *family, int pid, int tid)
{
    struct loom_strand *thread = find_thread(family, pid, tid, false);
    struct loom_relative *process = thread ? thread->process : NULL;
    if (process && process->losses != family->losses &&
        (!process->read_at || loom_now() - process->read_at > READ_PAUSE)) {
        process->losses = family->losses;
        process->read_at = loom_now();
        read_name(pid, pid, process->name);
        int living = loom_living_thread(pid, tid);
        if (loom_space_read(&process->space, &family->library, pid, living) == -EACCES)
            family->hidden_pid = pid;
    }
    return thread;
}

void loom_family_fork(struct loom_family *family, int pid, int tid, int parent_pid, int parent_tid)
{
    const struct loom_strand *parent = is_visible(pid) && is_visible(parent_pid)
                                           ? loom_family_find(family, parent_pid, parent_tid)
                                           : NULL;
    if (!parent)
        return;
    char name[LOOM_PROCESS_NAME_SIZE];
    memcpy(name, parent->name, sizeof name);
    struct loom_relative *process =
        pid == parent_pid ? parent->process : add_process(family, pid, true, parent->process);
    struct loom_strand *thread = process ? add_thread(family, process, tid) : NULL;
    if (thread)
        loom_family_name(family, pid, tid, name, false);
}

void loom_family_name(struct loom_family *family, int pid, int tid, const char *name, bool is_exec)
{
    struct loom_strand *thread = is_visible(pid) ? find_thread(family, pid, tid, is_exec) : NULL;
    if (!thread)
        return;
    snprintf(thread->name, sizeof thread->name, "%s", name);
    if (pid == tid)
        memcpy(thread->process->name, thread->name, sizeof thread->name);
    if (is_exec) {
        /* Another thread may have made the call, and has then taken over the first one's id. */
        thread->sweeps_since_exit = 0;
        thread->process->space.mappings.size = 0;
        thread->process->is_in_exec = true;
        thread->process->losses = family->losses;
        loom_compiled_exec(thread->process->compiled);
        loom_mounts_visit(&family->library.mounts, tid);
    }
}

void loom_family_map(struct loom_family *family, struct loom_mapped_file mapped)
{
    struct loom_strand *thread =
        is_visible(mapped.pid) ? loom_family_find(family, mapped.pid, mapped.tid) : NULL;
    if (!thread)
        return;
    mapped.parent = thread->process->parent;
    loom_space_map(&thread->process->space, &family->library, &mapped);
}

void loom_family_exit(struct loom_family *family, int tid)
{
    struct loom_strand *thread = loom_map_get_pointer(&family->threads, (uint64_t)tid);
    if (thread)
        thread->sweeps_since_exit = 1;
}

void loom_family_sweep(struct loom_family *family)
{
    bool checks = ++family->sweeps % SWEEPS_A_CHECK == 0;
    struct loom_list ended = {0};
    LOOM_EACH_ENTRY(entry, family->threads) {
        struct loom_strand *thread = loom_map_entry_pointer(entry);
        if (thread->sweeps_since_exit || (checks && is_gone(thread->tid)))
            thread->sweeps_since_exit++;
        struct loom_strand **slot =
            thread->sweeps_since_exit > 2 ? loom_list_add(&ended, sizeof(void *)) : NULL;
        if (slot)
            *slot = thread;
    }
    LOOM_EACH(struct loom_strand *, thread, ended) {
        loom_map_remove(&family->threads, (uint64_t)(*thread)->tid);
        drop_thread(family, *thread);
    }
    loom_list_free(&ended);
}

void loom_family_end(struct loom_family *family)
{
    LOOM_EACH_ENTRY(entry, family->threads)
        drop_thread(family, loom_map_entry_pointer(entry));
    loom_map_free(&family->threads);
    loom_map_free(&family->processes);
}
