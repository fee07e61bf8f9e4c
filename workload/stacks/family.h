/* The processes and threads that are sampled, as the kernel's records tell of them. What no record
 * has told of is read from /proc. */
#ifndef LOOM_STACKS_FAMILY_H
#define LOOM_STACKS_FAMILY_H

#include "workload/base/process.h"
#include "workload/stacks/address_space.h"
#include "workload/stacks/jit_code.h"

struct loom_relative {
    int pid;
    int parent; /* or 0 */
    char name[LOOM_PROCESS_NAME_SIZE];
    struct loom_space space;
    struct loom_compiled *compiled;
    uint64_t trampoline_return; /* where the last of its Python trampolines returned to */
    unsigned threads;
    bool is_in_exec; /* it has not been seen in its new program yet */
    bool may_live;   /* one of its threads was dropped before its exit */
    uint64_t losses; /* the family's, when its mappings were last known to be whole */
    uint64_t read_at;
};

struct loom_strand {
    int tid;
    char name[LOOM_PROCESS_NAME_SIZE];
    struct loom_relative *process;
    unsigned sweeps_since_exit; /* 0 while it runs; it is sampled a little longer than that */
};

/* Ready for use when zeroed, but for `compilers`. */
struct loom_family {
    struct loom_library library;
    struct loom_compilers compilers;
    struct loom_map processes;
    struct loom_map threads;
    uint64_t losses; /* times that the kernel has dropped records */
    unsigned sweeps;
    int hidden_pid; /* of a process whose mappings this user may not read, or 0 */
};

/* With its mappings up to date. NULL if out of memory. */
struct loom_strand *loom_family_find(struct loom_family *family, int pid, int tid);

void loom_family_fork(struct loom_family *family, int pid, int tid, int parent_pid, int parent_tid);
void loom_family_name(struct loom_family *family, int pid, int tid, const char *name, bool is_exec);
void loom_family_map(struct loom_family *family, struct loom_mapped_file mapped);
void loom_family_exit(struct loom_family *family, int tid);

/* Forgets those that ended before the sweep before. Call it about once a second. */
void loom_family_sweep(struct loom_family *family);

/* Forgets all. */
void loom_family_end(struct loom_family *family);

#endif
