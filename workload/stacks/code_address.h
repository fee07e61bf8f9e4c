/* An address in the code of any process, with all that is known about it. The unwinding thread
 * makes it, once, and it then lasts as long as the process. */
#ifndef LOOM_STACKS_CODE_ADDRESS_H
#define LOOM_STACKS_CODE_ADDRESS_H

#include "workload/record/stack_records.h"
#include "workload/stacks/unwind_rule.h"

struct loom_image;

struct loom_code_address {
    enum loom_code code;
    struct loom_image *image; /* of native code; NULL if nothing is mapped there */
    uint64_t address;         /* the file's own, or the kernel's */
    uint64_t function_start;  /* as the call frame information has it, or else `address` */
    char *name;               /* from a JIT's map; NULL if it has none yet */
    struct loom_unwind_rule *rule;
    bool is_outermost;

    /* These are the symbolizer's. */
    bool starts_thread;   /* it is in main(), or its like */
    uint32_t place_count; /* 0 until it is named */
    uint32_t *places;     /* the outermost first */
};

#endif
