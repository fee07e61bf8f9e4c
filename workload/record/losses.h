/* What a recorder knows to be missing from a measurement, in words. */
#ifndef LOOM_RECORD_LOSSES_H
#define LOOM_RECORD_LOSSES_H

#include "workload/record/family_records.h"

#define LOOM_MAX_LOSS 1024

/* Passes losses on. It names only the first few processes, and counts the others. */
struct loom_losses {
    void (*put)(void *context, const struct loom_loss *loss);
    void *context;
    size_t losses;
    size_t notices;
};

/* `name` is the process's, and may be empty. `text` is whole sentences: the cause and the remedy.
 */
void loom_losses_add(struct loom_losses *losses, int pid, const char *name, const char *text);
void loom_losses_notify(struct loom_losses *losses, int pid, const char *name, const char *text);

/* Says how many went unnamed. */
void loom_losses_finish(struct loom_losses *losses);

/* For a process whose files could not be written, with that errno. */
void loom_describe_unwritten(char text[LOOM_MAX_LOSS], int code);

#endif
