/* Tells from the census which processes are missing from a recording, and why. */
#ifndef LOOM_LAUNCH_MISSING_PROCESSES_H
#define LOOM_LAUNCH_MISSING_PROCESSES_H

#include "workload/base/map.h"
#include "workload/launch/census.h"
#include "workload/record/losses.h"

/* Ready for use when zeroed, but for the first four members. */
struct loom_missing_processes {
    const struct loom_probe_settings *settings;
    struct loom_losses *losses;
    bool are_counted; /* the counts are those of these processes */
    bool is_late;     /* the news comes when most of its processes have gone */
    uint64_t gap_until;
    struct loom_map excuses;   /* by the thread's id: what has been said of it */
    struct loom_map programs;  /* by pid: what it runs now */
    struct loom_map hooked;    /* the Pythons that have shown their hooks, by how they are called */
    struct loom_map has_calls; /* whether a file is instrumented, by its identity */
    struct loom_list suspects; /* to be looked at again, in the order in which they fall due */
    size_t next_suspect;
};

/* Whether they are to be told of the files that are mapped. */
static inline bool loom_missing_processes_need_code(const struct loom_probe_settings *settings)
{
    return settings->calls.is_wanted || settings->has_mpi;
}

void loom_missing_processes_see(struct loom_missing_processes *missing,
                                const struct loom_sighting *seen);

/* A Python that is called by this name is known to load its hooks. */
void loom_missing_processes_trust(struct loom_missing_processes *missing, const char *interpreter);

/* When the next is due, or LOOM_NEVER. */
uint64_t loom_missing_processes_deadline(const struct loom_missing_processes *missing);
void loom_missing_processes_review(struct loom_missing_processes *missing, uint64_t time);

/* Judges those that are left. */
void loom_missing_processes_finish(struct loom_missing_processes *missing);

#endif
