/* Measures regions inside the calling process. There is one copy of this code in a process, in
 * libperfloom.so, so that Python's regions and those of its libraries nest. What is declared here
 * is exported for the Python module alone.
 *
 * A probe is one measurement. Each thread has a lane in each probe, in which its marks collect. The
 * probe makes a record stream of those, for an observer, a recording or both. After a fork, the
 * child's copy starts a stream of its own. */
#ifndef LOOM_PROBE_PROBE_H
#define LOOM_PROBE_PROBE_H

#include <pthread.h>
#include <stdatomic.h>

#include "workload/record/marks.h"
#include "workload/record/recording.h"

#define LOOM_EXPORT __attribute__((visibility("default")))

/* Keeps a hook's usual way straight. A CPU predicts branches from the last ones that were taken, so
 * each that a hook takes costs the program's own code too, which no calibration sees. */
#define LOOM_RARELY(condition) __builtin_expect(!!(condition), 0)
#define LOOM_MOSTLY(condition) __builtin_expect(!!(condition), 1)

#define LOOM_MAX_PROBES 8
#define LOOM_MAX_REGION_NAME 1024
#define LOOM_MAX_REGION_NAMES 65536
#define LOOM_MAX_FUNCTIONS (1 << 20)

struct loom_descendants;
struct loom_probe;

/* Called by any thread, but by one at a time. */
typedef void loom_observer(void *context, const struct loom_frame *frame);

/* Starts measuring. It takes over `settings`, which it zeroes. `destination` may be NULL. */
LOOM_EXPORT struct loom_probe *loom_probe_open(struct loom_probe_settings *settings, bool strict,
                                               const struct loom_destination *destination,
                                               loom_observer *observer, void *context,
                                               struct loom_error *error);

/* Each trace adds a line with its recording's absolute path to this, for its children.
 * `perfloom record --calls` sets it to "-". */
#define LOOM_TRACE_VARIABLE "PERFLOOM_TRACE"

/* Writes into another process's recording too, unless that has ended. It never fails. */
LOOM_EXPORT void loom_probe_join(const char *path);

/* Gives the observer all marks so far, and then calls `inspect` while the observer is at rest. */
LOOM_EXPORT void loom_probe_inspect(struct loom_probe *probe, void (*inspect)(void *argument),
                                    void *argument);

/* Fails if the recording could not be written. It may be called again. `descendants` may be NULL.
 */
LOOM_EXPORT int loom_probe_stop(struct loom_probe *probe,
                                const struct loom_descendants *descendants,
                                struct loom_error *error);

/* Stops it first. Accepts NULL. */
LOOM_EXPORT void loom_probe_free(struct loom_probe *probe);

/* The lock under which this library calls libpfm4. */
LOOM_EXPORT pthread_mutex_t *loom_probe_libpfm_lock(void);

/* A bit for each probe that is running, and one more until it is known whether `perfloom record`
 * started this process. */
LOOM_EXPORT extern atomic_uint loom_active_probes;

static inline bool loom_probe_is_active(void)
{
    return atomic_load_explicit(&loom_active_probes, memory_order_relaxed);
}

/* Marks the calling thread's lane in each probe. For an end, `name` may be NULL. */
LOOM_EXPORT void loom_probe_mark(enum loom_mark mark, const char *name);

/* The same for the interpreter, whose stack has room and which runs in no signal handler. */
LOOM_EXPORT void loom_probe_mark_for_python(enum loom_mark mark, const char *name);

#endif
