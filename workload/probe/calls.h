/* Records calls, for the probes that want them. Like probe.h, this is for the Python module alone.
 *
 * Each thread has a stack that mirrors its real one, apart from the functions that nobody wants. A
 * return is recorded only for the call on top of it, so the calls in a stream always nest. */
#ifndef LOOM_PROBE_CALLS_H
#define LOOM_PROBE_CALLS_H

#include "workload/probe/probe.h"

/* A function's id, times 256, and a bit for each probe that wants it. 0 if none does. */
typedef uint32_t loom_tag;

/* Changes whenever tags become invalid: a probe that wants calls has started or stopped. */
LOOM_EXPORT extern atomic_uint loom_tag_epoch;

enum loom_wish {
    LOOM_WISH_CALLS = 1,
    LOOM_WISH_C_CALLS = 2,
};

/* What the probes want just now: nothing while they are paused. */
LOOM_EXPORT unsigned loom_calls_wishes(void);

/* For all probes and threads. Calls that return meanwhile may be closed only after it. */
LOOM_EXPORT void loom_calls_pause(bool is_paused);

/* `function` needs no id. */
LOOM_EXPORT loom_tag loom_calls_tag(const struct loom_label *function);

/* `key` tells the function from others. `stack` changes whenever the thread may have switched to
 * another stack. These two return false, and do nothing, if the shadow stack needs to be
 * reconciled. */
LOOM_EXPORT bool loom_calls_enter(const void *key, loom_tag tag, bool is_python, uint64_t stack);
LOOM_EXPORT bool loom_calls_leave(const void *key, uint64_t stack);

struct loom_live_call {
    const void *key;
    loom_tag tag;
};

/* Takes the Python functions that the thread is really in, outermost first. */
LOOM_EXPORT void loom_calls_reconcile(const struct loom_live_call *live, size_t count,
                                      uint64_t stack);

/* Stores a note of one of the kinds from LOOM_MARK_SIGNED on. `text` has `value` bytes. */
LOOM_EXPORT void loom_calls_note(enum loom_mark kind, const char *name, uint64_t value,
                                 const char *text);

#endif
