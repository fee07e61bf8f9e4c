/* Finds the recording that `perfloom record` is making of this process, or of an ancestor. */
#ifndef LOOM_PROBE_DISCOVERY_H
#define LOOM_PROBE_DISCOVERY_H

#include "workload/probe/journal.h"

/* If it returns true, it has filled both. The caller clears `settings`. */
bool loom_discover(struct loom_place *place, struct loom_probe_settings *settings);

#endif
