/* A probe whose stream is added up in this process as it is written, unless it has calls. */
#ifndef LOOM_IN_PROCESS_LIVE_TOTALS_H
#define LOOM_IN_PROCESS_LIVE_TOTALS_H

#include "workload/analysis/marks/regions.h"
#include "workload/record/recording.h"

struct loom_live_totals;

/* See loom_probe_open(). There is no recording if the destination has no path. */
struct loom_live_totals *loom_live_totals_open(struct loom_probe_settings *settings, bool strict,
                                               struct loom_destination *destination,
                                               struct loom_error *error);

/* With `resets`, the next report starts where this one ends. */
int loom_live_totals_report(struct loom_live_totals *live, bool resets,
                            struct loom_process_regions *report, struct loom_error *error);

int loom_live_totals_stop(struct loom_live_totals *live, struct loom_error *error);

/* Stops it first. Accepts NULL. */
void loom_live_totals_free(struct loom_live_totals *live);

#endif
