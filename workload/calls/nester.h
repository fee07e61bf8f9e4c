/* Makes one well-nested sequence of a thread's calls and regions. The calls nest by themselves, but
 * a region may overlap them, or another region. What is in the way of an end is then left just
 * before it, and resumed just after. */
#ifndef LOOM_CALLS_NESTER_H
#define LOOM_CALLS_NESTER_H

#include "workload/base/map.h"
#include "workload/record/marks.h"

/* Every end and return has the name of the innermost entry, which it closes. There is no checked
 * end and no cut. Notes come as they are. */
typedef void loom_emitter(void *context, const struct loom_step *step);

/* Ready for use when zeroed. */
struct loom_nester {
    struct loom_bytes stack;
    size_t calls;
    struct loom_map open_regions; /* how many entries each name has on the stack */
};

struct loom_nested {
    uint32_t name;
    bool is_call;
};

/* Takes a call, or a return with nothing in its way, and makes `step` what would be emitted. For
 * any other step it returns false and does nothing. */
static inline bool loom_nester_take_plain(struct loom_nester *nester, struct loom_step *step)
{
    struct loom_bytes *stack = &nester->stack;
    if (!stack->size)
        return false;
    struct loom_nested *end = (struct loom_nested *)(void *)(stack->data + stack->size);
    if (step->kind == LOOM_MARK_CALL && stack->capacity - stack->size >= sizeof *end) {
        *end = (struct loom_nested){step->name, true};
        stack->size += sizeof *end;
        nester->calls++;
        return true;
    }
    if (step->kind != LOOM_MARK_RETURN || !end[-1].is_call)
        return false;
    step->name = end[-1].name;
    stack->size -= sizeof *end;
    nester->calls--;
    return true;
}

/* False if out of memory. */
bool loom_nester_take(struct loom_nester *nester, const struct loom_step *step, loom_emitter *emit,
                      void *context);

/* Leaves all that is open. */
void loom_nester_close(struct loom_nester *nester, loom_emitter *emit, void *context);

void loom_nester_free(struct loom_nester *nester);

#endif
