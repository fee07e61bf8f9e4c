/* What a thread knows about each place from which native code calls the entry hook. A function has
 * one for each copy that the compiler has made of it. The thread holds its marker. */
#ifndef LOOM_PROBE_SITES_H
#define LOOM_PROBE_SITES_H

#include "workload/probe/symbols.h"
#include "workload/probe/thread.h"

/* That is the function's tag, and these bits. */
#define LOOM_SITE_IS_OWN_CODE ((size_t)1 << 32) /* not inlined in another function */
#define LOOM_SITE_IS_OF_PROGRAM ((size_t)1 << 33)

static inline uint64_t loom_site_key(const void *function, uintptr_t site)
{
    return (uintptr_t)function * 0x9e3779b97f4a7c15 + site;
}

/* It changes whenever either part does. */
static inline unsigned loom_site_epoch(void)
{
    return atomic_load_explicit(&loom_tag_epoch, memory_order_relaxed) +
           atomic_load_explicit(&loom_library_epoch, memory_order_relaxed);
}

/* LOOM_ABSENT if it has to be found out. */
static inline size_t loom_known_site(const struct loom_marker *marker, const void *function,
                                     uintptr_t site)
{
    return marker->site_epoch == loom_site_epoch()
               ? loom_map_get(&marker->sites, loom_site_key(function, site))
               : LOOM_ABSENT;
}

/* Finds it out if need be, and meanwhile lets go of the marker. */
size_t loom_site_of(struct loom_marker *marker, const void *function, uintptr_t site);

/* For a function of our own, which is then never looked up. */
void loom_site_presume(struct loom_marker *marker, const void *function, loom_tag tag);

#endif
