/* The events that this machine knows, and whether this user can count each. */
#ifndef LOOM_EVENTS_CATALOGUE_H
#define LOOM_EVENTS_CATALOGUE_H

#include "workload/base/containers.h"
#include "workload/base/error.h"
#include "workload/base/schema.h"

struct loom_entry {
    char *name;
    char *pmu;
    char *description;
    char *mask; /* if it is a unit mask of the last entry that has none */
    char *unit;
    char *reason; /* NULL if it opens */
    struct loom_list aliases;
    uint64_t hardware;
    uint64_t user_only;
    uint64_t machine_wide;
};

struct loom_catalogue {
    struct loom_list entries;
};

extern const struct loom_schema loom_entry_schema;
extern const struct loom_schema loom_catalogue_schema;

/* Lists the events whose name, alias or description contains `pattern`, a glob in any letter case,
 * and opens each to see whether it works. Tracepoints come only if the pattern has a colon, and the
 * PAPI presets that need libpapi only if it has "papi". The caller clears `catalogue`, whatever the
 * result. */
int loom_catalogue_search(const char *pattern, struct loom_catalogue *catalogue,
                          struct loom_error *error);

/* The same for the one event that `name` stands for. */
int loom_catalogue_check(const char *name, struct loom_catalogue *catalogue,
                         struct loom_error *error);

#endif
