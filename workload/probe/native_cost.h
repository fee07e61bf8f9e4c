/* Measures what the hooks of -finstrument-functions add to a call. */
#ifndef LOOM_PROBE_NATIVE_COST_H
#define LOOM_PROBE_NATIVE_COST_H

#include "workload/probe/calls.h"

struct loom_native_hooks {
    void (*enter)(void *function, void *caller);
    void (*exit)(void *function, void *caller);
    void (*give_tag)(void *function, loom_tag tag); /* for the calling thread, with no lookup */
};

/* Does it once in a process, and sets the cost. The thread does not hold its marker. */
void loom_calibrate_native(const struct loom_native_hooks *hooks);

#endif
