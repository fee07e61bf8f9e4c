/* Follows the MPI calls in the mark readers of a recording, and matches their messages. */
#ifndef LOOM_ANALYSIS_MPI_TRAFFIC_H
#define LOOM_ANALYSIS_MPI_TRAFFIC_H

#include "workload/analysis/marks/reader.h"
#include "workload/analysis/mpi/flows.h"

struct loom_traffic;

struct loom_traffic *loom_traffic_open(bool with_deliveries, struct loom_error *error);

struct loom_visitor *loom_traffic_visitor(struct loom_traffic *traffic);

/* Comes before the mark reader's first read. The reader borrows the traffic. */
void loom_traffic_watch(struct loom_traffic *traffic, struct loom_mark_reader *reader);

/* Says that the ranks up to `rank` have been read, which frees the messages among them. It fills
 * the zeroed `flows` with their deliveries alone. */
int loom_traffic_settle(struct loom_traffic *traffic, unsigned rank, struct loom_flows *flows,
                        struct loom_error *error);

/* Fills the zeroed `flows` with all the rest. After this, it can only be freed. */
int loom_traffic_finish(struct loom_traffic *traffic, struct loom_flows *flows,
                        struct loom_error *error);

/* Accepts NULL. */
void loom_traffic_free(struct loom_traffic *traffic);

#endif
