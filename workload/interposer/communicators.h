/* Gives each communicator an index, and an identity on which its members agree without a word. */
#ifndef LOOM_INTERPOSER_COMMUNICATORS_H
#define LOOM_INTERPOSER_COMMUNICATORS_H

#include "workload/base/map.h"
#include "workload/interposer/call.h"
#include "workload/interposer/table.h"

struct loom_mpi_communicator {
    struct loom_table_entry entry;
    uint32_t index;
    uint64_t identity;
    int rank;
    int size;
    int remote_size;          /* 0 unless it is an intercommunicator */
    struct loom_map children; /* how many have been made from it, by their kind */

    /* While it is being freed. */
    MPI_Comm handle;
    struct loom_mpi_communicator *outer; /* whose attribute's callback frees it, or NULL */
};

extern struct loom_mpi_communicator loom_mpi_world;

void loom_mpi_define_world(void);

/* A session may go on, and must not touch MPI_COMM_WORLD. */
void loom_mpi_end_world(void);

/* A session's group of all processes gives ranks where MPI_COMM_WORLD can't. It is taken over. */
void loom_mpi_begin_session(uint64_t key, MPI_Group everyone);
void loom_mpi_end_session(uint64_t key);

struct loom_mpi_communicator *loom_mpi_look_up(MPI_Comm handle);

/* Defines it if it is new. NULL if out of memory, or if MPI has not started. */
static inline struct loom_mpi_communicator *loom_mpi_communicator(MPI_Comm handle)
{
    return handle == MPI_COMM_WORLD && loom_mpi_world.index ? &loom_mpi_world
                                                            : loom_mpi_look_up(handle);
}

struct loom_mpi_origin {
    struct loom_mpi_communicator *parent; /* or NULL */
    bool has_other_parents;               /* so the parent says nothing about its identity */
    uint64_t tag;                         /* tells apart those that threads make at one time */
};

/* For one that has just been made. `model` has its members: it is `handle`, unless that may not be
 * used yet. NULL as above. */
struct loom_mpi_communicator *loom_mpi_define(MPI_Comm handle, MPI_Comm model,
                                              const struct loom_mpi_origin *origin);

/* Comes before MPI frees the handle, which another thread may get at once. NULL if it is unknown.
 * This thread still finds it, for the callbacks of its attributes, until the second function. */
struct loom_mpi_communicator *loom_mpi_begin_freeing(MPI_Comm handle);
void loom_mpi_end_freeing(struct loom_mpi_communicator *communicator, bool is_freed);

#endif
