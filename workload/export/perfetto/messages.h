/* Shows MPI's messages in Perfetto: as instants that arrows join, and as arguments of their calls.
 */
#ifndef LOOM_EXPORT_PERFETTO_MESSAGES_H
#define LOOM_EXPORT_PERFETTO_MESSAGES_H

#include "workload/analysis/mpi/traffic.h"
#include "workload/export/perfetto/packets.h"

/* What a thread's latest MPI call has done. Ranks are those of MPI_COMM_WORLD. */
struct loom_slice_notes {
    uint64_t messages;
    int32_t peer; /* these two are of the last message */
    int32_t tag;
    uint64_t bytes;

    bool is_collective;
    int32_t root;
    uint64_t sent;
    uint64_t received;
};

/* Takes a LOOM_MARK_MESSAGE of the thread that has `track`. With `has_flow`, returns the id of a
 * send or a receive for loom_traffic_take(), and otherwise 0. */
uint64_t loom_perfetto_put_message(struct loom_sink *sink, struct loom_slice_notes *notes,
                                   uint64_t track, const struct loom_moment *moment, bool has_flow);

/* Adds them to the event that ends the call, and zeroes them. */
void loom_perfetto_put_notes(struct loom_bytes *out, struct loom_slice_notes *notes);

/* After a process: gives each receive that has been matched the flow of its send. */
void loom_perfetto_join_flows(struct loom_sink *sink, struct loom_traffic *traffic);

#endif
