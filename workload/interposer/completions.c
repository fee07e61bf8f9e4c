/* The functions that start, complete and free requests. */
#include <stdlib.h>

#include "workload/interposer/requests.h"

#define FEW 16

struct watched {
    MPI_Request handle;                   /* as it was before the call */
    struct loom_mpi_operation *operation; /* while it is out of its queue */
};

/* The requests of one call. */
struct watch {
    int count; /* 0 if they are not watched */
    const MPI_Request *requests;
    struct watched *items;
    MPI_Status *statuses; /* what MPI is given */
    MPI_Status *own_statuses;
    struct watched few_items[FEW];
    MPI_Status few_statuses[FEW];
};

/* `wanted` is the number of statuses to supply in place of `statuses`. */
static void open_watch(struct watch *watch, int count, const MPI_Request *requests,
                       MPI_Status *statuses, int wanted)
{
    watch->count = 0;
    watch->requests = requests;
    watch->statuses = statuses;
    watch->items = count <= FEW ? watch->few_items : calloc((size_t)count, sizeof *watch->items);
    watch->own_statuses =
        wanted <= FEW ? watch->few_statuses : calloc((size_t)wanted, sizeof *statuses);
    if (count <= 0 || !requests || !watch->items || !watch->own_statuses)
        return;
    watch->count = count;
    if (wanted)
        watch->statuses = watch->own_statuses;
    /* A call that succeeds need not set it. */
    for (int i = 0; i < wanted; i++)
        watch->own_statuses[i].MPI_ERROR = MPI_SUCCESS;
    /* Once MPI has freed a handle, another thread may get it and complete it before we return. */
    for (int i = 0; i < count; i++)
        watch->items[i] =
            (struct watched){requests[i], loom_mpi_has_threads ? loom_mpi_take(requests[i]) : NULL};
}

static struct loom_mpi_operation *operation_of(struct watched *item)
{
    if (!item->operation && !loom_mpi_has_threads)
        item->operation = loom_mpi_take(item->handle);
    return item->operation;
}

static void close_watch(struct watch *watch)
{
    /* Backwards, since each goes to the front. */
    for (int i = watch->count; i-- > 0;) {
        struct watched *item = &watch->items[i];
        if (watch->requests[i] == MPI_REQUEST_NULL)
            loom_mpi_discard(operation_of(item));
        else
            loom_mpi_give_back(watch->requests[i], item->operation);
    }
    if (watch->items != watch->few_items)
        free(watch->items);
    if (watch->own_statuses != watch->few_statuses)
        free(watch->own_statuses);
}

static void complete(struct loom_mpi_call *call, struct watch *watch, int index,
                     const MPI_Status *status)
{
    struct loom_mpi_operation *operation =
        index >= 0 && index < watch->count ? operation_of(&watch->items[index]) : NULL;
    if (operation)
        loom_mpi_complete(call, operation, status);
}

static bool persists(struct watched *item)
{
    return operation_of(item) && item->operation->persists_on != MPI_COMM_NULL;
}

/* After a failure, MPICH may call a request a success that it has not got to. That keeps its
 * handle.
 */
static bool has_succeeded(struct watch *watch, int index, const MPI_Status *status)
{
    return status->MPI_ERROR == MPI_SUCCESS && index >= 0 && index < watch->count &&
           (watch->requests[index] == MPI_REQUEST_NULL || persists(&watch->items[index]));
}

/* Without `indices`, each status is that of the request in its place. */
static void complete_many(struct loom_mpi_call *call, struct watch *watch, int code, int count,
                          const int *indices)
{
    for (int i = 0; i < count && i < watch->count; i++) {
        int index = indices ? indices[i] : i;
        if (code == MPI_SUCCESS || has_succeeded(watch, index, &watch->statuses[i]))
            complete(call, watch, index, &watch->statuses[i]);
    }
}

/* Given statuses, Open MPI 4's MPI_Waitall succeeds though a persistent request had failed before
 * it. If they are ours, this does what it would have done without them. */
static int uncover_failure(struct watch *watch, MPI_Request *requests, int code)
{
#ifdef OPEN_MPI
    if (code != MPI_SUCCESS || watch->statuses != watch->own_statuses)
        return code;
    for (int i = 0; i < watch->count; i++) {
        int error = watch->statuses[i].MPI_ERROR;
        if (error == MPI_SUCCESS || !persists(&watch->items[i]))
            continue;
        if (code == MPI_SUCCESS)
            PMPI_Comm_call_errhandler(watch->items[i].operation->persists_on, error);
        PMPI_Request_free(&requests[i]);
        code = MPI_ERR_IN_STATUS;
    }
#else
    (void)watch, (void)requests;
#endif
    return code;
}

