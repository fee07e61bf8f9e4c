#include "workload/probe/messages.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "workload/base/anchor.h"
#include "workload/probe/thread.h"
#include "workload/record/mpi_records.h"

/* A note's head, time and length, the message, and the return that may follow. */
#define ROOM (LOOM_MAX_MESSAGE + (size_t)4 * LOOM_VARINT_MAX)

/* The thread holds its marker. */
static unsigned listeners(void)
{
    unsigned bits = 0;
    for (unsigned rest = atomic_load(&loom_active_probes); rest; rest &= rest - 1)
        if (loom_sessions[loom_lowest(rest)]->settings.has_mpi)
            bits |= 1U << loom_lowest(rest);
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
        folder = loom_sessions[loom_lowest(rest)]->settings.meeting;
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

__attribute__((noinline)) static unsigned enter_all(struct loom_marker *marker,
                                                    struct loom_mpi_function *function)
{
    unsigned probes = 0;
    for (unsigned bits = listeners(); bits; bits &= bits - 1) {
        struct loom_lane *lane = loom_marker_lane(marker, loom_lowest(bits));
        if (lane) {
            uint32_t id = id_of(function);
            loom_lane_call(lane, LOOM_MARK_CALL, id);
            lane->mpi_names[id % LOOM_COUNT(lane->mpi_names)] = id;
            probes |= 1U << loom_lowest(bits);
        }
    }
    return probes;
}

/* The usual case: one probe, whose lane takes a call or a message with no further ado. */
static inline struct loom_lane *only_lane(const struct loom_marker *marker, unsigned probes)
{
    struct loom_lane *lane = probes && !(probes & (probes - 1)) && probes < 1U << LOOM_MAX_PROBES
                                 ? marker->lanes[loom_lowest(probes)]
                                 : NULL;
    return lane && !lane->calls_have_readings && lane->at + ROOM <= lane->limit ? lane : NULL;
}

struct loom_thread_state *loom_messages_thread(void)
{
    return &loom_this_thread;
}

unsigned loom_messages_enter(struct loom_thread_state *thread, struct loom_mpi_function *function)
{
    struct loom_marker *marker = thread->marker;
    if (marker ? !loom_marker_hold(marker) : !(marker = hold()))
        return 0;
    unsigned probes = atomic_load_explicit(&loom_active_probes, memory_order_acquire);
    uint32_t id = atomic_load_explicit(&function->id, memory_order_acquire);
    struct loom_lane *lane = only_lane(marker, probes);
    if (lane && id && lane->mpi_names[id % LOOM_COUNT(lane->mpi_names)] == id)
        loom_lane_commit(lane, loom_lane_start(lane, loom_mark_head(LOOM_MARK_CALL, id),
                                               loom_stopwatch_read(&lane->watch)));
    else
        probes = enter_all(marker, function);
    marker->mpi_return_ns = 0;
    loom_marker_release(marker);
    return probes;
}

/* One call's messages and its return share one look at the clock. */
static inline uint64_t return_time(struct loom_marker *marker, struct loom_lane *lane)
{
    if (!marker->mpi_return_ns)
        marker->mpi_return_ns = loom_stopwatch_read(&lane->watch);
    return marker->mpi_return_ns;
}

/* The lane has room. */
__attribute__((always_inline)) static inline void
put(struct loom_lane *lane, uint64_t now, const struct loom_message *message, bool returns)
{
    uint64_t head = loom_mark_head(LOOM_MARK_MESSAGE, 0);
    if (message) {
        uint8_t *length = loom_lane_start(lane, head, loom_is_at_return(message->kind) ? now : 0);
        lane->at = loom_message_put(length + 1, message);
        *length = (uint8_t)(lane->at - length - 1);
    }
    head = loom_mark_head(LOOM_MARK_RETURN, LOOM_INNERMOST);
    loom_lane_commit(lane, returns ? loom_lane_start(lane, head, now) : lane->at);
}

__attribute__((noinline)) static void put_in_all(struct loom_marker *marker, unsigned probes,
                                                 const struct loom_message *message, bool returns)
{
    int saved = errno;
    for (; probes; probes &= probes - 1) {
        struct loom_lane *lane = marker->lanes[loom_lowest(probes)];
        if (!lane)
            continue;
        uint64_t now = return_time(marker, lane);
        if (lane->at + ROOM > lane->limit)
            loom_lane_flush(lane);
        if (message || !lane->calls_have_readings)
            put(lane, now, message, returns && !lane->calls_have_readings);
        if (returns && lane->calls_have_readings)
            loom_lane_call_slowly(lane, LOOM_MARK_RETURN, LOOM_INNERMOST);
    }
    errno = saved;
}

__attribute__((always_inline)) static inline void
store(struct loom_marker *marker, unsigned probes, const struct loom_message *message, bool returns)
{
    if (!marker || !loom_marker_hold(marker))
        return;
    probes &= atomic_load_explicit(&loom_active_probes, memory_order_relaxed);
    struct loom_lane *lane = only_lane(marker, probes);
    if (lane)
        put(lane, return_time(marker, lane), message, returns);
    else
        put_in_all(marker, probes, message, returns);
    /* This call may have been inside another, through a callback. */
    if (returns)
        marker->mpi_return_ns = 0;
    loom_marker_release(marker);
}

void loom_messages_add(struct loom_thread_state *thread, unsigned probes,
                       const struct loom_message *message)
{
    store(thread->marker, probes, message, false);
}

void loom_messages_leave(struct loom_thread_state *thread, unsigned probes,
                         const struct loom_message *message)
{
    store(thread->marker, probes, message, true);
}

/* Writes the record, or without one the failure. The thread holds its marker. */
static void tell_listeners(const struct loom_frame *frame, const struct loom_error *error)
{
    for (unsigned bits = listeners(); bits; bits &= bits - 1) {
        struct loom_session *session = loom_sessions[loom_lowest(bits)];
        loom_session_lock(session);
        loom_session_resume(session);
        if (frame)
            loom_session_write(session, frame);
        else
            loom_session_complain(session, error);
        loom_session_unlock(session);
    }
}

/* `object` is NULL if there was no memory for it. */
static void put_record(unsigned kind, const struct loom_schema *schema, const void *object)
{
    struct loom_marker *marker = hold();
    if (!marker)
        return;
    struct loom_bytes payload = {0};
    struct loom_error error;
    if (object)
        loom_put_fields(&payload, schema, object);
    if (object && !payload.failed) {
        tell_listeners(&(struct loom_frame){kind, payload.data, payload.size}, NULL);
    } else {
        loom_fail_memory(&error);
        tell_listeners(NULL, &error);
    }
    loom_bytes_free(&payload);
    loom_marker_release(marker);
}

void loom_messages_lose(const char *cause)
{
    static _Atomic pid_t last_process;
    int saved = errno;
    struct loom_marker *marker = hold();
    if (marker && atomic_exchange(&last_process, getpid()) != getpid()) {
        struct loom_error error;
        loom_fail(&error, LOOM_FAULT_UNSUPPORTED, ENOTSUP, "%s", cause);
        tell_listeners(NULL, &error);
    }
    if (marker)
        loom_marker_release(marker);
    errno = saved;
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
