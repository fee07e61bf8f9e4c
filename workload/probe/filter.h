#ifndef LOOM_PROBE_FILTER_H
#define LOOM_PROBE_FILTER_H

#include "workload/record/records.h"

/* Of the rules for names, and of those for files, the last that matches decides. A function is
 * recorded unless one of the two excludes it. */
bool loom_filter_passes(const struct loom_call_settings *settings,
                        const struct loom_label *function);

#endif
