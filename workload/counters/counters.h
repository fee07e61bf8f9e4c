/* All the open counters of one measurement. */
#ifndef LOOM_COUNTERS_COUNTERS_H
#define LOOM_COUNTERS_COUNTERS_H

#include "workload/counters/direct.h"

/* What is counted along with a thread, of all that it starts from now on. */
enum loom_heirs {
    LOOM_HEIRS_ALL,
    LOOM_HEIRS_THREADS, /* only if loom_can_leave_out_children() */
    LOOM_HEIRS_NONE,    /* the thread is the caller, and may read its counters directly */
};

/* Whose events are counted, unless they are machine-wide. */
struct loom_subject {
    struct loom_list threads; /* int */
    enum loom_heirs heirs;
    bool starts_at_exec;  /* the one thread has yet to exec, and counting is to start then */
    int cgroup;           /* a descriptor of its folder, or -1 */
    bool is_known_to_fit; /* no group is tried out, which would take a turn from other counters */
};

/* A planned group, opened on one thread or on one CPU. */
struct loom_replica {
    struct loom_group group;
    struct loom_direct direct;
    size_t offset; /* of its planned group in a reading */
    int thread;    /* 0 on a CPU */
    bool is_software;
    bool starts_at_exec;
};

/* Ready for loom_counters_open() when zeroed. */
struct loom_counters {
    struct loom_list plan;
    struct loom_list replicas;
    size_t width; /* of a reading */
};

/* Opens `events`, which it borrows. One that the kernel refuses gets a reason and is left out, and
 * so is a running thread that has just ended. Returns 0 or -errno: -ESRCH if all have ended, and
 * -EAGAIN if a fork got in the way. It may be called again. Close the counters in either case. */
int loom_counters_open(struct loom_counters *counters, struct loom_list *events,
                       struct loom_machine *machine, const struct loom_subject *subject,
                       struct loom_error *error);

/* Opens the plan of `model` again, on another subject. Any refusal is a failure. The copy has no
 * plan of its own. Close it in either case. */
int loom_counters_copy(struct loom_counters *copy, const struct loom_counters *model,
                       const struct loom_subject *subject, struct loom_error *error);

/* Whether the kernel can count a process's new threads without its new children. */
bool loom_can_leave_out_children(void);

/* Starts the groups that the target's exec does not start. */
void loom_counters_start(const struct loom_counters *counters);

/* For each planned group: time enabled, time waiting for the PMU, and each member's value. Returns
 * 0, or -errno; -ECHILD passes, and means that a thread was just starting or ending. */
int loom_counters_read(struct loom_counters *counters, uint64_t *reading);

/* The two halves of that. With `are_own`, the caller opened them without heirs. Then there is no
 * system call for a group of hardware events that is on the PMU, where the kernel allows that. */
static inline int loom_counters_fetch(struct loom_counters *counters, bool are_own)
{
    LOOM_EACH(struct loom_replica, replica, counters->replicas) {
        bool has_read =
            are_own && replica->direct.count && loom_direct_read(&replica->direct, &replica->group);
        int status = has_read ? 0 : loom_group_read(&replica->group);
        /* A CPU that went offline keeps its last reading. */
        if (status < 0 && (status != -ENODEV || replica->thread))
            return status;
    }
    return 0;
}

void loom_counters_sum(const struct loom_counters *counters, uint64_t *reading);

/* Whether a value in `reading` is less than it was `before`. The kernel hands an ending thread's
 * counts to its parent one event at a time, and a read in between may lack some. */
bool loom_reading_went_back(const struct loom_list *plan, const uint64_t *reading,
                            const uint64_t *before);

/* Marks the program's groups in `reading` as never enabled, so that their values are void. */
void loom_counters_disown(const struct loom_counters *counters, uint64_t *reading);

/* One thread's share of the last reading. */
void loom_counters_share(const struct loom_counters *counters, int thread, uint64_t *reading);

void loom_counters_close(struct loom_counters *counters);

#endif
