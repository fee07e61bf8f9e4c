/* What is known about the messages between ranks. Ranks are those of MPI_COMM_WORLD. */
#ifndef LOOM_ANALYSIS_MPI_FLOWS_H
#define LOOM_ANALYSIS_MPI_FLOWS_H

#include "workload/base/containers.h"
#include "workload/base/schema.h"
#include "workload/record/message.h"

/* What a message adds to the bytes of its call. A collective's count where it begins. */
static inline uint64_t loom_flow_sent(const struct loom_message *message)
{
    enum loom_message_kind kind = message->kind;
    bool sends = kind == LOOM_MPI_SEND || kind == LOOM_MPI_COLLECTIVE || kind == LOOM_MPI_TRANSFER;
    return sends ? message->bytes : 0;
}

static inline uint64_t loom_flow_received(const struct loom_message *message)
{
    if (message->kind == LOOM_MPI_COLLECTIVE || message->kind == LOOM_MPI_TRANSFER)
        return message->received;
    return message->kind == LOOM_MPI_RECEIVED ? message->bytes : 0;
}

/* One function in one process. */
struct loom_mpi_account {
    uint64_t rank;
    char *name;
    uint64_t sent; /* bytes */
    uint64_t received;
    uint64_t late_ns;   /* in which it waited for a message that had not been sent yet */
    uint64_t is_unsure; /* it got a message whose send can't be found, so `late_ns` is unknown */
};

/* All point-to-point messages from one rank to another. */
struct loom_pair {
    uint64_t sender;
    uint64_t receiver;
    uint64_t messages; /* of which at least one end was recorded */
    uint64_t bytes;
    uint64_t late_ns;
    uint64_t unreceived;
    uint64_t unsent;
    uint64_t unsure;  /* receives whose send can't be found */
    uint64_t early;   /* that seem to have arrived before they were sent */
    int64_t lead_ns;  /* the most by which one did; INT64_MIN if none has both ends */
    bool lacks_sends; /* as `unsent` says, but also outside a selection */
};

/* A message of which both ends were recorded. */
struct loom_delivery {
    uint64_t sender;
    uint64_t receiver;
    int64_t tag;
    uint64_t bytes;
    uint64_t sent_ns;
    uint64_t received_ns;
    uint64_t send_id; /* see loom_traffic_take() */
    uint64_t receive_id;
};

struct loom_flows {
    struct loom_list accounts;
    struct loom_list pairs;
    struct loom_list deliveries;
    uint64_t foreign; /* sends and receives whose peer is unknown, or of another world */
};

extern const struct loom_schema loom_flows_schema;

#endif
