/* The sums that cProfile keeps, as plain data. cProfile's own can only be read with the GIL, which
 * a signal's handler can't take, and they go with the process.
 *
 * These lie in memory that forks share. Nothing there moves or is freed, and an entry is whole
 * before it is linked, so they can be read at any moment without a lock. */
#ifndef LOOM_SWIG_CPYTHON_MPIPROF_PROFILE_H
#define LOOM_SWIG_CPYTHON_MPIPROF_PROFILE_H

#include <Python.h>
#include <stdbool.h>
#include <stdint.h>

/* Adds up the time of calls, of which `running` have yet to end. */
struct loom_stopwatch {
    uint64_t ns; /* up to `since` */
    uint64_t since;
    int64_t running;
};

struct loom_call_sums {
    uint64_t calls;
    uint64_t primitive; /* those that are not inside another of these calls */
    struct loom_stopwatch own;
    struct loom_stopwatch total;
};

struct loom_caller {
    const struct loom_caller *next;
    const struct loom_profiled *function;
    struct loom_call_sums sums;
};

struct loom_profiled {
    const struct loom_profiled *next;
    const struct loom_caller *_Atomic callers;
    struct loom_call_sums sums;
    size_t label_size;
    char label[]; /* (file, line, name), marshalled */
};

struct loom_call_profile {
    const struct loom_profiled *_Atomic functions;
    _Atomic uint64_t end; /* 0 while it records */
    _Atomic bool is_cut;  /* it ended for lack of memory */
};

static inline uint64_t loom_stopwatch_read(const struct loom_stopwatch *watch, uint64_t now)
{
    struct loom_stopwatch copy = *watch;
    return copy.ns + (now > copy.since ? (uint64_t)copy.running * (now - copy.since) : 0);
}

/* A process has one, which forks don't add to. Returns NULL if it raises. */
struct loom_call_profile *loom_call_profile_open(void);

/* Nothing is added from now on. A signal's handler may call this. */
void loom_call_profile_end(void);

/* These two need the GIL, and never raise. `callable` is code, a built-in function or the
 * descriptor of a built-in method. */
void loom_call_profile_enter(PyObject *callable);
void loom_call_profile_leave(void);

#endif
