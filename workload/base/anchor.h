/* What ties one process's CLOCK_MONOTONIC to those of other hosts and time namespaces. */
#ifndef LOOM_BASE_ANCHOR_H
#define LOOM_BASE_ANCHOR_H

#include <stdint.h>

/* Alike for processes that read the same clock, and never 0. */
uint64_t loom_identify_clock(void);

/* One instant on that clock and on CLOCK_REALTIME. */
void loom_read_anchor(uint64_t *monotonic_ns, uint64_t *realtime_ns);

/* What to add, modulo 2^64, to the time of a perf_event record. It ignores time namespaces. */
uint64_t loom_kernel_clock_offset(void);

#endif
