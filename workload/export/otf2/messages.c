#include "workload/export/otf2/messages.h"

/* There is none for an exchange with neighbours. */
static const OTF2_CollectiveOp operations[] = {
    [LOOM_MPI_BARRIER] = OTF2_COLLECTIVE_OP_BARRIER,
    [LOOM_MPI_BCAST] = OTF2_COLLECTIVE_OP_BCAST,
    [LOOM_MPI_GATHER] = OTF2_COLLECTIVE_OP_GATHER,
    [LOOM_MPI_GATHERV] = OTF2_COLLECTIVE_OP_GATHERV,
    [LOOM_MPI_SCATTER] = OTF2_COLLECTIVE_OP_SCATTER,
    [LOOM_MPI_SCATTERV] = OTF2_COLLECTIVE_OP_SCATTERV,
    [LOOM_MPI_ALLGATHER] = OTF2_COLLECTIVE_OP_ALLGATHER,
    [LOOM_MPI_ALLGATHERV] = OTF2_COLLECTIVE_OP_ALLGATHERV,
    [LOOM_MPI_ALLTOALL] = OTF2_COLLECTIVE_OP_ALLTOALL,
    [LOOM_MPI_ALLTOALLV] = OTF2_COLLECTIVE_OP_ALLTOALLV,
    [LOOM_MPI_ALLTOALLW] = OTF2_COLLECTIVE_OP_ALLTOALLW,
    [LOOM_MPI_ALLREDUCE] = OTF2_COLLECTIVE_OP_ALLREDUCE,
    [LOOM_MPI_REDUCE] = OTF2_COLLECTIVE_OP_REDUCE,
    [LOOM_MPI_REDUCE_SCATTER] = OTF2_COLLECTIVE_OP_REDUCE_SCATTER,
    [LOOM_MPI_SCAN] = OTF2_COLLECTIVE_OP_SCAN,
    [LOOM_MPI_EXSCAN] = OTF2_COLLECTIVE_OP_EXSCAN,
    [LOOM_MPI_REDUCE_SCATTER_BLOCK] = OTF2_COLLECTIVE_OP_REDUCE_SCATTER_BLOCK,
    [LOOM_MPI_CREATE_COMMUNICATOR] = OTF2_COLLECTIVE_OP_CREATE_HANDLE,
    [LOOM_MPI_FREE_COMMUNICATOR] = OTF2_COLLECTIVE_OP_DESTROY_HANDLE,
};

static uint32_t root_of(const struct loom_known_communicator *among,
                        const struct loom_message *message)
{
    if (loom_communicator_peer(among, message->peer) >= 0)
        return (uint32_t)message->peer;
#if OTF2_VERSION_MAJOR >= 3
    int32_t operation = message->tag;
    if (message->peer == LOOM_MPI_SELF_AS_ROOT)
        return OTF2_COLLECTIVE_ROOT_SELF;
    if (among->remote_size && (operation == LOOM_MPI_REDUCE ||
                               (operation >= LOOM_MPI_BCAST && operation <= LOOM_MPI_SCATTERV)))
        return OTF2_COLLECTIVE_ROOT_THIS_GROUP;
#endif
    return OTF2_UNDEFINED_UINT32;
}

bool loom_otf2_translate(const struct loom_otf2_communicators *all,
                         const struct loom_moment *moment, struct loom_message *message)
{
    if (!loom_message_get(moment->step, message))
        return false;
    const struct loom_known_communicator *among =
        loom_communicators_find(moment->communicators, message->communicator);
    message->communicator =
        among ? loom_otf2_communicator(all, moment->communicators, among) : OTF2_UNDEFINED_COMM;
    if (among && message->communicator == OTF2_UNDEFINED_COMM)
        return false;
    switch (message->kind) {
    case LOOM_MPI_SEND:
    case LOOM_MPI_RECEIVED:
        return among && loom_communicator_peer(among, message->peer) >= 0;
    case LOOM_MPI_COLLECTIVE:
    case LOOM_MPI_COLLECTIVE_DONE:
        if (!among || (uint32_t)message->tag >= LOOM_COUNT(operations) ||
            (message->request && OTF2_VERSION_MAJOR < 3))
            return false;
        message->peer = (int32_t)root_of(among, message);
        message->tag = operations[message->tag];
        return true;
    default:
        return message->request != 0;
    }
}

static OTF2_ErrorCode write_collective(OTF2_EvtWriter *writer, uint64_t time,
                                       const struct loom_message *message)
{
    bool begins = message->kind == LOOM_MPI_COLLECTIVE;
    OTF2_CollectiveOp operation = (OTF2_CollectiveOp)message->tag;
#if OTF2_VERSION_MAJOR >= 3
    if (message->request && begins)
        return OTF2_EvtWriter_NonBlockingCollectiveRequest(writer, NULL, time, message->request);
    if (message->request)
        return OTF2_EvtWriter_NonBlockingCollectiveComplete(
            writer, NULL, time, operation, message->communicator, (uint32_t)message->peer,
            message->bytes, message->received, message->request);
#endif
    if (begins)
        return OTF2_EvtWriter_MpiCollectiveBegin(writer, NULL, time);
    return OTF2_EvtWriter_MpiCollectiveEnd(writer, NULL, time, operation, message->communicator,
                                           (uint32_t)message->peer, message->bytes,
                                           message->received);
}

OTF2_ErrorCode loom_otf2_write_message(OTF2_EvtWriter *writer, uint64_t time,
                                       const struct loom_message *message)
{
    OTF2_CommRef among = message->communicator;
    uint32_t peer = (uint32_t)message->peer;
    uint32_t tag = (uint32_t)message->tag;
    uint64_t bytes = message->bytes;
    uint64_t request = message->request;
    switch (message->kind) {
    case LOOM_MPI_SEND:
        return request
                   ? OTF2_EvtWriter_MpiIsend(writer, NULL, time, peer, among, tag, bytes, request)
                   : OTF2_EvtWriter_MpiSend(writer, NULL, time, peer, among, tag, bytes);
    case LOOM_MPI_RECEIVED:
        return request
                   ? OTF2_EvtWriter_MpiIrecv(writer, NULL, time, peer, among, tag, bytes, request)
                   : OTF2_EvtWriter_MpiRecv(writer, NULL, time, peer, among, tag, bytes);
    /* OTF2 3.0 has no probes. A matched one claims its message just as a posted receive does. */
    case LOOM_MPI_PROBED:
    case LOOM_MPI_POST:
        return OTF2_EvtWriter_MpiIrecvRequest(writer, NULL, time, request);
    case LOOM_MPI_SENT:
        return OTF2_EvtWriter_MpiIsendComplete(writer, NULL, time, request);
    case LOOM_MPI_CANCELLED:
        return OTF2_EvtWriter_MpiRequestCancelled(writer, NULL, time, request);
    default:
        return write_collective(writer, time, message);
    }
}