static bool has_statuses(int code)
{
    int class = code;
    if (code != MPI_SUCCESS)
        PMPI_Error_class(code, &class);
    return class == MPI_SUCCESS || class == MPI_ERR_IN_STATUS;
}

/* Open MPI may put a new request in the place of one that it is still sending from. */
static void restart(struct loom_mpi_call *call, struct watch *watch, int code)
{
    for (int i = 0; i < watch->count; i++) {
        struct loom_mpi_operation *operation = operation_of(&watch->items[i]);
        if (operation && code == MPI_SUCCESS)
            loom_mpi_activate(call, operation);
    }
}

/* Only a cancelled one is asked about: for another, MPI might raise an error, such as a truncation,
 * that the program would never have seen. */
static void complete_if_cancelled(struct loom_mpi_call *call, struct watch *watch)
{
    struct loom_mpi_operation *operation = watch->count ? operation_of(watch->items) : NULL;
    MPI_Status status;
    int is_done = 0;
    if (operation && operation->is_active && operation->is_cancelling &&
        PMPI_Request_get_status(*watch->requests, &is_done, &status) == MPI_SUCCESS && is_done)
        loom_mpi_complete(call, operation, &status);
}

/* clang-format off */
#define WATCH(name, parameters, arguments, count, statuses, wanted, ...)                           \
    LOOM_RECORD(name, , parameters, arguments,                                                     \
        __attribute__((cleanup(close_watch))) struct watch watch;                                  \
        open_watch(&watch, count, requests, statuses, wanted);                                     \
        __VA_ARGS__                                                                                \
        return code;)

#define COMPLETE_ONE(name, parameters, arguments, number, is_done, index)                          \
    WATCH(name, parameters, arguments, number, status, status == MPI_STATUS_IGNORE,                \
        status = watch.statuses;                                                                   \
        int code = next arguments;                                                                 \
        if (code == MPI_SUCCESS && watch.count && (is_done))                                       \
            complete(&call, &watch, index, status);)

#define COMPLETE_MANY(name, parameters, arguments, done, indices, ...)                             \
    WATCH(name, parameters, arguments, count, statuses,                                            \
          statuses == MPI_STATUSES_IGNORE ? count : 0,                                             \
        statuses = watch.statuses;                                                                 \
        int code = next arguments;                                                                 \
        __VA_ARGS__                                                                                \
        if (watch.count && has_statuses(code))                                                     \
            complete_many(&call, &watch, code, done, indices);)

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it does not know the cleanup attribute. */
COMPLETE_ONE(Wait, (MPI_Request *requests, MPI_Status *status), (requests, status), 1, true, 0)
COMPLETE_ONE(Test, (MPI_Request *requests, int *flag, MPI_Status *status),
             (requests, flag, status), 1, *flag, 0)
COMPLETE_ONE(Waitany, (int count, MPI_Request requests[], int *index, MPI_Status *status),
             (count, requests, index, status), count, true, *index)
COMPLETE_ONE(Testany,
             (int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status),
             (count, requests, index, flag, status), count, *flag, *index)

COMPLETE_MANY(Waitall, (int count, MPI_Request requests[], MPI_Status statuses[]),
              (count, requests, statuses), count, NULL,
              code = uncover_failure(&watch, requests, code);)
COMPLETE_MANY(Testall, (int count, MPI_Request requests[], int *flag, MPI_Status statuses[]),
              (count, requests, flag, statuses), *flag || code != MPI_SUCCESS ? count : 0, NULL, )
COMPLETE_MANY(Waitsome,
              (int count, MPI_Request requests[], int *done, int indices[], MPI_Status statuses[]),
              (count, requests, done, indices, statuses), *done, indices, )
COMPLETE_MANY(Testsome,
              (int count, MPI_Request requests[], int *done, int indices[], MPI_Status statuses[]),
              (count, requests, done, indices, statuses), *done, indices, )

WATCH(Start, (MPI_Request *requests), (requests), 1, NULL, 0,
      int code = next(requests);
      restart(&call, &watch, code);)
WATCH(Startall, (int count, MPI_Request requests[]), (count, requests), count, NULL, 0,
      int code = next(count, requests);
      restart(&call, &watch, code);)
WATCH(Request_free, (MPI_Request *requests), (requests), 1, NULL, 0,
      complete_if_cancelled(&call, &watch);
      int code = next(requests);
      if (code == MPI_SUCCESS && watch.count)
          loom_mpi_abandon(&call, operation_of(watch.items));)
/* NOLINTEND(clang-analyzer-unix.Malloc) */

LOOM_RECORD(Cancel, , (MPI_Request *request), (request),
            if (request)
                loom_mpi_note_cancel(*request);
            return next(request);)
LOOM_TIME(Request_get_status, , (MPI_Request request, int *flag, MPI_Status *status),
          (request, flag, status))
/* clang-format on */
