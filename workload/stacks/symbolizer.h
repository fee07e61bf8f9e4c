/* The thread that names what has been unwound, and writes the records. Reading debug information
 * can take seconds, in which the kernel's rings would overflow. All these are for the other thread.
 */
#ifndef LOOM_STACKS_SYMBOLIZER_H
#define LOOM_STACKS_SYMBOLIZER_H

#include <pthread.h>

#include "workload/stacks/names.h"
#include "workload/stacks/unwind.h"

struct loom_namer;

/* It writes to `socket`, which it borrows. NULL if out of memory or threads. */
struct loom_namer *loom_namer_start(int socket);
pthread_t loom_namer_thread(const struct loom_namer *namer);

/* The walk's spots are those of `sample`. If too much is waiting, the sample counts as lost. */
void loom_namer_add(struct loom_namer *namer, const struct loom_sample *sample,
                    const struct loom_strand *thread, const struct loom_walk *walk,
                    enum loom_reach reach);

/* No further sample has the JIT's spot `unnamed`, which it frees. Unless `named` is NULL, that is
 * what it turned out to be. */
void loom_namer_settle(struct loom_namer *namer, struct loom_spot *unnamed,
                       struct loom_spot *named);

void loom_namer_note(struct loom_namer *namer, const char *text);

/* Hands over what was added, with the kernel's figures so far. With `has_ended`, it returns when
 * all is written. False if nothing can be written any more. */
bool loom_namer_commit(struct loom_namer *namer, const struct loom_stack_tally *kernel);

#endif
