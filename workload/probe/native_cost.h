/* Measures what the hooks of -finstrument-functions add to a call. */
#ifndef LOOM_PROBE_NATIVE_COST_H
#define LOOM_PROBE_NATIVE_COST_H

/* Does it once in a process, and sets the cost. The thread does not hold its marker. */
void loom_calibrate_native(void);

#endif
