/* The hooks of -finstrument-functions, under names that nothing else can take over. */
#ifndef LOOM_PROBE_NATIVE_H
#define LOOM_PROBE_NATIVE_H

void loom_native_enter(void *function, void *return_address);
void loom_native_leave(void *function, void *return_address);

#endif
