#include "workload/record/losses.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define MOST_NAMED 10

static void put(struct loom_losses *losses, int pid, const char *name, const char *text,
                bool is_notice)
{
    char message[LOOM_MAX_LOSS];
    snprintf(message, sizeof message, name[0] ? "Process %d (%s): %s" : "Process %d%s: %s", pid,
             name, text);
    losses->put(losses->context, &(struct loom_loss){message, is_notice});
}

void loom_losses_add(struct loom_losses *losses, int pid, const char *name, const char *text)
{
    if (losses->losses++ < MOST_NAMED)
        put(losses, pid, name, text, false);
}

void loom_losses_notify(struct loom_losses *losses, int pid, const char *name, const char *text)
{
    if (losses->notices++ < MOST_NAMED)
        put(losses, pid, name, text, true);
}

void loom_losses_finish(struct loom_losses *losses)
{
    char message[64];
    if (losses->losses <= MOST_NAMED)
        return;
    snprintf(message, sizeof message, "Further processes with such a loss: %zu.",
             losses->losses - MOST_NAMED);
    losses->put(losses->context, &(struct loom_loss){message});
}

static const char *remedy_for_writing(int code)
{
    if (code == ENOSPC || code == EDQUOT)
        return "Free some space, record elsewhere, or record less.";
    if (code == EFBIG)
        return "Raise the program's `ulimit -f`, or record less.";
    return loom_remedy(code, "The program has to keep its user, and its access to the recording.");
}

void loom_describe_unwritten(char text[LOOM_MAX_LOSS], int code)
{
    if (code == ENODEV)
        snprintf(text, LOOM_MAX_LOSS,
                 "Its latest regions or calls are missing: the file system has no shared mappings, "
                 "so they are in memory until both the process and its recorder end in order.");
    else if (code == ESTALE)
        snprintf(text, LOOM_MAX_LOSS,
                 "Some of its regions or calls are missing, as its stream was removed while it "
                 "wrote. Leave the recording's files alone.");
    else
        snprintf(text, LOOM_MAX_LOSS,
                 "Some of its regions or calls are missing, as they could not be written (%s). %s",
                 strerror(code), remedy_for_writing(code));
}
