/* What an MPI call did, and what that refers to. See docs/format.md. The interposer is built from
 * this header too, so it includes no other of ours. */
#ifndef LOOM_RECORD_MESSAGE_H
#define LOOM_RECORD_MESSAGE_H

#include <stdbool.h>
#include <stdint.h>

enum loom_message_kind {
    /* These have the time at which their call began. */
    LOOM_MPI_SEND,       /* with a request, a LOOM_MPI_SENT follows */
    LOOM_MPI_POST,       /* of a receive that does not block. Only `request` is of use. */
    LOOM_MPI_COLLECTIVE, /* without a request, it ends with its call */

    /* These have the time at which it returned. */
    LOOM_MPI_RECEIVED,        /* with a request, a post or a matched probe came before */
    LOOM_MPI_PROBED,          /* with a request, the message is matched and will be received */
    LOOM_MPI_SENT,            /* only `request` is of use */
    LOOM_MPI_COLLECTIVE_DONE, /* repeats its LOOM_MPI_COLLECTIVE */
    LOOM_MPI_CANCELLED,       /* in place of a completion. Only `request` is of use. */
    LOOM_MPI_TRANSFER, /* with a window or a file. Only the two counts of bytes are of use. */
    LOOM_MPI_KINDS,
};

enum loom_collective {
    LOOM_MPI_BARRIER,
    LOOM_MPI_BCAST,
    LOOM_MPI_GATHER,
    LOOM_MPI_GATHERV,
    LOOM_MPI_SCATTER,
    LOOM_MPI_SCATTERV,
    LOOM_MPI_ALLGATHER,
    LOOM_MPI_ALLGATHERV,
    LOOM_MPI_ALLTOALL,
    LOOM_MPI_ALLTOALLV,
    LOOM_MPI_ALLTOALLW,
    LOOM_MPI_ALLREDUCE,
    LOOM_MPI_REDUCE,
    LOOM_MPI_REDUCE_SCATTER,
    LOOM_MPI_SCAN,
    LOOM_MPI_EXSCAN,
    LOOM_MPI_REDUCE_SCATTER_BLOCK,
    LOOM_MPI_CREATE_COMMUNICATOR, /* on its parent */
    LOOM_MPI_FREE_COMMUNICATOR,
    LOOM_MPI_NEIGHBOR, /* any exchange with the neighbours in a topology */
    LOOM_MPI_COLLECTIVES,
};

#define LOOM_MPI_NOBODY (-1)
#define LOOM_MPI_SELF_AS_ROOT (-2) /* MPI_ROOT */

/* The index of MPI_COMM_WORLD. */
#define LOOM_MPI_WORLD 1

struct loom_message {
    enum loom_message_kind kind;
    uint32_t communicator; /* its index in this process */
    int32_t peer;          /* a rank in that, or in its remote group; or a collective's root */
    int32_t tag;           /* or an enum loom_collective */
    uint64_t bytes;        /* of a collective: those that MPI read from this rank's buffers */
    uint64_t request;      /* from 1, and never used twice in a process; or 0 */
    uint64_t received;     /* of a collective: the bytes that MPI put into this rank's buffers */
};

static inline bool loom_is_at_return(enum loom_message_kind kind)
{
    return kind >= LOOM_MPI_RECEIVED;
}

#endif
