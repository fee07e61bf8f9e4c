/* The code that a process made while running, as its perf-PID.map names it. */
#ifndef LOOM_STACKS_JIT_CODE_H
#define LOOM_STACKS_JIT_CODE_H

#include "workload/base/map.h"
#include "workload/stacks/code_address.h"

struct loom_namer;

/* What all processes share. */
struct loom_compilers {
    struct loom_namer *namer;
    bool removes_python_maps;
    bool has_python;
    uint64_t round;        /* a map is looked at again only when this has changed */
    struct loom_map spots; /* by name */
};

struct loom_compiled;

/* `born_ns` is on the wall clock, or 0: an older file is an earlier process's. A fork still runs
 * its parent's code. NULL if out of memory. */
struct loom_compiled *loom_compiled_new(int pid, uint64_t born_ns, struct loom_compiled *parent);

/* NULL if out of memory. */
struct loom_spot *loom_compiled_spot(struct loom_compilers *compilers,
                                     struct loom_compiled *compiled, uint64_t address);

/* The process has replaced its program. */
void loom_compiled_exec(struct loom_compiled *compiled);

/* Names what can be named only now, and frees it once no fork needs it. Accepts NULL. */
void loom_compiled_end(struct loom_compilers *compilers, struct loom_compiled *compiled,
                       bool has_exited);

#endif
