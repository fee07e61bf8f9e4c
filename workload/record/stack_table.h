/* Holds each distinct stack once, with all that it refers to. An id is the index into its list, in
 * which item 0 is zeroed. */
#ifndef LOOM_RECORD_STACK_TABLE_H
#define LOOM_RECORD_STACK_TABLE_H

#include "workload/base/map.h"
#include "workload/record/records.h"

/* Its callers have a lower id. */
struct loom_stack {
    uint32_t callers;
    uint32_t place;
};

enum { LOOM_MODULES, LOOM_FILES, LOOM_FUNCTIONS, LOOM_PLACES, LOOM_TASKS, LOOM_NAME_KINDS };

struct loom_stack_table {
    struct loom_stack_names names;
    struct loom_list stacks;
    bool is_out_of_memory; /* it sticks, and what could not be added has the id 0 */

    struct loom_map by_content;
    struct loom_map stack_ids;
    size_t written_names[LOOM_NAME_KINDS];
    size_t written_stacks;
};

/* Free the table whatever the result. */
bool loom_stack_table_init(struct loom_stack_table *table);

/* These return the id of an equal item, which they add if there is none. They copy the texts, and
 * ignore the id that is given. */
uint32_t loom_intern_module(struct loom_stack_table *table, struct loom_module module);
uint32_t loom_intern_file(struct loom_stack_table *table, const char *path); /* 0 for NULL */
uint32_t loom_intern_function(struct loom_stack_table *table, struct loom_function function);
uint32_t loom_intern_place(struct loom_stack_table *table, struct loom_place place);
uint32_t loom_intern_task(struct loom_stack_table *table, struct loom_task task);
uint32_t loom_intern_stack(struct loom_stack_table *table, uint32_t callers, uint32_t place);

/* With an id of its own, so that a later record can replace it alone. */
uint32_t loom_add_function(struct loom_stack_table *table, struct loom_function function);

/* The stack that stands for unknown callers. */
uint32_t loom_intern_cut(struct loom_stack_table *table);

/* Appends records that define all that no earlier call has. Returns how many. */
uint64_t loom_stack_table_put_new(struct loom_stack_table *table, struct loom_bytes *out);

void loom_stack_table_free(struct loom_stack_table *table);

#endif
