/* Records MPI calls, for the probes that want them. libperfloom.so exports this for the interposer
 * in mpi/ alone, which is built on the user's machine. Any thread may call these functions. They
 * never fail, and leave errno as it is. */
#ifndef LOOM_PROBE_MESSAGES_H
#define LOOM_PROBE_MESSAGES_H

#include <stddef.h>

#include "workload/record/message.h"

#pragma GCC visibility push(default)

/* False if no probe wants MPI calls. Otherwise `meeting` gets the folder in which the ranks of this
 * launch can tell each other that they are recorded, or an empty text if there is none. */
bool loom_messages_are_wanted(char *meeting, size_t size);

/* A function's name, and a place that starts as 0 and belongs to loom_messages_enter(). */
struct loom_mpi_function {
    const char *name;
    _Atomic uint32_t id;
};

/* Stands for the calling thread as long as that lives. Keeping it is quicker than our own look-up,
 * since this library may have been loaded too late for a fixed place in each thread. */
struct loom_thread_state *loom_messages_thread(void);

/* Returns the probes that have recorded the call. If there are any, loom_messages_leave() follows
 * on the same thread. */
unsigned loom_messages_enter(struct loom_thread_state *thread, struct loom_mpi_function *function);

/* Stores what the call did, once it is known to have worked. */
void loom_messages_add(struct loom_thread_state *thread, unsigned probes,
                       const struct loom_message *message);

/* The same for `message`, unless it is NULL, and then the return. Of one call's messages, those
 * with the time of its beginning come first. */
void loom_messages_leave(struct loom_thread_state *thread, unsigned probes,
                         const struct loom_message *message);

/* Says that data has moved and is not recorded. `cause` is whole sentences, with the remedy. Only a
 * process's first is kept. */
void loom_messages_lose(const char *cause);

/* As struct loom_communicator has them, but with each member's rank in MPI_COMM_WORLD. */
struct loom_membership {
    uint32_t index;
    uint32_t parent;
    uint64_t identity;
    const char *name; /* or NULL */
    int rank;
    int size;
    int remote_size;
    const int *members;
    const int *remote;
};

/* Comes before the first message that refers to it. */
void loom_messages_define(const struct loom_membership *given);

/* Alike in processes whose CLOCK_MONOTONIC is the same clock. */
uint64_t loom_messages_clock(void);

/* See struct loom_clock_offset. */
void loom_messages_offset(uint64_t local_ns, int64_t offset_ns, uint64_t round_trip_ns,
                          uint64_t reference);

#pragma GCC visibility pop

#endif
