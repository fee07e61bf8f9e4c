#include "workload/probe/lane.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload/base/clock.h"
#include "workload/probe/aside.h"
#include "workload/probe/costs.h"

/* A thread that can't get counters still has its calls and its time. */
static bool open_meter(struct loom_lane *lane, int tid)
{
    struct loom_error error;
    const struct loom_counters *model = &lane->session->meter.counters;
    struct loom_subject subject = {.threads = {&tid, 1}, .heirs = LOOM_HEIRS_NONE, .cgroup = -1};
    if (loom_counters_copy(&lane->meter.counters, model, &subject, &error) < 0 ||
        loom_meter_hide(&lane->meter, &error) < 0) {
        loom_meter_close(&lane->meter);
        loom_session_complain(lane->session, &error);
    }
    return loom_meter_start(&lane->meter, model);
}

static bool take_slot(struct loom_lane *lane, int tid)
{
    struct loom_session *session = lane->session;
    struct loom_slot *slot = session->journal ? loom_journal_take_slot(session->journal) : NULL;
    lane->slot_is_mapped = slot != NULL;
    lane->slot = slot = slot ? slot : malloc(sizeof *slot);
    if (!slot)
        return false;
    slot->chunk = (struct loom_chunk){++session->last_lane, (uint32_t)tid, 0,
                                      session->is_fork ? LOOM_CHUNK_IS_OF_FORK : 0};
    /* So that its page faults are in no region. */
    explicit_bzero(slot->marks, sizeof slot->marks);
    lane->at = slot->marks;
    lane->limit = slot->marks + sizeof slot->marks - (5 + lane->width) * LOOM_VARINT_MAX;
    return true;
}

static struct loom_lane *open_lane(struct loom_session *session)
{
    int tid = (int)syscall(SYS_gettid);
    size_t width = session->meter.counters.width;
    struct loom_lane *lane = calloc(1, sizeof *lane + (1 + width) * sizeof *lane->previous);
    if (!lane)
        return NULL;
    lane->session = session;
    lane->width = width;
    lane->calls_have_readings = session->settings.calls.has_readings && width;
    lane->is_traced = session->settings.calls.is_wanted;
    lane->has_own_meter = session->settings.per_thread || !width;
    if ((!lane->has_own_meter || open_meter(lane, tid)) && take_slot(lane, tid))
        return lane;
    loom_lane_abandon(lane);
    return NULL;
}

struct loom_lane *loom_lane_open(struct loom_session *session)
{
    struct loom_error error;
    loom_session_lock(session);
    loom_session_resume(session);
    struct loom_lane *lane = atomic_load(&session->is_deaf) ? NULL : open_lane(session);
    if (!lane && !atomic_load(&session->is_deaf)) {
        loom_fail_memory(&error);
        loom_session_complain(session, &error);
    }
    loom_session_unlock(session);
    return lane;
}

/* Whenever the program is killed, each mark is in the stream or in the slot. If it is in both, the
 * sequence number says so. */
static void write_slot(struct loom_lane *lane)
{
    struct loom_slot *slot = lane->slot;
    const uint8_t *payload = (const uint8_t *)slot + offsetof(struct loom_slot, chunk);
    struct loom_frame frame = {LOOM_RECORD_MARKS, payload, (size_t)(lane->at - payload)};
    loom_session_write(lane->session, &frame);
    slot->size = 0;
    atomic_thread_fence(memory_order_release);
    slot->chunk.sequence++;
    lane->at = slot->marks;
    memset(lane->previous, 0, (1 + lane->width) * sizeof *lane->previous);
}

static void owe_since(struct loom_lane *lane, uint64_t start_ns)
{
    if (lane->is_traced)
        loom_lane_owe(lane, loom_now() - start_ns);
}

uint64_t loom_lane_settle(struct loom_lane *lane)
{
    uint64_t start_ns = loom_now();
    lane->owed_ps += 1000 * loom_preemption_settle(&lane->preemption, lane->time);
    uint64_t end_ns = loom_now();
    loom_lane_owe(lane, end_ns - start_ns);
    return end_ns;
}

static void flush(void *argument)
{
    struct loom_lane *lane = argument;
    loom_session_lock(lane->session);
    write_slot(lane);
    loom_session_unlock(lane->session);
}

void loom_lane_flush(struct loom_lane *lane)
{
    if (lane->at == lane->slot->marks)
        return;
    uint64_t start_ns = loom_now();
    /* Going aside would be the only system calls of regions that stay in memory. */
    if (lane->stack_has_room && !lane->session->journal)
        flush(lane);
    else
        loom_aside(flush, lane);
    /* Each record has the prices, as those before it may be rotated away. */
    lane->until_review = 0;
    owe_since(lane, start_ns);
}

/* A new record begins, since the next mark can't tell what it differs from. */
void loom_lane_drop_unfinished(struct loom_lane *lane)
{
    size_t size = lane->slot->size;
    lane->at = lane->slot->marks + (size ? size - sizeof lane->slot->chunk : 0);
    loom_lane_flush(lane);
    memset(lane->previous, 0, (1 + lane->width) * sizeof *lane->previous);
}

/* What the stream is to be told aside. */
struct news {
    struct loom_session *session;
    uint32_t name;
    int code;
};

static void write_name(void *argument)
{
    const struct news *news = argument;
    loom_session_lock(news->session);
    loom_session_name(news->session, news->name);
    loom_session_unlock(news->session);
}

