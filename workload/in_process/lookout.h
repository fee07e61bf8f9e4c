/* What a program that records itself learns of its descendants. Nothing runs beside it, so the
 * kernel's news waits until the program starts or signals a child, or stops recording. */
#ifndef LOOM_IN_PROCESS_LOOKOUT_H
#define LOOM_IN_PROCESS_LOOKOUT_H

#include "workload/record/broker.h"

struct loom_lookout;

/* Returns NULL without memory, and the others accept that. */
struct loom_lookout *loom_lookout_open(const struct loom_call_settings *calls);

/* The name by which this process starts its own Python, whose children are known to join. */
void loom_lookouts_trust(const char *interpreter);

/* Takes the news for all lookouts of this process. If the calling thread `starts_child`, they watch
 * it from now on, although it may be older than they are. */
void loom_lookouts_attend(bool starts_child);

/* Returns all that it has learnt, which lasts until it is freed. NULL in a fork, and a second time.
 */
const struct loom_descendants *loom_lookout_finish(struct loom_lookout *lookout);

void loom_lookout_free(struct loom_lookout *lookout);

#endif
