/* The files that a process leaves if it ends without closing its stream. See docs/format.md. */
#ifndef LOOM_RECORD_TAIL_H
#define LOOM_RECORD_TAIL_H

#include "workload/record/marks.h"

/* A tail grows by this much, which suits any page size. */
#define LOOM_TAIL_STEP (2 * sizeof(struct loom_slot))

/* Says in a mapped tail where the last whole record of its stream ends. */
void loom_tail_note_end(struct loom_slot *slots, uint64_t part, uint64_t size);

/* Moves the tail's marks into the stream, and removes the tail. Its writer must be gone. `memory`
 * is the tail if the process had to keep it in memory, or -1. `end_ns` is 0 if unknown. Where it
 * can't, the files stay as a reader needs them. */
void loom_tail_settle(int folder, const char *stem, int memory, uint64_t end_ns);

/* Whether the tail's lock shows that no process has it mapped any more. */
bool loom_tail_is_abandoned(int folder, const char *stem);

#endif
