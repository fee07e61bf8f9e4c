/* The code that a process made while running, as its perf-PID.map names it. */
#ifndef LOOM_STACKS_JIT_CODE_H
#define LOOM_STACKS_JIT_CODE_H

#include "workload/base/map.h"
#include "workload/stacks/code_address.h"

struct loom_symbolizer;

/* What all processes share. */
struct loom_jit_shared {
    struct loom_symbolizer *symbolizer;
    bool removes_python_maps;
    bool has_python;
    uint64_t round;                 /* a map is looked at again only when this has changed */
    struct loom_map code_addresses; /* by name */
};

struct loom_jit_code;

/* `born_ns` is on the wall clock, or 0: an older file is an earlier process's. A fork still runs
 * its parent's code. NULL if out of memory. */
struct loom_jit_code *loom_jit_code_new(int pid, uint64_t born_ns, struct loom_jit_code *parent);

/* NULL if out of memory. */
struct loom_code_address *loom_jit_code_at(struct loom_jit_shared *jit_shared,
                                           struct loom_jit_code *jit, uint64_t address);

/* The process has replaced its program. */
void loom_jit_code_exec(struct loom_jit_code *jit);

/* Names what can be named only now, and frees it once no fork needs it. Accepts NULL. */
void loom_jit_code_end(struct loom_jit_shared *jit_shared, struct loom_jit_code *jit,
                       bool has_exited);

#endif
