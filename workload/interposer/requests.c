#include "workload/interposer/requests.h"

#include <pthread.h>
#include <stdlib.h>

bool loom_mpi_has_threads;

static _Atomic uint64_t last_request;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct loom_table requests;
static struct loom_table matches;
static LOOM_THREAD_LOCAL char this_thread; /* only its address is of use */

static void lock(void)
{
    if (loom_mpi_has_threads)
        pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    if (loom_mpi_has_threads)
        pthread_mutex_unlock(&mutex);
}

static void put(struct loom_table *table, uint64_t key, struct loom_mpi_operation *operation,
                enum loom_table_end end)
{
    if (!operation)
        return;
    lock();
    bool has_room = loom_table_put(table, key, &operation->entry, end);
    unlock();
    if (!has_room)
        free(operation);
}

static struct loom_mpi_operation *take(struct loom_table *table, uint64_t key)
{
    lock();
    struct loom_mpi_operation *operation = loom_table_take(table, key, &this_thread);
    unlock();
    return operation;
}

static struct loom_mpi_operation *make(const struct loom_message *parts, size_t count)
{
    struct loom_mpi_operation *operation = malloc(sizeof *operation);
    if (!operation)
        return NULL;
    operation->entry.owner = &this_thread;
    operation->is_active = operation->is_partitioned = operation->is_cancelling = false;
    operation->persists_on = MPI_COMM_NULL;
    operation->count = count;
    for (size_t i = 0; i < count; i++)
        operation->parts[i] = parts[i];
    return operation;
}

uint64_t loom_mpi_fresh_request(void)
{
    return atomic_fetch_add_explicit(&last_request, 1, memory_order_relaxed) + 1;
}

/* For the kinds of which only the request is of use. */
static struct loom_message bare(const struct loom_message *part, enum loom_message_kind kind)
{
    return (struct loom_message){
        .kind = kind, .communicator = part->communicator, .request = part->request};
}

void loom_mpi_activate(struct loom_mpi_call *call, struct loom_mpi_operation *operation)
{
    operation->is_active = true;
    operation->is_cancelling = false;
    for (size_t i = 0; i < operation->count; i++) {
        struct loom_message *part = &operation->parts[i];
        if (part->kind == LOOM_MPI_TRANSFER)
            continue;
        part->request = loom_mpi_fresh_request();
        *loom_mpi_message(call) = part->kind == LOOM_MPI_POST ? bare(part, LOOM_MPI_POST) : *part;
    }
}

void loom_mpi_issue(struct loom_mpi_call *call, MPI_Request handle,
                    const struct loom_message *parts, size_t count)
{
    struct loom_mpi_operation *operation = make(parts, count);
    if (operation)
        loom_mpi_activate(call, operation);
    loom_mpi_follow(handle, operation);
}

void loom_mpi_follow(MPI_Request handle, struct loom_mpi_operation *operation)
{
    if (handle == MPI_REQUEST_NULL)
        free(operation);
    else
        put(&requests, LOOM_KEY(handle), operation, LOOM_TABLE_BACK);
}

static void prepare(MPI_Request handle, MPI_Comm comm, struct loom_mpi_operation *operation,
                    bool is_partitioned)
{
    if (operation) {
        operation->persists_on = comm;
        operation->is_partitioned = is_partitioned;
    }
    loom_mpi_follow(handle, operation);
}

void loom_mpi_prepare(MPI_Request handle, MPI_Comm comm, const struct loom_message *parts,
                      size_t count)
{
    prepare(handle, comm, make(parts, count), false);
}

void loom_mpi_prepare_partitioned(MPI_Request handle, MPI_Comm comm,
                                  const struct loom_message *parts, size_t count)
{
    prepare(handle, comm, make(parts, count), true);
}

struct loom_mpi_operation *loom_mpi_take(MPI_Request handle)
{
    return handle == MPI_REQUEST_NULL ? NULL : take(&requests, LOOM_KEY(handle));
}

void loom_mpi_give_back(MPI_Request handle, struct loom_mpi_operation *operation)
{
    put(&requests, LOOM_KEY(handle), operation, LOOM_TABLE_FRONT);
}

void loom_mpi_discard(struct loom_mpi_operation *operation)
{
    free(operation);
}

/* In one step, as another thread may be about to wait for it. */
void loom_mpi_note_cancel(MPI_Request handle)
{
    lock();
    struct loom_mpi_operation *operation =
        loom_table_take(&requests, LOOM_KEY(handle), &this_thread);
    if (operation) {
        operation->is_cancelling = true;
        if (!loom_table_put(&requests, LOOM_KEY(handle), &operation->entry, LOOM_TABLE_FRONT))
            free(operation);
    }
    unlock();
}

