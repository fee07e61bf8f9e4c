#include "workload/sampler/shortfall.h"

#include <stdio.h>

#include "workload/base/text.h"

/* CPU time between fork and exec, with room for a slow or disturbed machine. */
#define LONGEST_START (25 * LOOM_MILLISECOND)

/* The kernel closes a process's counters before it frees its pages. */
#define LONGEST_FREEING (2 * LOOM_MICROSECOND)

/* It also does so before the rest of a process's end, which takes as long for the smallest. */
#define LONGEST_ENDING (40 * LOOM_MICROSECOND)

/* The time for which the program's counters ran. LOOM_NEVER if it has none. */
static uint64_t time_counted(const struct loom_counters *counters)
{
    LOOM_EACH(struct loom_replica, replica, counters->replicas)
        if (replica->starts_at_exec)
            return replica->group.buffer[LOOM_READ_ENABLED];
    return LOOM_NEVER;
}

/* Taking a process apart costs less than its page faults did, and they are in the kernel's time.
 * But the kernel samples that time, so all of a very short process may count as the user's. */
static uint64_t time_unseen(const struct loom_exit *end, uint64_t counted)
{
    uint64_t used = end->user_ns + end->system_ns;
    /* Each process has a fault, and its end counts as a wait. */
    uint64_t most_processes = end->waits < end->faults ? end->waits : end->faults;
    uint64_t freeing = end->faults * LONGEST_FREEING + most_processes * LONGEST_ENDING;
    uint64_t excused = LONGEST_START + used / 50 + (freeing < used / 2 ? freeing : used / 2);
    return used > counted && used - counted > excused + end->system_ns / 4 ? used - counted : 0;
}

int loom_put_shortfalls(struct loom_bytes *out, struct loom_launch *launch,
                        struct loom_counters *counters, struct loom_error *error)
{
    if (!launch->has_ended)
        return 0;
    uint64_t counted = time_counted(counters);
    char text[LOOM_MAX_LOSS];
    if (loom_launch_await_family(launch, out, text, error) < 0)
        return -error->code;
    bool has_stragglers =
        text[0] && counted != LOOM_NEVER && loom_counters_fetch(counters, false) == 0;
    /* Helpers that only notice the program's end are counted to theirs. More work than that would
     * not fit into the elapsed time. */
    bool are_helpers = has_stragglers && time_counted(counters) - counted < counted / 2;
    loom_append(text, sizeof text, ": %s", LOOM_LEFT_RUNNING);
    if (has_stragglers && !are_helpers)
        loom_put_record(out, LOOM_RECORD_LOSS, &loom_loss_schema, &(struct loom_loss){text});

    struct loom_loss loss = {text, .unseen_ns = time_unseen(&launch->end, counted)};
    snprintf(text, sizeof text,
             "The counts are too low: they lack %.2f s of the %.2f s of CPU time that were used. "
             "The kernel removes the counters of a program that is setuid, has capabilities or "
             "can't be read. Run perfloom as that program's owner, or count a cgroup.",
             (double)loss.unseen_ns / 1e9, (double)(counted + loss.unseen_ns) / 1e9);
    if (loss.unseen_ns)
        loom_put_record(out, LOOM_RECORD_LOSS, &loom_loss_schema, &loss);
    launch->is_hidden |= loss.unseen_ns / 3 > counted;
    return are_helpers;
}
