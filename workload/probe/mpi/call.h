/* How a function of MPI is wrapped. This folder is built on the user's machine, with the user's
 * mpicc, and preloaded. See docs/interposer.md. */
#ifndef LOOM_PROBE_MPI_CALL_H
#define LOOM_PROBE_MPI_CALL_H

#include <mpi.h>
#include <stdatomic.h>

#include "workload/probe/messages.h"

#if MPI_VERSION < 3
#error "perfloom needs MPI 3.0 or later"
#endif

/* A preloaded library has its place in each thread from the start. */
#define LOOM_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/* One name under which a function is exported. */
struct loom_mpi_entry {
    const char *symbol;
    struct loom_mpi_function function;
    void *_Atomic next; /* once it has been looked up */
};

struct loom_mpi_call {
    unsigned probes; /* 0 if the call is not recorded */
    bool is_counted; /* in the thread's depth */
    bool has_message;
    struct loom_message message; /* the latest, which is stored together with the return */
};

/* Set while MPI starts, before any other thread may call it. */
extern bool loom_mpi_is_recorded;

/* Returns the function that the caller would have got without us. A call that comes by its PMPI
 * name from inside another is not recorded: it is MPI's own work, or that of a second tool which is
 * passing the outer call on. */
void *loom_mpi_begin(struct loom_mpi_call *call, struct loom_mpi_entry *entry);
void loom_mpi_end(struct loom_mpi_call *call);

/* Returns the place for the call's next message. */
struct loom_message *loom_mpi_message(struct loom_mpi_call *call);

#define LOOM_SPREAD(...) __VA_ARGS__

/* The call ends with its scope, also when an error handler throws. */
#define LOOM_ENTRY(symbol, label, parameters, ...)                                                 \
    __attribute__((visibility("default"))) int symbol parameters                                   \
    {                                                                                              \
        static struct loom_mpi_entry entry = {#symbol, {label, 0}, NULL};                          \
        __attribute__((cleanup(loom_mpi_end))) struct loom_mpi_call call;                          \
        __typeof__(symbol) *next = (__typeof__(symbol) *)loom_mpi_begin(&call, &entry);            \
        __VA_ARGS__                                                                                \
    }

/* Defines both names, as Fortran bindings call the one with the P. The statements may use `entry`,
 * `call` and `next`. */
#define LOOM_DEFINE(name, suffix, parameters, ...)                                                 \
    LOOM_ENTRY(MPI_##name##suffix, "MPI_" #name, parameters, __VA_ARGS__)                          \
    LOOM_ENTRY(PMPI_##name##suffix, "MPI_" #name, parameters, __VA_ARGS__)

/* The same for statements that are of use only if the call is recorded. */
#define LOOM_RECORD(name, suffix, parameters, arguments, ...)                                      \
    LOOM_DEFINE(name, suffix, parameters, if (!call.probes) return next arguments; __VA_ARGS__)

/* Evaluates `effect` after a recorded call has worked. Only then are its arguments known to be
 * valid, so that asking MPI about them calls no error handler. */
#define LOOM_WRAP(name, suffix, parameters, arguments, effect)                                     \
    LOOM_DEFINE(name, suffix, parameters, int code = next arguments;                               \
                if (call.probes && code == MPI_SUCCESS) effect; return code;)

#define LOOM_TIME(name, suffix, parameters, arguments)                                             \
    LOOM_DEFINE(name, suffix, parameters, return next arguments;)

/* Expands `wrap(SUFFIX, TYPE OF COUNTS, TYPE OF DISPLACEMENTS, ...)` for each form of a function.
 */
#if MPI_VERSION >= 4
#define LOOM_EACH_WIDTH(wrap, ...)                                                                 \
    wrap(, int, int, __VA_ARGS__) wrap(_c, MPI_Count, MPI_Aint, __VA_ARGS__)
#else
#define LOOM_EACH_WIDTH(wrap, ...) wrap(, int, int, __VA_ARGS__)
#endif

/* The type may be anything if there is nothing of it. */
static inline uint64_t loom_mpi_bytes(MPI_Count count, MPI_Datatype type)
{
    if (count <= 0 || type == MPI_DATATYPE_NULL)
        return 0;
    if (type == MPI_DOUBLE)
        return (uint64_t)count * sizeof(double);
    if (type == MPI_BYTE || type == MPI_UNSIGNED_CHAR || type == MPI_CHAR)
        return (uint64_t)count;
    MPI_Count size = 0;
    PMPI_Type_size_x(type, &size);
    return size > 0 ? (uint64_t)count * (uint64_t)size : 0;
}

#endif
