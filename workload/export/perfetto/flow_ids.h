/* Gives both ends of a message one id, though they are in different processes. Between two ranks,
 * with one communicator and tag, the n-th send meets the n-th receive that was posted.
 *
 * That order is known only once the process has been read, since receives complete in any order
 * and threads take turns. So an id is a guess at first, and is nearly always right. */
#ifndef LOOM_EXPORT_PERFETTO_FLOW_IDS_H
#define LOOM_EXPORT_PERFETTO_FLOW_IDS_H

#include "workload/base/containers.h"
#include "workload/base/map.h"

struct loom_arrow_end {
    uint64_t channel; /* from loom_arrow_channel() */
    bool is_send;
    bool is_cancelled;
    uint64_t posted_ns;
    uint64_t request; /* or 0 */
    uint64_t id;
    uint64_t place; /* the owner's: where it has written the id. Later ends have higher ones. */
};

/* Of one process. Ready for use when zeroed, and zeroed again when freed. */
struct loom_arrows {
    struct loom_list ends;
    struct loom_map counts[2]; /* by channel: of receives, and of sends */
    struct loom_map posts;     /* by request: when it was posted */
    struct loom_map cancelled;
};

uint64_t loom_arrow_channel(uint64_t communicator, int32_t sender, int32_t receiver, int32_t tag);

/* Returns the copy, with its id, until the next is added. NULL if out of memory. */
struct loom_arrow_end *loom_arrows_add(struct loom_arrows *arrows, struct loom_arrow_end end);

/* These two return false if out of memory. */
bool loom_arrows_post(struct loom_arrows *arrows, uint64_t request, uint64_t time_ns);
bool loom_arrows_cancel(struct loom_arrows *arrows, uint64_t request);

/* Leaves in `ends` only those whose guess was wrong, each with the right id. */
void loom_arrows_correct(struct loom_arrows *arrows);

void loom_arrows_free(struct loom_arrows *arrows);

#endif
