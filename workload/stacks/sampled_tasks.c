#include "workload/stacks/sampled_tasks.h"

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

static void drop_thread(struct loom_sampled_tasks *tasks, struct loom_target_thread *thread)
{
    struct loom_target_process *process = thread->process;
    process->may_live |= !thread->sweeps_since_exit && !is_gone(thread->tid);
    free(thread);
    if (--process->threads)
        return;
    if (loom_map_get_pointer(&tasks->processes, (uint64_t)process->pid) == process)
        loom_map_remove(&tasks->processes, (uint64_t)process->pid);
    loom_jit_code_end(&tasks->jit_shared, process->jit, !process->may_live);
    loom_bytes_free(&process->space.mappings);
    free(process);
}

/* It takes the place of an earlier one with that id. */
static struct loom_target_thread *add_thread(struct loom_sampled_tasks *tasks,
                                             struct loom_target_process *process, int tid)
{
    struct loom_target_thread *earlier = loom_map_get_pointer(&tasks->threads, (uint64_t)tid);
    struct loom_target_thread *thread = malloc(sizeof *thread);
    if (!thread || !loom_map_set_pointer(&tasks->threads, (uint64_t)tid, thread)) {
        free(thread);
        return NULL;
    }
    *thread = (struct loom_target_thread){tid, .process = process};
    process->threads++;
    if (earlier)
        drop_thread(tasks, earlier);
    return thread;
}

static struct loom_target_process *add_process(struct loom_sampled_tasks *tasks, int pid,
                                               bool is_new,
                                               const struct loom_target_process *parent)
{
    struct loom_target_process *process = malloc(sizeof *process);
    struct loom_jit_code *jit = loom_jit_code_new(pid, is_new ? loom_clock(CLOCK_REALTIME) : 0,
                                                  parent ? parent->jit : NULL);
    if (!process || !jit || !loom_map_set_pointer(&tasks->processes, (uint64_t)pid, process)) {
        free(process);
        loom_jit_code_end(&tasks->jit_shared, jit, false);
        return NULL;
    }
    *process = (struct loom_target_process){pid, parent ? parent->pid : 0, .jit = jit};
    process->losses = parent ? parent->losses : is_new ? tasks->losses : UINT64_MAX;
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
static struct loom_target_thread *find_thread(struct loom_sampled_tasks *tasks, int pid, int tid,
                                              bool is_exec)
{
    struct loom_target_thread *thread = loom_map_get_pointer(&tasks->threads, (uint64_t)tid);
    if (thread && thread->process->pid == pid)
        return thread;
    struct loom_target_process *process = loom_map_get_pointer(&tasks->processes, (uint64_t)pid);
    if (!process)
        process = add_process(tasks, pid, is_exec, NULL);
    thread = process ? add_thread(tasks, process, tid) : NULL;
    if (thread && !is_exec)
        read_name(pid, tid, thread->name);
    return thread;
}

struct loom_target_thread *loom_sampled_tasks_find(struct loom_sampled_tasks *tasks, int pid,
                                                   int tid)
{
    struct loom_target_thread *thread = find_thread(tasks, pid, tid, false);
    struct loom_target_process *process = thread ? thread->process : NULL;
    if (process && process->losses != tasks->losses &&
        (!process->read_at || loom_now() - process->read_at > READ_PAUSE)) {
        process->losses = tasks->losses;
        process->read_at = loom_now();
        read_name(pid, pid, process->name);
        int living = loom_living_thread(pid, tid);
        if (loom_address_space_read(&process->space, &tasks->cache, pid, living) == -EACCES)
            tasks->hidden_pid = pid;
    }
    return thread;
}

void loom_sampled_tasks_fork(struct loom_sampled_tasks *tasks, int pid, int tid, int parent_pid,
                             int parent_tid)
{
    const struct loom_target_thread *parent =
        is_visible(pid) && is_visible(parent_pid)
            ? loom_sampled_tasks_find(tasks, parent_pid, parent_tid)
            : NULL;
    if (!parent)
        return;
    char name[LOOM_PROCESS_NAME_SIZE];
    memcpy(name, parent->name, sizeof name);
    struct loom_target_process *process =
        pid == parent_pid ? parent->process : add_process(tasks, pid, true, parent->process);
    struct loom_target_thread *thread = process ? add_thread(tasks, process, tid) : NULL;
    if (thread)
        loom_sampled_tasks_name(tasks, pid, tid, name, false);
}

void loom_sampled_tasks_name(struct loom_sampled_tasks *tasks, int pid, int tid, const char *name,
                             bool is_exec)
{
    struct loom_target_thread *thread =
        is_visible(pid) ? find_thread(tasks, pid, tid, is_exec) : NULL;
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
        thread->process->losses = tasks->losses;
        loom_jit_code_exec(thread->process->jit);
        loom_mounts_visit(&tasks->cache.mounts, tid);
    }
}

void loom_sampled_tasks_map(struct loom_sampled_tasks *tasks, struct loom_mapped_file mapped)
{
    struct loom_target_thread *thread =
        is_visible(mapped.pid) ? loom_sampled_tasks_find(tasks, mapped.pid, mapped.tid) : NULL;
    if (!thread)
        return;
    mapped.parent = thread->process->parent;
    loom_address_space_map(&thread->process->space, &tasks->cache, &mapped);
}

void loom_sampled_tasks_exit(struct loom_sampled_tasks *tasks, int tid)
{
    struct loom_target_thread *thread = loom_map_get_pointer(&tasks->threads, (uint64_t)tid);
    if (thread)
        thread->sweeps_since_exit = 1;
}

void loom_sampled_tasks_sweep(struct loom_sampled_tasks *tasks)
{
    bool checks = ++tasks->sweeps % SWEEPS_A_CHECK == 0;
    struct loom_list ended = {0};
    LOOM_EACH_ENTRY(entry, tasks->threads) {
        struct loom_target_thread *thread = loom_map_entry_pointer(entry);
        if (thread->sweeps_since_exit || (checks && is_gone(thread->tid)))
            thread->sweeps_since_exit++;
        struct loom_target_thread **slot =
            thread->sweeps_since_exit > 2 ? loom_list_add(&ended, sizeof(void *)) : NULL;
        if (slot)
            *slot = thread;
    }
    LOOM_EACH(struct loom_target_thread *, thread, ended) {
        loom_map_remove(&tasks->threads, (uint64_t)(*thread)->tid);
        drop_thread(tasks, *thread);
    }
    loom_list_free(&ended);
}

void loom_sampled_tasks_end(struct loom_sampled_tasks *tasks)
{
    LOOM_EACH_ENTRY(entry, tasks->threads)
        drop_thread(tasks, loom_map_entry_pointer(entry));
    loom_map_free(&tasks->threads);
    loom_map_free(&tasks->processes);
}
