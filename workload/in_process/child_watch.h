/* What a program that records itself learns of its descendants. Nothing runs beside it, so the
 * kernel's news waits until the program starts or signals a child, or stops recording. */
#ifndef LOOM_IN_PROCESS_CHILD_WATCH_H
#define LOOM_IN_PROCESS_CHILD_WATCH_H

#include "workload/record/broker.h"

struct loom_child_watch;

/* Returns NULL without memory, and the others accept that. */
struct loom_child_watch *loom_child_watch_open(const struct loom_call_settings *calls);

/* The name by which this process starts its own Python, whose children are known to join. */
void loom_child_watches_trust(const char *interpreter);

/* Takes the news for all watches of this process. If the calling thread `starts_child`, they watch
 * it from now on, although it may be older than they are. */
void loom_child_watches_attend(bool starts_child);

/* Returns all that it has learnt, which lasts until it is freed. NULL in a fork, and a second time.
 */
const struct loom_descendants *loom_child_watch_finish(struct loom_child_watch *watch);

void loom_child_watch_free(struct loom_child_watch *watch);

#endif
