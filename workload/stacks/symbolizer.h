/* The thread that names what has been unwound, and writes the records. Reading debug information
 * can take seconds, in which the kernel's rings would overflow. All these are for the other thread.
 */
#ifndef LOOM_STACKS_SYMBOLIZER_H
#define LOOM_STACKS_SYMBOLIZER_H

#include <pthread.h>

#include "workload/stacks/names.h"
#include "workload/stacks/unwind.h"

struct loom_symbolizer;

/* It writes to `socket`, which it borrows. NULL if out of memory or threads. */
struct loom_symbolizer *loom_symbolizer_start(int socket);
pthread_t loom_symbolizer_thread(const struct loom_symbolizer *symbolizer);

/* The walk's addresses are those of `sample`. If too much is waiting, the sample counts as
 * lost. */
void loom_symbolizer_add(struct loom_symbolizer *symbolizer, const struct loom_sample *sample,
                         const struct loom_target_thread *thread,
                         const struct loom_stack_walk *walk, enum loom_stack_end stack_end);

/* No further sample has the JIT's address `unnamed`, which it frees. Unless `named` is NULL, that
 * is what it turned out to be. */
void loom_symbolizer_settle(struct loom_symbolizer *symbolizer, struct loom_code_address *unnamed,
                            struct loom_code_address *named);

void loom_symbolizer_note(struct loom_symbolizer *symbolizer, const char *text);

/* Hands over what was added, with the kernel's figures so far. With `has_ended`, it returns when
 * all is written. False if nothing can be written any more. */
bool loom_symbolizer_commit(struct loom_symbolizer *symbolizer,
                            const struct loom_stack_tally *kernel);

#endif
