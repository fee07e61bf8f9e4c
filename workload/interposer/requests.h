/* What each of MPI's requests and matched messages stands for, until it is complete. */
#ifndef LOOM_INTERPOSER_REQUESTS_H
#define LOOM_INTERPOSER_REQUESTS_H

#include "workload/interposer/call.h"
#include "workload/interposer/table.h"

#define LOOM_MPI_MOST_PARTS 2 /* of MPI_Isendrecv */

struct loom_mpi_operation {
    struct loom_table_entry entry;
    bool is_active;
    bool is_partitioned;
    bool is_cancelling;   /* MPI_Cancel was called since it was started */
    MPI_Comm persists_on; /* MPI_COMM_NULL unless the request is persistent */
    size_t count;         /* 0 with MPI_PROC_NULL, which still has its turn on a shared handle */
    struct loom_message parts[LOOM_MPI_MOST_PARTS]; /* the messages with which it began */
};

/* MPI_THREAD_MULTIPLE was granted. Set while MPI starts. */
extern bool loom_mpi_has_threads;

uint64_t loom_mpi_fresh_request(void);

/* Gives the parts their numbers, and stores them. A LOOM_MPI_TRANSFER is a read of a file, which is
 * stored only at its end. */
void loom_mpi_issue(struct loom_mpi_call *call, MPI_Request handle,
                    const struct loom_message *parts, size_t count);

/* For a persistent request, whose parts are issued anew at each start. */
void loom_mpi_prepare(MPI_Request handle, MPI_Comm comm, const struct loom_message *parts,
                      size_t count);
/* Such a receive gets exactly what it has asked for, so its part has the bytes. */
void loom_mpi_prepare_partitioned(MPI_Request handle, MPI_Comm comm,
                                  const struct loom_message *parts, size_t count);

void loom_mpi_activate(struct loom_mpi_call *call, struct loom_mpi_operation *operation);

/* The oldest under the handle, of this thread's if it has any, or NULL. MPI has one handle for all
 * that was complete at once. */
struct loom_mpi_operation *loom_mpi_take(MPI_Request handle);

/* One of these follows. They accept NULL. */
void loom_mpi_give_back(MPI_Request handle, struct loom_mpi_operation *operation);
void loom_mpi_discard(struct loom_mpi_operation *operation);

/* The same for what a probe has matched. Its one part is a LOOM_MPI_POST that is never stored. */
void loom_mpi_keep_match(MPI_Message handle, const struct loom_message *probed);
struct loom_mpi_operation *loom_mpi_take_match(MPI_Message handle);
void loom_mpi_give_back_match(MPI_Message handle, struct loom_mpi_operation *operation);

/* Takes over a match, which `handle` is now receiving. */
void loom_mpi_follow(MPI_Request handle, struct loom_mpi_operation *operation);

void loom_mpi_note_cancel(MPI_Request handle);

/* Stores the ends of an operation's parts, unless it is inactive. */
void loom_mpi_complete(struct loom_mpi_call *call, struct loom_mpi_operation *operation,
                       const MPI_Status *status);

/* It goes on without its request. That is the end of a send, and the loss of a receive. Accepts
 * NULL. */
void loom_mpi_abandon(struct loom_mpi_call *call, const struct loom_mpi_operation *operation);

/* What a receive or a read has got. Its own type may have been freed since. */
uint64_t loom_mpi_bytes_of(const MPI_Status *status);

/* Fills in the peer, the tag and the bytes. False if the status is of no message. */
bool loom_mpi_read_status(const MPI_Status *status, struct loom_message *message);

#endif
