/* What the kernel says about an address of the calling process. */
#ifndef LOOM_PROBE_MAPPINGS_H
#define LOOM_PROBE_MAPPINGS_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct loom_own_mapping {
    uintptr_t start;
    char path[PATH_MAX]; /* empty if it is of no file */
};

/* False if there is none, or no /proc. */
bool loom_own_mapping_find(uintptr_t address, struct loom_own_mapping *mapping);

#endif
