#include "workload/export/perfetto/messages.h"

static void put_argument(struct loom_bytes *out, const char *name, int64_t value)
{
    size_t start = loom_proto_begin(out, EVENT_ANNOTATION);
    loom_proto_text(out, ANNOTATION_NAME, name);
    loom_proto_number(out, ANNOTATION_SIGNED, (uint64_t)value);
    loom_proto_end(out, start);
}

static void put_envelope(struct loom_bytes *out, const struct loom_slice_notes *notes,
                         uint64_t bytes)
{
    if (notes->peer >= 0)
        put_argument(out, "peer", notes->peer);
    put_argument(out, "tag", notes->tag);
    put_argument(out, "bytes", (int64_t)bytes);
}

uint64_t loom_perfetto_put_message(struct loom_sink *sink, struct loom_slice_notes *notes,
                                   uint64_t track, const struct loom_moment *moment, bool has_flow)
{
    struct loom_message message;
    if (!loom_message_get(moment->step, &message))
        return 0;
    enum loom_message_kind kind = message.kind;
    const struct loom_known_communicator *among =
        loom_communicators_find(moment->communicators, message.communicator);
    int32_t peer = among ? loom_communicator_peer(among, message.peer) : LOOM_MPI_NOBODY;
    if (kind == LOOM_MPI_COLLECTIVE || kind == LOOM_MPI_TRANSFER) {
        notes->root = notes->is_collective ? LOOM_MPI_NOBODY : peer;
        notes->is_collective = true;
        notes->sent += message.bytes;
        notes->received += message.received;
    }
    if (kind != LOOM_MPI_SEND && kind != LOOM_MPI_RECEIVED && kind != LOOM_MPI_PROBED)
        return 0;
    notes->messages++;
    notes->peer = peer;
    notes->tag = message.tag;
    notes->bytes += message.bytes;
    if (kind == LOOM_MPI_PROBED)
        return 0;

    struct loom_bytes *out = &sink->out;
    struct loom_packet packet = loom_event_begin(out, TYPE_INSTANT, track);
    loom_proto_text(out, EVENT_NAME, kind == LOOM_MPI_SEND ? "send" : "receive");
    put_envelope(out, notes, message.bytes);
    /* Each end starts with a flow of its own. A send's id is that, and a receive's is where in the
     * file it has to be replaced. */
    uint64_t flow = sink->written + out->size;
    if (has_flow)
        loom_proto_fixed(out, kind == LOOM_MPI_SEND ? EVENT_FLOW : EVENT_FLOW_END, flow);
    uint64_t after = loom_event_end(sink, packet, moment->now[0]);
    if (!has_flow)
        return 0;
    return kind == LOOM_MPI_SEND ? flow : after - sizeof flow;
}

void loom_perfetto_put_notes(struct loom_bytes *out, struct loom_slice_notes *notes)
{
    if (notes->messages == 1) {
        put_envelope(out, notes, notes->bytes);
    } else if (notes->messages) {
        put_argument(out, "messages", (int64_t)notes->messages);
        put_argument(out, "bytes", (int64_t)notes->bytes);
    }
    if (notes->is_collective) {
        if (notes->root >= 0)
            put_argument(out, "root", notes->root);
        put_argument(out, "bytes_sent", (int64_t)notes->sent);
        put_argument(out, "bytes_received", (int64_t)notes->received);
    }
    /* It may have been inside another call, through a callback. */
    *notes = (struct loom_slice_notes){0};
}

void loom_perfetto_join_flows(struct loom_sink *sink, struct loom_traffic *traffic)
{
    struct loom_flows flows = {0};
    struct loom_error error;
    loom_exporter_require(sink->exporter, loom_traffic_deliver(traffic, &flows, &error) == 0);
    LOOM_EACH(struct loom_delivery, delivery, flows.deliveries)
        if (delivery->send_id && delivery->receive_id &&
            loom_traffic_is_sure(traffic, delivery->sender, delivery->receiver))
            loom_sink_patch(sink, delivery->receive_id, delivery->send_id);
    loom_list_free(&flows.deliveries);
}
