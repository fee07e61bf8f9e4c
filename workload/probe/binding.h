/* A sanitizer puts checks of its own in front of the C library's functions. It does not see the
 * rest of what we do, so it would report our memory as uninitialised and our threads as racing. And
 * our locks would hide the program's races from it. */
#ifndef LOOM_PROBE_BINDING_H
#define LOOM_PROBE_BINDING_H

/* Makes this library call the C library directly: wholly in a program with a sanitizer, and
 * otherwise where the program has a function of its own, which may be instrumented. It acts once:
 * as the library starts, or at the first mark if another library's constructor makes one earlier.
 */
void loom_bind_to_libc(void);

#endif