static void complain_of_read(void *argument)
{
    struct loom_session *session = ((const struct news *)argument)->session;
    int code = ((const struct news *)argument)->code;
    struct loom_error error;
    if (code == ECHILD)
        loom_fail(&error, LOOM_FAULT_SYSTEM, code,
                  "The kernel stopped answering for the process's counters, as threads kept "
                  "starting and ending. Count each thread apart.");
    else
        loom_fail(&error, LOOM_FAULT_SYSTEM, code,
                  "Its counters could not be read for a while (%s), nor opened again at once. "
                  "Raise `ulimit -n`, or let the program close only descriptors that it opened.",
                  strerror(code));
    loom_session_lock(session);
    loom_session_complain(session, &error);
    loom_session_unlock(session);
}

static inline void put_mark(struct loom_lane *lane, uint64_t head, const struct loom_meter *meter)
{
    uint64_t *previous = lane->previous + 1;
    loom_lane_note_owed(lane, meter->time);
    uint8_t *at = loom_lane_start(lane, head, meter->time);
    for (size_t i = 0; i < lane->width; i++) {
        at = loom_varint_put(at, meter->reading[i] - previous[i]);
        previous[i] = meter->reading[i];
    }
    loom_lane_commit(lane, at);
}

/* Afterwards the stream has the name, and `size` bytes and one more mark fit. */
static inline void prepare(struct loom_lane *lane, uint32_t name, size_t size)
{
    if (LOOM_RARELY(!loom_session_has_name(lane->session, name))) {
        uint64_t start_ns = loom_now();
        loom_aside(write_name, &(struct news){lane->session, .name = name});
        owe_since(lane, start_ns);
    }
    if (LOOM_RARELY(lane->at + size > lane->limit))
        loom_lane_flush(lane);
}

void loom_lane_note(struct loom_lane *lane, const struct loom_step *note)
{
    size_t length = note->kind == LOOM_MARK_TEXT ? note->value : 0;
    prepare(lane, note->name, 3 * (size_t)LOOM_VARINT_MAX + length);
    uint8_t *at = loom_lane_start(lane, loom_mark_head(note->kind, note->name), loom_now());
    at = loom_varint_put(at, note->value);
    loom_lane_commit(lane, length ? mempcpy(at, note->text, length) : at);
}

void loom_lane_call_at(struct loom_lane *lane, enum loom_mark mark, uint32_t name, uint64_t time)
{
    int saved = errno;
    prepare(lane, name, (size_t)3 * LOOM_CALL_TYPES * LOOM_VARINT_MAX);
    if (lane->until_review <= 0)
        loom_costs_review(lane);
    if (lane->calls_have_readings)
        loom_lane_mark(lane, mark, name, true);
    else
        loom_lane_put_call(lane, loom_mark_head(mark, name), time ? time : loom_now());
    errno = saved;
}

/* The slow work comes before a begin's reading or after an end's, and so outside the region. */
__attribute__((flatten)) void loom_lane_mark(struct loom_lane *lane, enum loom_mark mark,
                                             uint32_t name, bool is_own)
{
    struct loom_session *session = lane->session;
    bool begins = mark <= LOOM_MARK_RESUME || mark == LOOM_MARK_CALL;
    prepare(lane, name, begins ? (2 + lane->width) * LOOM_VARINT_MAX : 0);

    struct loom_meter *meter = lane->has_own_meter ? &lane->meter : &session->meter;
    if (!lane->has_own_meter)
        loom_owner_lock_take(&session->reading);
    if (!meter->is_enabled && mark != LOOM_MARK_CUT)
        loom_meter_enable(meter);
    int status = loom_meter_read(meter, is_own && lane->has_own_meter);
    if (is_own && loom_lane_is_due(lane, meter->time))
        loom_lane_settle(lane);
    put_mark(lane, loom_mark_head(mark, name), meter);
    if (loom_is_of_call(mark))
        loom_costs_owe_reading(lane, name, meter->time);
    if (!lane->has_own_meter)
        loom_owner_lock_release(&session->reading);

    if (status < 0)
        loom_aside(complain_of_read, &(struct news){session, .code = -status});
    if (lane->at > lane->limit)
        loom_lane_flush(lane);
}

void loom_lane_close(struct loom_lane *lane)
{
    struct loom_session *session = lane->session;
    /* A deaf session has missed ends, so what seems open may have ended long ago. */
    if (!atomic_load(&session->is_deaf))
        loom_lane_mark(lane, LOOM_MARK_CUT, 0, false);
    loom_session_lock(session);
    lane->slot->chunk.flags |= LOOM_CHUNK_IS_LAST;
    write_slot(lane);
    if (lane->slot_is_mapped)
        loom_journal_return_slot(session->journal, lane->slot);
    loom_lane_abandon(lane);
    loom_session_unlock(session);
}

void loom_lane_abandon(struct loom_lane *lane)
{
    loom_meter_close(&lane->meter);
    if (!lane->slot_is_mapped)
        free(lane->slot);
    free(lane);
}

static void map_zeros(const volatile void *start, size_t size, int flags)
{
    size_t offset = (uintptr_t)start % (size_t)getpagesize();
    (void)mmap((char *)start - offset, offset + size, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

/* A fork has holes where the pages of direct reads were. Zeros there forbid such reads. */
void loom_lane_detach(const struct loom_lane *lane)
{
    if (lane->slot_is_mapped)
        map_zeros(lane->slot, sizeof *lane->slot, MAP_FIXED);
    LOOM_EACH(struct loom_replica, replica, lane->meter.counters.replicas)
        for (size_t i = 0; i < replica->direct.count; i++)
            map_zeros(replica->direct.pages[i], 1, 0);
}
