/* How MPI's messages, communicators and clocks are stored. See docs/format.md. */
#ifndef LOOM_RECORD_MPI_RECORDS_H
#define LOOM_RECORD_MPI_RECORDS_H

#include "workload/record/fields.h"
#include "workload/record/marks.h"
#include "workload/record/message.h"

#define LOOM_MESSAGE_FIELDS 7
#define LOOM_MAX_MESSAGE ((size_t)LOOM_MESSAGE_FIELDS * LOOM_VARINT_MAX)

/* Ranks of MPI_COMM_WORLD at even steps. Processes of another world are LOOM_MPI_NOBODY. */
struct loom_rank_range {
    int64_t first;
    uint64_t count;
    int64_t step;
};

struct loom_communicator {
    uint64_t index;    /* in its process, from 1 */
    uint64_t identity; /* the same in all its members, and in no other communicator of the world */
    uint64_t parent;   /* the index of the one that it was made from, or 0 */
    uint64_t rank;     /* of this process in it */
    char *name;
    struct loom_list members; /* struct loom_rank_range */
    struct loom_list remote;  /* the same; empty unless it is an intercommunicator */
};

/* One comparison of a process's clock with that of rank 0. */
struct loom_clock_offset {
    uint64_t local_ns;
    int64_t offset_ns; /* what rank 0's clock showed then, less `local_ns` */
    uint64_t round_trip_ns;
    uint64_t reference; /* rank 0's clock, as in a header */
};

extern const struct loom_schema loom_communicator_schema;
extern const struct loom_schema loom_clock_offset_schema;

/* Appends to a list of struct loom_rank_range. False if out of memory. */
bool loom_ranges_add(struct loom_list *ranges, const int *ranks, size_t count);

/* Writes at most LOOM_MAX_MESSAGE bytes, and returns the position after them. */
static inline uint8_t *loom_message_put(uint8_t *at, const struct loom_message *message)
{
    at = loom_varint_put(at, message->kind);
    at = loom_varint_put(at, message->communicator);
    at = loom_varint_put(at, loom_zigzag((uint64_t)(int64_t)message->peer));
    at = loom_varint_put(at, (uint32_t)message->tag);
    at = loom_varint_put(at, message->bytes);
    if (message->received || message->request)
        at = loom_varint_put(at, message->received);
    return message->request ? loom_varint_put(at, message->request) : at;
}

/* Takes a LOOM_MARK_MESSAGE. False if it is malformed, or of a kind that a later release added. */
bool loom_message_get(const struct loom_step *step, struct loom_message *message);

#endif
