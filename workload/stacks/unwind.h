/* From a sample to the code addresses of its frames. */
#ifndef LOOM_STACKS_UNWIND_H
#define LOOM_STACKS_UNWIND_H

#include "workload/stacks/sample.h"
#include "workload/stacks/sampled_tasks.h"

enum loom_stack_end {
    LOOM_STACK_END_WHOLE,
    LOOM_STACK_END_CUT,
    LOOM_STACK_END_TOO_DEEP, /* for the copy of the stack */
    LOOM_STACK_END_OF_CHAIN, /* of frame pointers. It is whole if the names show the thread's start
                              */
};

/* Ready for use when zeroed, but for the first three. */
struct loom_stack_walk {
    struct loom_jit_shared *jit_shared;
    struct loom_image_cache *cache;
    bool follows_frame_pointers;
    struct loom_map kernel_addresses;

    size_t count;
    struct loom_code_address *code_addresses[LOOM_MAX_STACK_DEPTH]; /* the innermost first */
};

/* Fills `code_addresses`. It changes the sample's registers. */
enum loom_stack_end loom_unwind(struct loom_stack_walk *walk, struct loom_target_process *process,
                                struct loom_sample *sample);

#endif
