/* For hooks that find that they have missed calls. */
#ifndef LOOM_PROBE_LOSSES_H
#define LOOM_PROBE_LOSSES_H

#include "workload/probe/probe.h"

/* Makes `problem` one of each probe's that wants calls. */
LOOM_EXPORT void loom_calls_are_missing(const char *problem);

#endif
