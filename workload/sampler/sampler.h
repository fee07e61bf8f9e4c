/* One measurement, from the request to the last record of its stream. */
#ifndef LOOM_SAMPLER_SAMPLER_H
#define LOOM_SAMPLER_SAMPLER_H

#include <poll.h>

#include "workload/sampler/request.h"

#define LOOM_MAX_WATCHED 4

struct loom_sampler;

/* Resolves and opens the events, with the target waiting at its gate, and appends the run record to
 * `out`. It borrows `request` and `out`; the caller takes bytes from the front of `out` as it
 * likes; rows count as missed while it lags far behind. See loom_launch_prepare() for `stdio`, and
 * for what the calling process must be like. */
struct loom_sampler *loom_sampler_open(const struct loom_request *request, const int stdio[3],
                                       struct loom_bytes *out, struct loom_error *error);

int loom_sampler_start(struct loom_sampler *sampler, struct loom_error *error);

/* Samples until there are new records in `out`, or one of `watched` (1 to LOOM_MAX_WATCHED) is
 * ready. Returns 1 while the measurement goes on, 0 after its last record, or -errno. */
int loom_sampler_advance(struct loom_sampler *sampler, struct pollfd *watched, size_t count,
                         struct loom_error *error);

void loom_sampler_signal(struct loom_sampler *sampler, int signal);

/* Ends the target and its descendants. Sampling goes on until they are gone. */
void loom_sampler_stop(struct loom_sampler *sampler, uint64_t grace_ns);

/* Accepts NULL. See loom_launch_close() for `spare_orphans`. */
void loom_sampler_close(struct loom_sampler *sampler, bool spare_orphans);

#endif
