/* Tells which inlined functions a C++ exception has left. They have no frames, so the stack can't.
 * But the call of each one's entry hook lies in the try blocks that are around it, and those are in
 * the table by which the exception found its handler. */
#ifndef LOOM_PROBE_HANDLERS_H
#define LOOM_PROBE_HANDLERS_H

#include <stdint.h>

enum loom_verdict {
    LOOM_CAUGHT_INSIDE,
    LOOM_CAUGHT_OUTSIDE,
    /* Unless the function has a handler of its own for the same type, which the table hides. */
    LOOM_LIKELY_CAUGHT_OUTSIDE,
};

/* `exception` is what __cxa_begin_catch() gets, from the function that starts at `start`. `site`
 * is where the entry hook returns to. */
enum loom_verdict loom_judge_catch(const void *exception, uintptr_t start, uintptr_t site);

#endif
