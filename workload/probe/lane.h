/* One thread's marks in one session. Whoever calls these holds that thread, and not the session. */
#ifndef LOOM_PROBE_LANE_H
#define LOOM_PROBE_LANE_H

#include "workload/probe/names.h"
#include "workload/probe/preemption.h"
#include "workload/probe/session.h"
#include "workload/probe/stopwatch.h"

struct loom_lane {
    struct loom_session *session;
    struct loom_slot *slot;
    bool slot_is_mapped;
    uint8_t *at;
    const uint8_t *limit; /* a mark that starts here or before fits */
    bool calls_have_readings;
    bool stack_has_room;  /* during this mark */
    bool is_traced;       /* its session wants calls */
    int32_t until_review; /* these five are for costs.c */
    int32_t until_pace;
    float pace;
    uint32_t prices_ps[LOOM_CALL_TYPES];
    struct loom_preemption preemption;
    uint64_t owed_ps; /* the tracer's time since the last mark, apart from the prices of calls */
    uint64_t time;    /* of the last mark */
    struct loom_stopwatch watch;
    uint32_t mpi_names[8]; /* some that it has had, which spares a look at the session */
    bool has_own_meter;
    struct loom_meter meter;
    size_t width;
    uint64_t previous[]; /* the last time and reading in this record */
};

/* For the calling thread. In a fork, this is what opens the session. NULL if out of memory. */
struct loom_lane *loom_lane_open(struct loom_session *session);

/* `is_own` says that the caller is the lane's thread. */
void loom_lane_mark(struct loom_lane *lane, enum loom_mark mark, uint32_t name, bool is_own);

void loom_lane_note(struct loom_lane *lane, const struct loom_step *note);

/* Puts the head and the time of a mark, and returns where the rest goes. */
static inline uint8_t *loom_lane_start(struct loom_lane *lane, uint64_t head, uint64_t time)
{
    time = time > lane->time ? time : lane->time;
    uint64_t passed = time - lane->previous[0];
    lane->time = lane->previous[0] = time;
    return loom_varint_put_evenly(loom_varint_put_evenly(lane->at, head), passed);
}

static inline void loom_lane_commit(struct loom_lane *lane, uint8_t *at)
{
    lane->at = at;
    atomic_thread_fence(memory_order_release);
    lane->slot->size = (uint32_t)(sizeof lane->slot->chunk + (size_t)(at - lane->slot->marks));
}

/* For work of the tracer's that was timed. */
static inline void loom_lane_owe(struct loom_lane *lane, uint64_t time_ns)
{
    lane->owed_ps += 1000 * time_ns;
    lane->preemption.timed_ns += time_ns;
}

/* Owes the tracer's share of the waiting for a CPU. Only the lane's own thread may call it. Returns
 * the time at which it is done. */
uint64_t loom_lane_settle(struct loom_lane *lane);

static inline bool loom_lane_is_due(const struct loom_lane *lane, uint64_t time)
{
    return LOOM_RARELY(time >= lane->preemption.due_ns) && lane->preemption.priced_ps;
}

/* Before a mark at `time`. There is always room for it. */
static inline void loom_lane_note_owed(struct loom_lane *lane, uint64_t time)
{
    if (LOOM_MOSTLY(lane->owed_ps < 1000))
        return;
    uint8_t *length = loom_lane_start(lane, loom_mark_head(LOOM_MARK_LATER, LOOM_NOTE_SPENT), time);
    lane->at = loom_varint_put(length + 1, lane->owed_ps / 1000);
    *length = (uint8_t)(lane->at - length - 1);
    lane->owed_ps %= 1000;
}

static inline void loom_lane_put_call(struct loom_lane *lane, uint64_t head, uint64_t time)
{
    if (loom_lane_is_due(lane, time))
        time = loom_lane_settle(lane);
    lane->preemption.priced_ps += lane->prices_ps[loom_call_types[head >> LOOM_MARK_BITS]];
    loom_lane_note_owed(lane, time);
    loom_lane_commit(lane, loom_lane_start(lane, head, time));
}

/* For a call that was made at `time`. A reading can only be of now. Leaves errno as it is. */
void loom_lane_call_at(struct loom_lane *lane, enum loom_mark mark, uint32_t name, uint64_t time);

/* The same for one that is made now. */
static inline void loom_lane_call_slowly(struct loom_lane *lane, enum loom_mark mark, uint32_t name)
{
    loom_lane_call_at(lane, mark, name, 0);
}

/* Whether loom_lane_put_call() is all that the next mark needs. */
static inline bool loom_lane_takes_call(struct loom_lane *lane, uint32_t name)
{
    return LOOM_MOSTLY(--lane->until_review >= 0 && !lane->calls_have_readings &&
                       lane->at + (ptrdiff_t)2 * LOOM_VARINT_MAX <= lane->limit &&
                       (LOOM_RARELY(!name) || loom_session_has_name(lane->session, name)));
}

/* For a mark of a call, by the lane's own thread. */
static inline void loom_lane_call(struct loom_lane *lane, enum loom_mark mark, uint32_t name)
{
    if (loom_lane_takes_call(lane, name))
        loom_lane_put_call(lane, loom_mark_head(mark, name), loom_stopwatch_read(&lane->watch));
    else
        loom_lane_call_slowly(lane, mark, name);
}

/* After the thread has jumped out of a mark. */
void loom_lane_drop_unfinished(struct loom_lane *lane);

void loom_lane_flush(struct loom_lane *lane);

/* Cuts the regions that are open, flushes the lane and frees it. */
void loom_lane_close(struct loom_lane *lane);

/* Frees it in a fork, where its slot is the parent's. */
void loom_lane_abandon(struct loom_lane *lane);

/* In a fork, lets a mark that is under way end in memory that is not the parent's. */
void loom_lane_detach(const struct loom_lane *lane);

#endif
