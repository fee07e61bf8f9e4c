/* Against AMD's Inception flaw, Linux's "Safe RET" leaves the CPU's stack of predicted returns with
 * addresses of its own. The first return to one of them after a system call then takes about 300
 * ns, ten times as long as other mispredicted returns. */
#ifndef LOOM_PROBE_RETURNS_H
#define LOOM_PROBE_RETURNS_H

#include <stdbool.h>

/* Whether that is so here, and the calling thread may use the function below. */
bool loom_returns_need_refill(void);

/* Overwrites those addresses. Call it after the system call, and before any function returns that
 * was entered before it. */
__attribute__((visibility("hidden"))) void loom_returns_refill(void);

#endif
