/* Work that needs descriptors, in a program that has none free. */
#ifndef LOOM_PROBE_SPARE_H
#define LOOM_PROBE_SPARE_H

#include <stdbool.h>

/* Whether the few that one step of ours takes could be opened just now. */
bool loom_has_descriptors(void);

/* Waits while a thread with an empty table of its own calls `work`. The descriptors that it opens
 * end with it, and what it maps stays. False if there could be no such thread. */
bool loom_work_with_spare_descriptors(void (*work)(void *argument), void *argument);

/* Calls `work` that way if need be, and otherwise directly. It must keep no descriptor. */
void loom_work_with_descriptors(void (*work)(void *argument), void *argument);

#endif
