/* What a probe has in one process: its events, its counters and its stream. */
#ifndef LOOM_PROBE_SESSION_H
#define LOOM_PROBE_SESSION_H

#include <pthread.h>

#include "workload/calls/fold.h"
#include "workload/probe/journal.h"
#include "workload/probe/meter.h"
#include "workload/probe/owner_lock.h"
#include "workload/probe/probe.h"
#include "workload/record/broker.h"
#include "workload/selection/selection.h"

struct loom_session {
    /* These stay the same in a fork. */
    struct loom_probe_settings settings;
    struct loom_journal_place place; /* its path is empty if there is no recording */
    loom_observer *observer;
    void *context;
    unsigned bit;              /* in the masks of probes, while it is running */
    struct loom_session *heir; /* what runs in its place */

    /* For reading `meter`. Its holder takes signals, and a collector may suspend it by one. So this
     * is not `lock`, for which threads wait with their signals blocked. */
    struct loom_owner_lock reading;

    pthread_mutex_t lock; /* for all below, and for each function but the two that take it */
    int cancel_state;
    bool is_open;
    bool is_fork;
    struct loom_selection selection;
    struct loom_meter meter; /* of the process. With `per_thread`, only the model for the lanes. */
    struct loom_journal *journal;
    struct loom_broker *broker; /* if this process makes the recording */
    struct loom_bytes records;
    struct loom_fold fold;
    size_t unfolded;     /* the bytes of marks since they were last folded */
    size_t folded;       /* what they came to then */
    atomic_uchar *named; /* a bit for each id that the stream has; reading needs no lock */
    uint32_t last_lane;
    bool has_complained;
    atomic_bool is_deaf; /* nobody takes its records any more; needs no lock */
};

/* In between, the thread can't be cancelled. */
void loom_session_lock(struct loom_session *session);
void loom_session_unlock(struct loom_session *session);

/* Resolves and opens the events. An event that the kernel refuses gets a reason. */
int loom_session_open_events(struct loom_session *session, struct loom_error *error);

/* Starts the counters and the stream. After a failure above, it goes on without the events. */
bool loom_session_begin(struct loom_session *session, const struct loom_error *failure);

/* Does both of the above, unless they have been done in this process. */
void loom_session_resume(struct loom_session *session);

void loom_session_write(struct loom_session *session, const struct loom_frame *frame);

static inline bool loom_session_has_name(const struct loom_session *session, uint32_t id)
{
    return atomic_load_explicit(&session->named[id / 8], memory_order_relaxed) & 1 << id % 8;
}

/* Makes sure that the stream has the name. */
void loom_session_name(struct loom_session *session, uint32_t id);

/* Puts the first such failure into the stream. */
void loom_session_complain(struct loom_session *session, const struct loom_error *error);

/* Ends the stream. Returns the errno with which the recording failed, or 0. */
int loom_session_end(struct loom_session *session);

/* In a fork: lets go of what is the parent's. */
void loom_session_inherit(struct loom_session *session);

/* The same where it may be in use: by a mark that a signal handler has interrupted, or by a thread
 * that the fork has not waited for. So it stays, but writes nowhere. Returns its heir, or NULL if
 * out of memory. `has_own_descriptors` says that closing one can't take it from the parent. */
struct loom_session *loom_session_bequeath(struct loom_session *session, bool has_own_descriptors);

/* Changes no file. It can then be opened again. */
void loom_session_close(struct loom_session *session);

#endif
