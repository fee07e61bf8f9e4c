/* The list of a recording's probe streams, by which a reader notices that one is missing. */
#ifndef LOOM_RECORD_INVENTORY_H
#define LOOM_RECORD_INVENTORY_H

#include "workload/record/family_records.h"

/* Appends the records that list them. It first settles the tails of processes that are gone. */
void loom_inventory_take(int folder, struct loom_bytes *records);

/* Appends to `missing` those of `stems` that have no file in the folder. */
void loom_inventory_check(int folder, const struct loom_list *stems, struct loom_list *missing);

#endif
