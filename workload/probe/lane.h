/* One thread's marks in one session. Whoever calls these holds that thread, and not the session. */
#ifndef LOOM_PROBE_LANE_H
#define LOOM_PROBE_LANE_H

#include "workload/probe/session.h"

struct loom_lane;

/* For the calling thread. In a fork, this is what opens the session. NULL if out of memory. */
struct loom_lane *loom_lane_open(struct loom_session *session);

/* `is_own` says that the caller is the lane's thread. */
void loom_lane_mark(struct loom_lane *lane, enum loom_mark mark, uint32_t name, bool is_own);

void loom_lane_flush(struct loom_lane *lane);

/* Cuts the regions that are open, flushes the lane and frees it. */
void loom_lane_close(struct loom_lane *lane);

/* Frees it in a fork, where its slot is the parent's. */
void loom_lane_abandon(struct loom_lane *lane);

#endif
