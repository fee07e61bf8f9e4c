/* How a function of MPI is wrapped. This folder is built on the user's machine, with the user's
 * mpicc, and preloaded. See docs/interposer.md. */
#ifndef LOOM_INTERPOSER_CALL_H
#define LOOM_INTERPOSER_CALL_H

#include <mpi.h>
#include <stdatomic.h>

#include "workload/probe/messages.h"

#ifdef OPEN_MPI
#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif
#endif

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

/* The build defines LOOM_HAS_ and the name of each function that the user's MPI declares, as a
 * comma, and only those are wrapped. Without that, as for lint, all but the extensions are. */
#define LOOM_KEEP(...) __VA_ARGS__
#define LOOM_DROP(...)
#ifdef LOOM_MPI_IS_FITTED
#ifndef LOOM_HAS_MPI_Init
#error "MPI's functions were not found in mpi.h"
#endif
#define LOOM_CHOOSE_FROM(first, second, ...) second
#define LOOM_CHOOSE(...) LOOM_CHOOSE_FROM(__VA_ARGS__)
#define LOOM_IF_DECLARED(symbol) LOOM_CHOOSE(LOOM_HAS_##symbol LOOM_KEEP, LOOM_DROP, )
#define LOOM_EXTENSION LOOM_KEEP
#else
#define LOOM_IF_DECLARED(symbol) LOOM_KEEP
#define LOOM_EXTENSION LOOM_DROP
#endif

/* For a helper of wrappers that some MPIs don't get. */
#define LOOM_OPTIONAL static __attribute__((unused))

/* The call ends with its scope, also when an error handler throws. */
/* clang-format off */
#define LOOM_ENTRY(symbol, label, parameters, ...)                                                 \
    LOOM_IF_DECLARED(symbol)(                                                                      \
    __attribute__((visibility("default"))) int symbol parameters                                   \
    {                                                                                              \
        static struct loom_mpi_entry entry = {#symbol, {label, 0}, NULL};                          \
        __attribute__((cleanup(loom_mpi_end))) struct loom_mpi_call call;                          \
        __typeof__(symbol) *next = (__typeof__(symbol) *)loom_mpi_begin(&call, &entry);            \
        __VA_ARGS__                                                                                \
    })
/* clang-format on */

/* Defines both names, as Fortran bindings call the one with the P. The statements may use `entry`,
 * `call` and `next`. */
#define LOOM_ENTRIES(name, suffix, parameters, ...)                                                \
    LOOM_ENTRY(name##suffix, #name, parameters, __VA_ARGS__)                                       \
    LOOM_ENTRY(P##name##suffix, #name, parameters, __VA_ARGS__)

/* Libraries offer a function under MPIX_ before the standard has it. */
#define LOOM_DEFINE(name, suffix, parameters, ...)                                                 \
    LOOM_ENTRIES(MPI_##name, suffix, parameters, __VA_ARGS__)                                      \
    LOOM_EXTENSION(LOOM_ENTRIES(MPIX_##name, suffix, parameters, __VA_ARGS__))

/* The same for statements that are of use only if the call is recorded. */
#define LOOM_RECORD(name, suffix, parameters, arguments, ...)                                      \
    LOOM_DEFINE(name, suffix, parameters, if (!call.probes) return next arguments; __VA_ARGS__)

/* Evaluates `effect` after a recorded call has worked. Only then are its arguments known to be
 * valid, so that asking MPI about them calls no error handler. */
#define LOOM_WRAP(name, suffix, parameters, arguments, effect)                                     \
    LOOM_DEFINE(name, suffix, parameters, LOOM_THEN(arguments, effect))
#define LOOM_THEN(arguments, ...)                                                                  \
    int code = next arguments;                                                                     \
    if (call.probes && code == MPI_SUCCESS)                                                        \
        __VA_ARGS__;                                                                               \
    return code;

/* The same by the whole name, for what python/profiler/_measure/mpi_declarations.py finds in mpi.h.
 */
#define LOOM_OTHER(name, suffix, parameters, arguments, effect)                                    \
    LOOM_ENTRIES(name, suffix, parameters, LOOM_THEN(arguments, effect))

#define LOOM_TIME(name, suffix, parameters, arguments)                                             \
    LOOM_DEFINE(name, suffix, parameters, return next arguments;)

/* As LOOM_WRAP, for an effect that needs `status` even if the caller ignores it. */
/* clang-format off */
#define LOOM_OWN_STATUS                                                                            \
    MPI_Status own_status;                                                                         \
    if (status == MPI_STATUS_IGNORE)                                                               \
        status = &own_status

#define LOOM_WITH_STATUS(name, suffix, parameters, arguments, ...)                                 \
    LOOM_RECORD(name, suffix, parameters, arguments,                                               \
        LOOM_OWN_STATUS;                                                                           \
        int code = next arguments;                                                                 \
        if (code == MPI_SUCCESS) {                                                                 \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
        return code;)
/* clang-format on */

/* Expands `wrap(SUFFIX, TYPE OF COUNTS, TYPE OF DISPLACEMENTS, ...)` for each form of a function.
 */
#define LOOM_EACH_WIDTH(wrap, ...)                                                                 \
    wrap(, int, int, __VA_ARGS__) wrap(_c, MPI_Count, MPI_Aint, __VA_ARGS__)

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
