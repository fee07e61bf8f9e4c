/* Finds the recordings that other processes are making of this one. */
#ifndef LOOM_PROBE_DISCOVERY_H
#define LOOM_PROBE_DISCOVERY_H

/* Starts a session for that of `perfloom record`, and one for that which the environment names. */
void loom_join_recordings(void);

#endif
