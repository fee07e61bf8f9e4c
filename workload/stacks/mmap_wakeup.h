/* Wakes us as soon as the target maps code, while its process and the file are still there. The
 * rings of samples can't: they would wake us for each sample too. So a second event on each thread
 * and CPU writes the same news into a small ring, which nobody reads. */
#ifndef LOOM_STACKS_MMAP_WAKEUP_H
#define LOOM_STACKS_MMAP_WAKEUP_H

#include "workload/events/open.h"

/* It never wakes us when zeroed. */
struct loom_mmap_wakeup {
    struct loom_list rings;
};

/* `sites` are struct loom_site, with CPUs from the range list `cpus`. Where descriptors or locked
 * memory are short, it does nothing, and mappings are seen with the next samples. */
void loom_mmap_wakeup_open(struct loom_mmap_wakeup *wakeup, const char *cpus,
                           const struct loom_list *sites, bool starts_at_exec);

/* Returns whether it has woken us since the last call. */
bool loom_mmap_wakeup_clear(struct loom_mmap_wakeup *wakeup);

#endif
