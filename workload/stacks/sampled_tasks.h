/* The processes and threads that are sampled, as the kernel's records tell of them. What no record
 * has told of is read from /proc. */
#ifndef LOOM_STACKS_SAMPLED_TASKS_H
#define LOOM_STACKS_SAMPLED_TASKS_H

#include "workload/base/process.h"
#include "workload/stacks/address_space.h"
#include "workload/stacks/jit_code.h"

struct loom_target_process {
    int pid;
    int parent; /* or 0 */
    char name[LOOM_PROCESS_NAME_SIZE];
    struct loom_address_space space;
    struct loom_jit_code *jit;
    uint64_t trampoline_return; /* where the last of its Python trampolines returned to */
    unsigned threads;
    bool is_in_exec; /* it has not been seen in its new program yet */
    bool may_live;   /* one of its threads was dropped before its exit */
    uint64_t losses; /* that of all tasks, when its mappings were last known to be whole */
    uint64_t read_at;
};

struct loom_target_thread {
    int tid;
    char name[LOOM_PROCESS_NAME_SIZE];
    struct loom_target_process *process;
    unsigned sweeps_since_exit; /* 0 while it runs; it is sampled a little longer than that */
};

/* Ready for use when zeroed, but for `jit_shared`. */
struct loom_sampled_tasks {
    struct loom_image_cache cache;
    struct loom_jit_shared jit_shared;
    struct loom_map processes;
    struct loom_map threads;
    uint64_t losses; /* times that the kernel has dropped records */
    unsigned sweeps;
    int hidden_pid; /* of a process whose mappings this user may not read, or 0 */
};

/* With its mappings up to date. NULL if out of memory. */
struct loom_target_thread *loom_sampled_tasks_find(struct loom_sampled_tasks *tasks, int pid,
                                                   int tid);

void loom_sampled_tasks_fork(struct loom_sampled_tasks *tasks, int pid, int tid, int parent_pid,
                             int parent_tid);
void loom_sampled_tasks_name(struct loom_sampled_tasks *tasks, int pid, int tid, const char *name,
                             bool is_exec);
void loom_sampled_tasks_map(struct loom_sampled_tasks *tasks, struct loom_mapped_file mapped);
void loom_sampled_tasks_exit(struct loom_sampled_tasks *tasks, int tid);

/* Forgets those that ended before the sweep before. Call it about once a second. */
void loom_sampled_tasks_sweep(struct loom_sampled_tasks *tasks);

/* Forgets all. */
void loom_sampled_tasks_end(struct loom_sampled_tasks *tasks);

#endif