void loom_mpi_keep_match(MPI_Message handle, const struct loom_message *probed)
{
    struct loom_mpi_operation *operation = make(probed, 1);
    if (operation) {
        operation->parts[0].kind = LOOM_MPI_POST;
        operation->is_active = true;
    }
    put(&matches, LOOM_KEY(handle), operation, LOOM_TABLE_BACK);
}

struct loom_mpi_operation *loom_mpi_take_match(MPI_Message handle)
{
    return take(&matches, LOOM_KEY(handle));
}

void loom_mpi_give_back_match(MPI_Message handle, struct loom_mpi_operation *operation)
{
    put(&matches, LOOM_KEY(handle), operation, LOOM_TABLE_FRONT);
}

uint64_t loom_mpi_bytes_of(const MPI_Status *status)
{
    MPI_Count bytes = 0;
    PMPI_Get_elements_x(status, MPI_BYTE, &bytes);
    return bytes > 0 ? (uint64_t)bytes : 0;
}

bool loom_mpi_read_status(const MPI_Status *status, struct loom_message *message)
{
    if (status->MPI_SOURCE == MPI_PROC_NULL || status->MPI_SOURCE == MPI_ANY_SOURCE)
        return false;
    message->peer = status->MPI_SOURCE;
    message->tag = status->MPI_TAG;
    message->bytes = loom_mpi_bytes_of(status);
    return true;
}

/* Without a status, all has gone as the part says. */
static void complete_part(struct loom_mpi_call *call, const struct loom_message *part,
                          const MPI_Status *status)
{
    struct loom_message end = *part;
    int is_cancelled = 0;
    if (status && (part->kind == LOOM_MPI_SEND || part->kind == LOOM_MPI_POST))
        PMPI_Test_cancelled(status, &is_cancelled);

    if (is_cancelled)
        end = bare(part, LOOM_MPI_CANCELLED);
    else if (part->kind == LOOM_MPI_COLLECTIVE)
        end.kind = LOOM_MPI_COLLECTIVE_DONE;
    else if (part->kind == LOOM_MPI_SEND)
        end = bare(part, LOOM_MPI_SENT);
    else if (part->kind == LOOM_MPI_TRANSFER && status)
        end.received = loom_mpi_bytes_of(status);
    else if (!status || loom_mpi_read_status(status, &end))
        end.kind = LOOM_MPI_RECEIVED;
    else
        return;
    *loom_mpi_message(call) = end;
}

#ifdef MPICH_NUMVERSION
/* MPICH leaves the status of MPI_Isendrecv as some earlier request had it. All that is known is
 * what the receive asked for. */
static void complete_exchange(struct loom_mpi_call *call, struct loom_mpi_operation *operation)
{
    struct loom_message *parts = operation->parts;
    parts[1].kind = LOOM_MPI_RECEIVED;
    *loom_mpi_message(call) = bare(&parts[0], LOOM_MPI_SENT);
    if (parts[1].peer != MPI_ANY_SOURCE && parts[1].tag != MPI_ANY_TAG)
        *loom_mpi_message(call) = parts[1];
    else
        loom_messages_lose("MPICH does not tell what MPI_Isendrecv has got from any source or with "
                           "any tag, so such receives are missing. Name both, or use MPI_Irecv.");
    operation->is_active = false;
}
#endif

void loom_mpi_complete(struct loom_mpi_call *call, struct loom_mpi_operation *operation,
                       const MPI_Status *status)
{
#ifdef MPICH_NUMVERSION
    if (operation->is_active && operation->count == LOOM_MPI_MOST_PARTS)
        complete_exchange(call, operation);
#endif
    for (size_t i = 0; operation->is_active && i < operation->count; i++)
        complete_part(call, &operation->parts[i], operation->is_partitioned ? NULL : status);
    operation->is_active = false;
}

void loom_mpi_abandon(struct loom_mpi_call *call, const struct loom_mpi_operation *operation)
{
    for (size_t i = 0; operation && operation->is_active && i < operation->count; i++)
        if (operation->parts[i].kind == LOOM_MPI_SEND)
            *loom_mpi_message(call) = bare(&operation->parts[i], LOOM_MPI_SENT);
        else if (operation->parts[i].kind == LOOM_MPI_POST)
            loom_messages_lose("MPI does not tell what a receive has got after MPI_Request_free, "
                               "so such receives are missing. Complete them with MPI_Wait.");
}
