/* The two folders above a rank's own, in NAME.loom/launch-ID/rank-N. All ranks of a launch use them
 * at once, and none ever waits for another. */
#ifndef LOOM_RECORD_SHARED_H
#define LOOM_RECORD_SHARED_H

#include <limits.h>
#include <stdbool.h>

#include "workload/base/error.h"

/* Not joined while both descriptors are -1. */
struct loom_shared {
    char top_path[PATH_MAX];
    char launch_path[PATH_MAX];
    int top;
    int launch;
    int code;      /* why one of them could not be made */
    char host[32]; /* empty, or as in a destination */
    char signature[64];
};

/* Makes the two if need be. Fails if NAME.loom is something else than a recording, or if anybody
 * but this launch is writing it. After any other failure, `launch` is -1. */
int loom_shared_join(struct loom_shared *shared, const char *rank_path, struct loom_error *error);

/* The rank's measurement has started. The first to say so moves all else to NAME.loom.old. */
void loom_shared_start(struct loom_shared *shared);

/* `is_owner` is false in a fork. The folders are removed if they are empty. */
void loom_shared_leave(struct loom_shared *shared, bool is_owner);

#endif
