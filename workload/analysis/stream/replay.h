/* Feeds a timeline from a recording, a piece at a time. */
#ifndef LOOM_ANALYSIS_STREAM_REPLAY_H
#define LOOM_ANALYSIS_STREAM_REPLAY_H

#include "workload/analysis/stream/timeline.h"

struct loom_replay;

struct loom_replay *loom_replay_open(const char *path, struct loom_error *error);

/* Returns 1 if there may be more, 0 at the end, or -errno. */
int loom_replay_read(struct loom_replay *replay, struct loom_timeline *timeline,
                     struct loom_error *error);

/* Accepts NULL. */
void loom_replay_free(struct loom_replay *replay);

#endif
