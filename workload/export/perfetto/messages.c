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

/* NULL if it gets no arrow. */
static struct loom_arrow_end *add_end(struct loom_exporter *exporter, struct loom_arrows *arrows,
                                      const struct loom_slice_notes *notes, uint64_t communicator,
                                      int32_t own, const struct loom_message *message)
{
    bool sends = message->kind == LOOM_MPI_SEND;
    int32_t sender = sends ? own : notes->peer;
    int32_t receiver = sends ? notes->peer : own;
    if (!loom_exporter_trusts(exporter, sender, receiver))
        return NULL;
    uint64_t channel = loom_arrow_channel(communicator, sender, receiver, message->tag);
    struct loom_arrow_end *end = loom_arrows_add(
        arrows, (struct loom_arrow_end){channel, sends, false, notes->begin_ns, message->request});
    loom_exporter_require(exporter, end);
    return end;
}

void loom_perfetto_put_message(struct loom_sink *sink, struct loom_arrows *arrows,
                               struct loom_slice_notes *notes, uint64_t track,
                               const struct loom_moment *moment)
{
    struct loom_exporter *exporter = sink->exporter;
    struct loom_message message;
    if (!loom_message_get(moment->step, &message))
        return;
    enum loom_message_kind kind = message.kind;
    if (message.request && (kind == LOOM_MPI_POST || kind == LOOM_MPI_PROBED))
        loom_exporter_require(exporter, loom_arrows_post(arrows, message.request, notes->begin_ns));
    if (message.request && kind == LOOM_MPI_CANCELLED)
        loom_exporter_require(exporter, loom_arrows_cancel(arrows, message.request));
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
        return;
    notes->messages++;
    notes->peer = peer;
    notes->tag = message.tag;
    notes->bytes += message.bytes;
    if (kind == LOOM_MPI_PROBED)
        return;

    struct loom_bytes *out = &sink->out;
    struct loom_packet packet = loom_event_begin(out, TYPE_INSTANT, track);
    loom_proto_text(out, EVENT_NAME, kind == LOOM_MPI_SEND ? "send" : "receive");
    put_envelope(out, notes, message.bytes);
    struct loom_arrow_end *end =
        add_end(exporter, arrows, notes, among ? among->record.identity : 0,
                loom_communicators_rank(moment->communicators), &message);
    if (end)
        loom_proto_fixed(out, end->is_send ? EVENT_FLOW : EVENT_FLOW_END, end->id);
    uint64_t after = loom_event_end(sink, packet, moment->now[0]);
    if (end)
        end->place = after - sizeof end->id;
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
    *notes = (struct loom_slice_notes){notes->begin_ns};
}

void loom_perfetto_settle_arrows(struct loom_sink *sink, struct loom_arrows *arrows)
{
    if (!sink->exporter->error.code)
        loom_arrows_correct(arrows);
    LOOM_EACH(struct loom_arrow_end, end, arrows->ends)
        loom_sink_patch(sink, end->place, end->id);
    loom_arrows_free(arrows);
}
