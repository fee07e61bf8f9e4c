/* Follows the MPI calls in the mark readers of a recording, and matches their messages. */
#ifndef LOOM_ANALYSIS_MPI_TRAFFIC_H
#define LOOM_ANALYSIS_MPI_TRAFFIC_H

#include "workload/analysis/marks/reader.h"
#include "workload/analysis/marks/visitor.h"
#include "workload/analysis/mpi/flows.h"

struct loom_traffic;

/* A message is matched, and its memory freed, once both of its ranks have been read. With several
 * worlds a rank may come again, so all wait for loom_traffic_finish(). */
struct loom_traffic *loom_traffic_open(bool with_deliveries, bool has_several_worlds,
                                       struct loom_error *error);

struct loom_visitor *loom_traffic_visitor(struct loom_traffic *traffic);

/* Comes before the mark reader's first read. The reader borrows the traffic. */
void loom_traffic_watch(struct loom_traffic *traffic, struct loom_mark_reader *reader);

/* These two are for another visitor, which passes on what it sees. If the moment is a send or a
 * receive, the delivery has `id` for that end. Otherwise `id` is 0. */
void loom_traffic_take(struct loom_traffic *traffic, const struct loom_moment *moment, uint64_t id);
void loom_traffic_end_process(struct loom_traffic *traffic, bool has_ended);

/* Fills the zeroed `flows` with nothing but the deliveries that were matched since the last call.
 */
int loom_traffic_deliver(struct loom_traffic *traffic, struct loom_flows *flows,
                         struct loom_error *error);

/* Of two ranks that have been read: whether each receive's send is beyond doubt. */
bool loom_traffic_is_sure(const struct loom_traffic *traffic, uint64_t sender, uint64_t receiver);

/* Fills the zeroed `flows` with all the rest. After this, it can only be freed. */
int loom_traffic_finish(struct loom_traffic *traffic, struct loom_flows *flows,
                        struct loom_error *error);

/* Accepts NULL. */
void loom_traffic_free(struct loom_traffic *traffic);

#endif
