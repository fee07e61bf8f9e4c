/* Finds each receive's send. Between two ranks, with one communicator and tag, MPI matches the two
 * in the order in which they were posted, so no number has to travel with a message. */
#ifndef LOOM_ANALYSIS_MPI_MATCHER_H
#define LOOM_ANALYSIS_MPI_MATCHER_H

#include "workload/analysis/mpi/flows.h"
#include "workload/base/map.h"

enum loom_role {
    LOOM_ROLE_NONE,
    LOOM_ROLE_SEND,
    LOOM_ROLE_RECEIVE,
    LOOM_ROLE_PEEK, /* a probe, which leaves the message for the next receive */
};

/* One end of a message. */
struct loom_end_point {
    uint64_t communicator; /* its identity */
    uint32_t sender;
    uint32_t receiver;
    int32_t tag;
    enum loom_role role;
    uint64_t posted_ns;
    uint64_t order; /* among those that were posted in one call */
    uint64_t bytes;
    uint64_t id;        /* for its delivery */
    bool is_unselected; /* it is matched like any other, but adds to no figure */

    /* Of the call that got the message. */
    uint64_t begin_ns;
    uint64_t end_ns;
    uint32_t account;
    uint32_t wait; /* from loom_matcher_share_wait(), if it got several; otherwise 0 */
    const struct loom_list *intervals; /* in which its wait counts; NULL for all time */
};

/* One whose stream has ended was not killed, though it may have exited without MPI_Finalize. */
enum loom_rank_state { LOOM_RANK_IS_RECORDED, LOOM_RANK_HAS_ENDED, LOOM_RANK_HAS_FINALIZED };

/* Ready for use when zeroed. */
struct loom_matcher {
    struct loom_flows flows;
    bool keeps_deliveries;
    struct loom_map states; /* by rank, of those that have been read */
    struct loom_map pairs;
    struct loom_list waits;
    struct loom_list heaps; /* for each rank, the ends that can be matched once it has been read */
    struct loom_map heaps_by_rank;
    bool is_out_of_memory;
};

/* A call that waits for several messages waits only once, for the last. */
uint32_t loom_matcher_share_wait(struct loom_matcher *matcher);

/* Keeps `end` until `rank` is settled. Both ends of a message must wait for the same rank. */
void loom_matcher_add(struct loom_matcher *matcher, const struct loom_end_point *end,
                      uint32_t rank);

/* Matches the ends that wait for `rank`, and frees them. */
void loom_matcher_settle(struct loom_matcher *matcher, uint32_t rank);

/* Whether the send of each receive that was settled between these two is beyond doubt: none
 * is unsure, and no send is missing unless the sender was killed. */
bool loom_matcher_is_sure(const struct loom_matcher *matcher, uint64_t sender, uint64_t receiver);

void loom_matcher_settle_all(struct loom_matcher *matcher);
void loom_matcher_free(struct loom_matcher *matcher);

#endif
