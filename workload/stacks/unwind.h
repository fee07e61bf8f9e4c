/* From a sample to the spots of its frames. */
#ifndef LOOM_STACKS_UNWIND_H
#define LOOM_STACKS_UNWIND_H

#include "workload/stacks/family.h"
#include "workload/stacks/sample.h"

enum loom_reach {
    LOOM_REACH_WHOLE,
    LOOM_REACH_CUT,
    LOOM_REACH_TOO_DEEP,   /* for the copy of the stack */
    LOOM_REACH_CHAIN_ENDS, /* of frame pointers. It is whole if the names show the thread's start */
};

/* Ready for use when zeroed, but for the first three. */
struct loom_walk {
    struct loom_compilers *compilers;
    struct loom_library *library;
    bool follows_frame_pointers;
    struct loom_map kernel_spots;

    size_t count;
    struct loom_spot *spots[LOOM_MAX_STACK_DEPTH]; /* the innermost first */
};

/* Fills `spots`. It changes the sample's registers. */
enum loom_reach loom_walk(struct loom_walk *walk, struct loom_relative *process,
                          struct loom_sample *sample);

#endif
