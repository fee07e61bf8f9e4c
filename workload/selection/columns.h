/* Tells a reader how to make columns of the readings. */
#ifndef LOOM_SELECTION_COLUMNS_H
#define LOOM_SELECTION_COLUMNS_H

#include "workload/record/records.h"

/* Appends `run` as a record, with the columns of `events` and the groups of `plan`. */
void loom_put_run(struct loom_bytes *out, struct loom_run run, const struct loom_list *events,
                  const struct loom_list *plan);

#endif
