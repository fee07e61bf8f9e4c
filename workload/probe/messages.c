#include "workload/probe/messages.h"

#include <errno.h>
#include <stdio.h>

#include "workload/base/anchor.h"
#include "workload/probe/thread.h"
#include "workload/record/mpi_records.h"

/* A note's head, time and length, the message, and the return that may follow. */
#define ROOM (LOOM_MAX_MESSAGE + (size_t)4 * LOOM_VARINT_MAX)

static unsigned lowest(unsigned bits)
{
    return (unsigned)__builtin_ctz(bits);
}

/* The thread holds its marker. */
static unsigned listeners(void)
{
    unsigned bits = 0;
    for (unsigned rest = atomic_load(&loom_active_probes); rest; rest &= rest - 1)
        if (loom_sessions[lowest(rest)]->settings.has_mpi)
            bits |= 1U << lowest(rest);
    return bits;
}

static struct loom_marker *hold(void)
{
    struct loom_marker *marker = loom_probe_is_active() ? loom_marker() : NULL;
    return marker && loom_marker_hold(marker) ? marker : NULL;
}

bool loom_messages_are_wanted(char *meeting, size_t size)
{
    struct loom_marker *marker = hold();
    if (!marker)
        return false;
    unsigned bits = listeners();
    const char *folder = NULL;
    for (unsigned rest = bits; rest && !folder; rest &= rest - 1)
        folder = loom_sessions[lowest(rest)]->settings.meeting;
    snprintf(meeting, size, "%s", folder ? folder : "");
    loom_marker_release(marker);
    return bits != 0;
}

static uint32_t id_of(struct loom_mpi_function *function)
{
    uint32_t id = atomic_load_explicit(&function->id, memory_order_acquire);
    if (!id) {
        int saved = errno;
        struct loom_label label = {.text = (char *)function->name, .kind = LOOM_LABEL_MPI};
        id = loom_label_intern(&label).id;
        atomic_store_explicit(&function->id, id, memory_order_release);
        errno = saved;
    }
    return id;
}

unsigned loom_messages_enter(struct loom_mpi_function *function)
{
    struct loom_marker *marker = hold();
    if (!marker)
        return 0;
    unsigned probes = 0;
    for (unsigned bits = listeners(); bits; bits &= bits - 1) {
        struct loom_lane *lane = marker->lanes[lowest(bits)];
        if (lane || (lane = loom_marker_lane(marker, lowest(bits)))) {
            loom_lane_call(lane, LOOM_MARK_CALL, id_of(function));
            probes |= 1U << lowest(bits);
        }
    }
    marker->mpi_return_ns = 0;
    loom_marker_release(marker);
    return probes;
}

/* One call's messages and its return share one look at the clock, made before any of our work. */
static uint64_t return_time(struct loom_marker *marker, struct loom_lane *lane)
{
    if (!marker->mpi_return_ns)
        marker->mpi_return_ns = loom_stopwatch_read(&lane->watch);
    return marker->mpi_return_ns;
}

static inline void put(struct loom_marker *marker, struct loom_lane *lane,
                       const struct loom_message *message, bool returns)
{
    uint64_t now = return_time(marker, lane);
    if (lane->at + ROOM > lane->limit) {
        int saved = errno;
        loom_lane_flush(lane);
        errno = saved;
    }
    if (message) {
        uint8_t *length = loom_lane_start(lane, loom_mark_head(LOOM_MARK_MESSAGE, 0),
                                          loom_is_at_return(message->kind) ? now : 0);
        uint8_t *end = loom_message_put(length + 1, message);
        *length = (uint8_t)(end - length - 1);
        loom_lane_commit(lane, end);
    }
    if (returns && lane->calls_have_readings)
        loom_lane_call_slowly(lane, LOOM_MARK_RETURN, LOOM_INNERMOST);
    else if (returns)
        loom_lane_commit(
            lane, loom_lane_start(lane, loom_mark_head(LOOM_MARK_RETURN, LOOM_INNERMOST), now));
}

static inline void put_in_all(unsigned probes, const struct loom_message *message, bool returns)
{
    struct loom_marker *marker = loom_this_thread.marker;
    if (!marker || !loom_marker_hold(marker))
        return;
    probes &= atomic_load_explicit(&loom_active_probes, memory_order_relaxed);
    for (; probes; probes &= probes - 1)
        if (marker->lanes[lowest(probes)])
            put(marker, marker->lanes[lowest(probes)], message, returns);
    /* This call may have been inside another, through a callback. */
    if (returns)
        marker->mpi_return_ns = 0;
    loom_marker_release(marker);
}

void loom_messages_add(unsigned probes, const struct loom_message *message)
{
    put_in_all(probes, message, false);
}

void loom_messages_leave(unsigned probes, const struct loom_message *message)
{
    put_in_all(probes, message, true);
}

/* `object` is NULL if there was no memory for it. */
static void put_record(unsigned kind, const struct loom_schema *schema, const void *object)
{
    struct loom_marker *marker = hold();
    if (!marker)
        return;
    struct loom_bytes payload = {0};
    if (object)
        loom_put_fields(&payload, schema, object);
    for (unsigned bits = listeners(); bits; bits &= bits - 1) {
        struct loom_session *session = loom_sessions[lowest(bits)];
        struct loom_error error;
        loom_session_lock(session);
        loom_session_resume(session);
        if (object && !payload.failed) {
            loom_session_write(session, &(struct loom_frame){kind, payload.data, payload.size});
        } else {
            loom_fail_memory(&error);
            loom_session_complain(session, &error);
        }
        loom_session_unlock(session);
    }
    loom_bytes_free(&payload);
    loom_marker_release(marker);
}

void loom_messages_define(const struct loom_membership *given)
{
    int saved = errno;
    struct loom_communicator communicator = {given->index, given->identity, given->parent,
                                             (uint64_t)given->rank, (char *)given->name};
    bool has_room =
        loom_ranges_add(&communicator.members, given->members, (size_t)given->size) &&
        loom_ranges_add(&communicator.remote, given->remote, (size_t)given->remote_size);
    put_record(LOOM_RECORD_COMMUNICATOR, &loom_communicator_schema,
               has_room ? &communicator : NULL);
    loom_list_free(&communicator.members);
    loom_list_free(&communicator.remote);
    errno = saved;
}

uint64_t loom_messages_clock(void)
{
    int saved = errno;
    uint64_t clock = loom_identify_clock();
    errno = saved;
    return clock;
}

void loom_messages_offset(uint64_t local_ns, int64_t offset_ns, uint64_t round_trip_ns,
                          uint64_t reference)
{
    int saved = errno;
    put_record(LOOM_RECORD_CLOCK_OFFSET, &loom_clock_offset_schema,
               &(struct loom_clock_offset){local_ns, offset_ns, round_trip_ns, reference});
    errno = saved;
}
