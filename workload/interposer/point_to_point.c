/* Sends, receives and probes. */
#include "workload/interposer/communicators.h"
#include "workload/interposer/requests.h"

/* These two return how many parts they have filled in. */
static size_t plan_send(struct loom_message *part, MPI_Count count, MPI_Datatype type, int to,
                        int tag, MPI_Comm comm)
{
    struct loom_mpi_communicator *among = to == MPI_PROC_NULL ? NULL : loom_mpi_communicator(comm);
    if (among)
        *part = (struct loom_message){.kind = LOOM_MPI_SEND,
                                      .communicator = among->index,
                                      .peer = to,
                                      .tag = tag,
                                      .bytes = loom_mpi_bytes(count, type)};
    return among != NULL;
}

static size_t plan_receive(struct loom_message *part, int from, int tag, MPI_Comm comm)
{
    struct loom_mpi_communicator *among =
        from == MPI_PROC_NULL ? NULL : loom_mpi_communicator(comm);
    if (among)
        *part = (struct loom_message){
            .kind = LOOM_MPI_POST, .communicator = among->index, .peer = from, .tag = tag};
    return among != NULL;
}

static void sent(struct loom_mpi_call *call, MPI_Count count, MPI_Datatype type, int to, int tag,
                 MPI_Comm comm)
{
    struct loom_message message;
    if (plan_send(&message, count, type, to, tag, comm))
        *loom_mpi_message(call) = message;
}

/* Returns the message, or NULL if there was none. */
static struct loom_message *arrived(struct loom_mpi_call *call, enum loom_message_kind kind,
                                    MPI_Comm comm, const MPI_Status *status)
{
    struct loom_message message = {.kind = kind};
    struct loom_mpi_communicator *among =
        loom_mpi_read_status(status, &message) ? loom_mpi_communicator(comm) : NULL;
    if (!among)
        return NULL;
    message.communicator = among->index;
    struct loom_message *place = loom_mpi_message(call);
    *place = message;
    return place;
}

static void matched(struct loom_mpi_call *call, MPI_Comm comm, MPI_Message handle,
                    const MPI_Status *status)
{
    struct loom_message *message = arrived(call, LOOM_MPI_PROBED, comm, status);
    if (message) {
        message->request = loom_mpi_fresh_request();
        loom_mpi_keep_match(handle, message);
    }
}

/* A match that has been taken out before its receive, which frees the handle. */
struct match {
    const MPI_Message *place;
    struct loom_mpi_operation *operation;
};

static struct match take_match(const MPI_Message *place)
{
    return (struct match){place, place ? loom_mpi_take_match(*place) : NULL};
}

static void settle_match(struct match *match)
{
    if (match->operation && *match->place != MPI_MESSAGE_NULL)
        loom_mpi_give_back_match(*match->place, match->operation);
    else
        loom_mpi_discard(match->operation);
}

static void follow_match(struct loom_mpi_call *call, struct match *match, MPI_Request request)
{
    if (match->operation)
        loom_mpi_follow(request, match->operation);
    else
        loom_mpi_issue(call, request, NULL, 0);
    match->operation = NULL;
}

/* clang-format off */
#define WITH_PARTS(name, suffix, parameters, arguments, ...)                                       \
    LOOM_WRAP(name, suffix, (LOOM_SPREAD parameters, MPI_Request *request),                        \
              (LOOM_SPREAD arguments, request), {                                                  \
        struct loom_message parts[LOOM_MPI_MOST_PARTS];                                            \
        __VA_ARGS__;                                                                               \
    })

#define SEND_MODE(suffix, Count, Offset, blocking, immediate)                                      \
    SEND_FORMS(suffix, blocking, immediate,                                                        \
               (const void *buffer, Count count, MPI_Datatype type, int to, int tag,               \
                MPI_Comm comm),                                                                    \
               (buffer, count, type, to, tag, comm))
#define SEND_FORMS(suffix, blocking, immediate, parameters, arguments)                             \
    LOOM_WRAP(blocking, suffix, parameters, arguments, sent(&call, count, type, to, tag, comm))    \
    WITH_PARTS(immediate, suffix, parameters, arguments,                                           \
               loom_mpi_issue(&call, *request, parts,                                              \
                              plan_send(parts, count, type, to, tag, comm)))                       \
    WITH_PARTS(blocking##_init, suffix, parameters, arguments,                                     \
               loom_mpi_prepare(*request, comm, parts,                                             \
                                plan_send(parts, count, type, to, tag, comm)))

LOOM_EACH_WIDTH(SEND_MODE, Send, Isend)
LOOM_EACH_WIDTH(SEND_MODE, Bsend, Ibsend)
LOOM_EACH_WIDTH(SEND_MODE, Ssend, Issend)
LOOM_EACH_WIDTH(SEND_MODE, Rsend, Irsend)

#define RECEIVE(suffix, Count, Offset, blocking, immediate)                                        \
    RECEIVE_FORMS(suffix, blocking, immediate,                                                     \
                  (void *buffer, Count count, MPI_Datatype type, int from, int tag,                \
                   MPI_Comm comm),                                                                 \
                  (buffer, count, type, from, tag, comm))
