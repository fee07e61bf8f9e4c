/* The files that a process leaves if it ends without closing its stream. See docs/format.md. */
#ifndef LOOM_RECORD_TAIL_H
#define LOOM_RECORD_TAIL_H

#include "workload/base/containers.h"
#include "workload/record/marks.h"

/* A tail grows by this much, which suits any page size. */
#define LOOM_TAIL_STEP (2 * sizeof(struct loom_slot))

/* Says in a mapped tail where the last whole record of its stream ends. */
void loom_tail_note_end(struct loom_slot *slots, uint64_t part, uint64_t size);

/* Moves the tail's marks into the stream, and removes the tail. Its writer must be gone. `memory`
 * is the tail if the process had to keep it in memory, or -1. `end_ns` is 0 if unknown. Where it
 * can't, the files stay as a reader needs them. */
void loom_tail_settle(int folder, const char *stem, int memory, uint64_t end_ns);

/* The process began, ended or became another program, which ended the streams of its pid. */
struct loom_turnover {
    int pid;
    uint64_t time;
};

/* Settles each tail that no process has mapped any more, with its end if `turnovers` have that.
 * Fills `names` with the files that the folder had before. */
void loom_tails_settle(int folder, const struct loom_list *turnovers, struct loom_list *names);

#endif
