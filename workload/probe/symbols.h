/* Names the functions of the calling process. It reads the symbol tables itself, because a library
 * for that would have to be loaded into every program that is traced. */
#ifndef LOOM_PROBE_SYMBOLS_H
#define LOOM_PROBE_SYMBOLS_H

#include <limits.h>

#include "workload/probe/probe.h"

struct loom_symbol {
    char name[LOOM_MAX_REGION_NAME + 2]; /* in a stripped file, FILE+OFFSET */
    char file[PATH_MAX];
};

/* It takes the dynamic loader's lock, so the caller holds none of ours. */
void loom_symbol_find(void *function, struct loom_symbol *symbol);

#endif
