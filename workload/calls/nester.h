/* Makes one well-nested sequence of a thread's calls and regions. The calls nest by themselves, but
 * a region may overlap them, or another region. What is in the way of an end is then left just
 * before it, and resumed just after. */
#ifndef LOOM_CALLS_NESTER_H
#define LOOM_CALLS_NESTER_H

#include "workload/base/map.h"
#include "workload/record/marks.h"

/* Every end and return has the name of the innermost entry, which it closes. There is no checked
 * end and no cut. Notes come as they are. */
typedef void loom_emitter(void *context, const struct loom_step *step);

/* Ready for use when zeroed. */
struct loom_nester {
    struct loom_bytes stack;
    size_t calls;
    struct loom_map open_regions; /* how many entries each name has on the stack */
};

/* False if out of memory. */
bool loom_nester_take(struct loom_nester *nester, const struct loom_step *step, loom_emitter *emit,
                      void *context);

/* Leaves all that is open. */
void loom_nester_close(struct loom_nester *nester, loom_emitter *emit, void *context);

void loom_nester_free(struct loom_nester *nester);

#endif
