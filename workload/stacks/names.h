/* From code addresses to the places and stacks of a table. It is the symbolizer's. */
#ifndef LOOM_STACKS_NAMES_H
#define LOOM_STACKS_NAMES_H

#include "workload/record/stack_table.h"
#include "workload/stacks/code_address.h"

/* Python writes PREFIX QUALIFIED_NAME:FILE into its map. */
#define LOOM_PYTHON_PREFIX "py::"

/* Ready for use when zeroed, once the table is. */
struct loom_names {
    struct loom_stack_table table;
    bool has_read_kernel;
    struct loom_kernel_symbols *kernel;
    struct loom_list notes; /* about what could not be named */
};

/* Gives the address its places, unless it has them. False if out of memory. */
bool loom_names_describe(struct loom_names *names, struct loom_code_address *code_address);

/* Appends a record by which the function of the JIT's address `unnamed` becomes that of `named`. */
bool loom_names_replace(struct loom_names *names, const struct loom_code_address *unnamed,
                        struct loom_code_address *named, struct loom_bytes *out);

/* Unless it is there already. */
void loom_names_note(struct loom_names *names, const char *text);

#endif
