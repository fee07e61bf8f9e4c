/* Where the probe does its slow work. A mark may come from a thread with a small stack, or from a
 * handler on a signal stack, and has to make do with a few hundred bytes of those. */
#ifndef LOOM_PROBE_ASIDE_H
#define LOOM_PROBE_ASIDE_H

#include <stdbool.h>

/* Calls `work` on a stack of our own. Meanwhile no signal is delivered, and the thread can't be
 * cancelled. Leaves errno as it is. It may nest, and costs two system calls unless it does. */
void loom_aside(void (*work)(void *argument), void *argument);

bool loom_is_aside(void);

#endif