#define RECEIVE_FORMS(suffix, blocking, immediate, parameters, arguments)                          \
    LOOM_WITH_STATUS(blocking, suffix, (LOOM_SPREAD parameters, MPI_Status *status),               \
                     (LOOM_SPREAD arguments, status),                                              \
                     arrived(&call, LOOM_MPI_RECEIVED, comm, status))                              \
    WITH_PARTS(immediate, suffix, parameters, arguments,                                           \
               loom_mpi_issue(&call, *request, parts, plan_receive(parts, from, tag, comm)))       \
    WITH_PARTS(blocking##_init, suffix, parameters, arguments,                                     \
               loom_mpi_prepare(*request, comm, parts, plan_receive(parts, from, tag, comm)))

LOOM_EACH_WIDTH(RECEIVE, Recv, Irecv)

#define EXCHANGES(suffix, Count, Offset, form, name)                                               \
    form(name, suffix,                                                                             \
         (const void *buffer, Count count, MPI_Datatype type, int to, int tag, void *in,           \
          Count in_count, MPI_Datatype in_type, int from, int in_tag, MPI_Comm comm),              \
         (buffer, count, type, to, tag, in, in_count, in_type, from, in_tag, comm),                \
         loom_mpi_bytes(in_count, in_type))                                                        \
    form(name##_replace, suffix,                                                                   \
         (void *buffer, Count count, MPI_Datatype type, int to, int tag, int from, int in_tag,     \
          MPI_Comm comm),                                                                          \
         (buffer, count, type, to, tag, from, in_tag, comm), loom_mpi_bytes(count, type))
#define BLOCKING_EXCHANGE(name, suffix, parameters, arguments, room)                               \
    LOOM_WITH_STATUS(name, suffix, (LOOM_SPREAD parameters, MPI_Status *status),                   \
                     (LOOM_SPREAD arguments, status),                                              \
        sent(&call, count, type, to, tag, comm);                                                   \
        arrived(&call, LOOM_MPI_RECEIVED, comm, status))
#define IMMEDIATE_EXCHANGE(name, suffix, parameters, arguments, room)                              \
    WITH_PARTS(name, suffix, parameters, arguments,                                                \
        size_t planned = plan_send(parts, count, type, to, tag, comm);                             \
        if (plan_receive(&parts[planned], from, in_tag, comm))                                     \
            parts[planned++].bytes = room;                                                         \
        loom_mpi_issue(&call, *request, parts, planned))

LOOM_EACH_WIDTH(EXCHANGES, BLOCKING_EXCHANGE, Sendrecv)
LOOM_EACH_WIDTH(EXCHANGES, IMMEDIATE_EXCHANGE, Isendrecv)

/* All partitions together are one message, from the start to the completion. */
WITH_PARTS(Psend_init, ,
           (const void *buffer, int partitions, MPI_Count count, MPI_Datatype type, int to, int tag,
            MPI_Comm comm, MPI_Info info),
           (buffer, partitions, count, type, to, tag, comm, info),
           loom_mpi_prepare_partitioned(*request, comm, parts,
                                        plan_send(parts, partitions * count, type, to, tag, comm)))
WITH_PARTS(Precv_init, ,
           (void *buffer, int partitions, MPI_Count count, MPI_Datatype type, int from, int tag,
            MPI_Comm comm, MPI_Info info),
           (buffer, partitions, count, type, from, tag, comm, info),
           size_t planned = plan_receive(parts, from, tag, comm);
           parts->bytes = loom_mpi_bytes(partitions * count, type);
           loom_mpi_prepare_partitioned(*request, comm, parts, planned))

LOOM_WITH_STATUS(Probe, , (int from, int tag, MPI_Comm comm, MPI_Status *status),
                 (from, tag, comm, status), arrived(&call, LOOM_MPI_PROBED, comm, status))
LOOM_WITH_STATUS(Iprobe, , (int from, int tag, MPI_Comm comm, int *flag, MPI_Status *status),
                 (from, tag, comm, flag, status),
                 if (*flag) arrived(&call, LOOM_MPI_PROBED, comm, status))
LOOM_WITH_STATUS(Mprobe, ,
                 (int from, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status),
                 (from, tag, comm, message, status), matched(&call, comm, *message, status))
LOOM_WITH_STATUS(Improbe, ,
                 (int from, int tag, MPI_Comm comm, int *flag, MPI_Message *message,
                  MPI_Status *status),
                 (from, tag, comm, flag, message, status),
                 if (*flag) matched(&call, comm, *message, status))

#define RECEIVE_MATCH(suffix, Count, Offset, blocking, immediate)                                  \
    LOOM_RECORD(blocking, suffix,                                                                  \
                (void *buffer, Count count, MPI_Datatype type, MPI_Message *message,               \
                 MPI_Status *status),                                                              \
                (buffer, count, type, message, status),                                            \
        LOOM_OWN_STATUS;                                                                           \
        __attribute__((cleanup(settle_match))) struct match match = take_match(message);           \
        int code = next(buffer, count, type, message, status);                                     \
        if (code == MPI_SUCCESS && match.operation)                                                \
            loom_mpi_complete(&call, match.operation, status);                                     \
        return code;)                                                                              \
    LOOM_RECORD(immediate, suffix,                                                                 \
                (void *buffer, Count count, MPI_Datatype type, MPI_Message *message,               \
                 MPI_Request *request),                                                            \
                (buffer, count, type, message, request),                                           \
        __attribute__((cleanup(settle_match))) struct match match = take_match(message);           \
        int code = next(buffer, count, type, message, request);                                    \
        if (code == MPI_SUCCESS)                                                                   \
            follow_match(&call, &match, *request);                                                 \
        return code;)

LOOM_EACH_WIDTH(RECEIVE_MATCH, Mrecv, Imrecv)
/* clang-format on */
