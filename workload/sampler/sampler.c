#include "workload/sampler/sampler.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "workload/record/rows.h"
#include "workload/sampler/describe.h"
#include "workload/sampler/overflow.h"
#include "workload/sampler/shortfall.h"
#include "workload/sampler/ticker.h"
#include "workload/sampler/unwinder.h"

/* A batch of rows is sent when it is this large, or before its first row is this old. */
#define BATCH_BYTES (32 << 10)
#define BATCH_AGE (50 * LOOM_MILLISECOND)

/* The service's jobs all send at the multiples of this, so that it wakes up for many at once. A
 * crash still loses well under a second. */
#define COMMON_BATCH_PERIOD (250 * LOOM_MILLISECOND)

/* Rows are dropped while `out` holds more than this. */
#define MAX_BACKLOG (4 << 20)

#define GRACE_AFTER_TIMEOUT LOOM_SECOND

/* How long to go on reading while threads that start or end keep the kernel from answering. */
#define TICK_PATIENCE (20 * LOOM_MICROSECOND)
#define FINAL_PATIENCE (5 * LOOM_SECOND)

/* For rows every N events: how often the kernel's samples are fetched, or the counters polled. */
#define FETCH_PERIOD (20 * LOOM_MILLISECOND)
#define POLL_PERIOD (247 * LOOM_MICROSECOND) /* out of step with the turns of the groups */

/* Longer than a group's turn on the PMU, at any tick rate of the kernel. */
#define LONGEST_TURN (12 * LOOM_MILLISECOND)

enum {
    WATCH_TIMER,
    WATCH_TARGET,
    WATCH_UNWINDER,
    WATCH_RINGS,
    WATCH_CALLER = WATCH_RINGS + LOOM_OVERFLOW_WATCHED
};

struct loom_sampler {
    const struct loom_request *request;
    struct loom_bytes *out;
    struct loom_selection selection;
    struct loom_target target;
    struct loom_counters counters;
    struct loom_ticker ticker;
    struct loom_overflow overflow;
    struct loom_unwinder unwinder;
    enum loom_ending ending;
    bool has_final_row;
    struct loom_end trailer; /* which waits for the last stacks */

    uint64_t *row;
    uint64_t *previous;
    uint64_t row_count;
    uint64_t idle_groups; /* a hash of those that had no turn in the last interval */
    uint64_t idle_since;
    bool previous_is_sample; /* taken from the overflow's copy of the counters */
    struct loom_row_batch batch;
    uint64_t send_at;    /* LOOM_NEVER while the batch is empty */
    uint64_t timeout_at; /* LOOM_NEVER if there is none, or it has passed */
};

static int allocate_rows(struct loom_sampler *sampler, struct loom_error *error)
{
    size_t width = LOOM_ROW_GROUPS + sampler->counters.width;
    if (width > LOOM_MAX_ROW_WIDTH)
        return loom_fail(error, LOOM_FAULT_ARGUMENT, E2BIG,
                         "These events need %zu values a row on this machine, and the limit is "
                         "%d. Count fewer events.",
                         width, LOOM_MAX_ROW_WIDTH);
    size_t operands = 0;
    LOOM_EACH(struct loom_event, event, sampler->selection.events)
        operands += loom_event_is_usable(event) ? event->sources.count : 0;
    if (operands > LOOM_MAX_OPERANDS_A_FIELD * width)
        return loom_fail(error, LOOM_FAULT_ARGUMENT, E2BIG,
                         "Too many of these events share one counter. Name each of them once.");
    sampler->row = calloc(width, sizeof *sampler->row);
    sampler->previous = calloc(width, sizeof *sampler->previous);
    if (!sampler->row || !sampler->previous || !loom_row_batch_init(&sampler->batch, width))
        return loom_fail_memory(error);
    return 0;
}

/* 0 unless the target is the program that we start. */
static int launched_pid(const struct loom_sampler *sampler)
{
    return sampler->target.subject.starts_at_exec ? sampler->target.launch.pid : 0;
}

static int open_overflow(struct loom_sampler *sampler, struct loom_error *error)
{
    const struct loom_request *request = sampler->request;
    if (!request->every)
        return 0;
    const struct loom_event *trigger =
        LOOM_AT(struct loom_event, sampler->selection.events, request->trigger);
    if (!loom_event_is_usable(trigger))
        return loom_fail(error, LOOM_FAULT_UNSUPPORTED, EOPNOTSUPP,
                         "Cannot count %s, which is to trigger the rows: %s", trigger->name,
                         trigger->reason);
    loom_overflow_open(&sampler->overflow, &sampler->counters, trigger, request->every,
                       launched_pid(sampler));
    return 0;
}

static int prepare(struct loom_sampler *sampler, const int stdio[3], struct loom_error *error)
{
    const struct loom_request *request = sampler->request;
    struct loom_selection *selection = &sampler->selection;
    if (loom_request_check(request, error) < 0 ||
        loom_selection_make(selection, &request->events, loom_request_scope(request),
                            request->per_cpu, error) < 0)
        return -error->code;
    int status =
        loom_ticker_open(&sampler->ticker, request->every ? FETCH_PERIOD : request->period_ns);
    if (status < 0)
        return loom_fail_system(error, -status, "create a timer");
    if (loom_target_open(&sampler->target, request, stdio, selection, &sampler->counters, error) <
            0 ||
        loom_require_events(&selection->events, request->strict, error) < 0 ||
        open_overflow(sampler, error) < 0 || allocate_rows(sampler, error) < 0 ||
        loom_unwinder_open(&sampler->unwinder, request, launched_pid(sampler), error) < 0)
        return -error->code;
    loom_describe_run(sampler->out, request, &selection->events, &sampler->counters,
                      &sampler->unwinder.settings);
    return sampler->out->failed ? loom_fail_memory(error) : 0;
}

struct loom_sampler *loom_sampler_open(const struct loom_request *request, const int stdio[3],
                                       struct loom_bytes *out, struct loom_error *error)
{
    struct loom_sampler *sampler = malloc(sizeof *sampler);
    if (!sampler) {
        loom_fail_memory(error);
        return NULL;
    }
    *sampler = (struct loom_sampler){
        .request = request,
        .out = out,
        .ticker = {.timer = -1},
        .send_at = LOOM_NEVER,
        .timeout_at = LOOM_NEVER,
    };
    if (prepare(sampler, stdio, error) == 0)
        return sampler;
    loom_sampler_close(sampler, false);
    return NULL;
}

int loom_sampler_start(struct loom_sampler *sampler, struct loom_error *error)
{
    int status =
        loom_target_start(&sampler->target, &sampler->counters, &sampler->ticker.start, error);
    if (status == 0)
        status = loom_unwinder_start(&sampler->unwinder, !launched_pid(sampler), error);
    if (status < 0)
        return status;
    if (sampler->request->is_one_of_many)
        loom_ticker_join_grid(&sampler->ticker);
    if (sampler->request->timeout_ns)
        sampler->timeout_at = sampler->ticker.start + sampler->request->timeout_ns;
    struct loom_started started = {(uint64_t)loom_target_pid(&sampler->target),
                                   sampler->ticker.start};
    loom_put_record(sampler->out, LOOM_RECORD_STARTED, &loom_started_schema, &started);
    return 0;
}

static int read_settled(struct loom_sampler *sampler, uint64_t patience)
{
    for (uint64_t give_up = 0;;) {
        int status = loom_counters_read(&sampler->counters, sampler->row + LOOM_ROW_GROUPS);
        if (status == 0 && !sampler->previous_is_sample &&
            loom_reading_went_back(&sampler->counters.plan, sampler->row + LOOM_ROW_GROUPS,
                                   sampler->previous + LOOM_ROW_GROUPS))
            status = -ECHILD;
        if (status != -ECHILD)
            return status;
        give_up = give_up ? give_up : loom_now() + patience;
        if (loom_now() > give_up)
            return status;
        sched_yield();
    }
}

static void add_row(struct loom_sampler *sampler, uint64_t tick, uint64_t time)
{
    uint64_t *row = sampler->row;
    uint64_t earliest = sampler->previous[LOOM_ROW_TIME] + 1;
    row[LOOM_ROW_TICK] = tick;
    row[LOOM_ROW_TIME] = time > sampler->ticker.start ? time - sampler->ticker.start : 0;
    if (row[LOOM_ROW_TIME] < earliest)
        row[LOOM_ROW_TIME] = earliest;
    if (sampler->target.launch.is_hidden)
        loom_counters_disown(&sampler->counters, row + LOOM_ROW_GROUPS);
    loom_row_batch_add(&sampler->batch, row);
    sampler->row_count++;
    sampler->row = sampler->previous;
    sampler->previous = row;
    sampler->previous_is_sample = sampler->overflow.is_active;
    if (sampler->send_at == LOOM_NEVER)
        sampler->send_at = sampler->request->is_one_of_many
                               ? time - time % COMMON_BATCH_PERIOD + COMMON_BATCH_PERIOD
                               : time + BATCH_AGE;
}

static void send_rows(struct loom_sampler *sampler)
{
    bool has_room = sampler->out->size < MAX_BACKLOG;
    loom_row_batch_flush(&sampler->batch, has_room ? sampler->out : NULL, LOOM_RECORD_ROWS);
    sampler->send_at = LOOM_NEVER;
}

/* How many ticks have fallen due by `time`, at which `row` was read. */
static uint64_t ticks_due(const struct loom_sampler *sampler, uint64_t time)
{
    const struct loom_request *request = sampler->request;
    if (request->every)
        return loom_overflow_count(&sampler->overflow, sampler->row + LOOM_ROW_GROUPS) /
               request->every;
    return request->period_ns ? (time - sampler->ticker.start) / request->period_ns : 0;
}

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static bool batch_is_full(const struct loom_sampler *sampler)
{
    return sampler->batch.payload.size >= BATCH_BYTES;
}

/* Returns false if it stopped for a full batch. */
static bool fetch_samples(struct loom_sampler *sampler)
{
    uint64_t time;
    while (!batch_is_full(sampler) &&
           loom_overflow_next(&sampler->overflow, sampler->row + LOOM_ROW_GROUPS, &time))
        add_row(sampler, larger(ticks_due(sampler, time), sampler->previous[LOOM_ROW_TICK] + 1),
                time);
    return !batch_is_full(sampler);
}

static void follow_overflow(struct loom_sampler *sampler, bool thread_is_gone)
{
    if (fetch_samples(sampler) && thread_is_gone)
        loom_overflow_close(&sampler->overflow);
    if (!sampler->overflow.is_active)
        loom_ticker_set_period(&sampler->ticker, POLL_PERIOD);
}

/* The kernel rotates the groups on a timer, and only if the target is on the CPU at that moment.
 * Where the sampler shares that CPU, ticks in step with the timer can stop the rotation for good.
 */
static void keep_groups_turning(struct loom_sampler *sampler, uint64_t time)
{
    const uint64_t *now = sampler->row + LOOM_ROW_GROUPS;
    const uint64_t *before = sampler->previous + LOOM_ROW_GROUPS;
    uint64_t idle = 0;
    LOOM_EACH(struct loom_planned_group, group, sampler->counters.plan) {
        uint64_t waited = now[LOOM_GROUP_WAITING] - before[LOOM_GROUP_WAITING];
        idle =
            3 * idle + (waited && waited == now[LOOM_GROUP_ENABLED] - before[LOOM_GROUP_ENABLED]);
        now += LOOM_GROUP_VALUES + group->members.count;
        before += LOOM_GROUP_VALUES + group->members.count;
    }
    bool is_stuck = idle && idle == sampler->idle_groups;
    if (is_stuck && time - sampler->idle_since < LONGEST_TURN)
        return;
    if (is_stuck)
        loom_ticker_shift(&sampler->ticker);
    sampler->idle_groups = idle;
    sampler->idle_since = time;
}

static void take_tick(struct loom_sampler *sampler)
{
    if (read_settled(sampler, TICK_PATIENCE) < 0)
        return;
    uint64_t now = loom_now();
    uint64_t tick = sampler->request->every ? ticks_due(sampler, now) : sampler->ticker.tick;
    if (sampler->request->period_ns)
        keep_groups_turning(sampler, now);
    if (tick > sampler->previous[LOOM_ROW_TICK])
        add_row(sampler, tick, now);
}

static struct pollfd watch_unwinder(const struct loom_sampler *sampler)
{
    /* While the client lags, the stacks queue up in the unwinder, which counts what it drops. */
    bool has_room = sampler->has_final_row || sampler->out->size < MAX_BACKLOG / 2;
    return (struct pollfd){sampler->unwinder.pid && has_room ? sampler->unwinder.socket : -1,
                           POLLIN};
}

static int end_after_stacks(struct loom_sampler *sampler)
{
    if (sampler->unwinder.pid)
        return 1;
    loom_put_record(sampler->out, LOOM_RECORD_END, &loom_end_schema, &sampler->trailer);
    return 0;
}

static int await_stacks(struct loom_sampler *sampler, struct pollfd *watched, size_t count)
{
    struct pollfd all[1 + LOOM_MAX_WATCHED] = {watch_unwinder(sampler)};
    memcpy(all + 1, watched, count * sizeof *watched);
    poll(all, 1 + count, loom_poll_timeout(sampler->unwinder.give_up_at));
    memcpy(watched, all + 1, count * sizeof *watched);
    loom_unwinder_relay(&sampler->unwinder, sampler->out);
    return end_after_stacks(sampler);
}

static int finish(struct loom_sampler *sampler, struct loom_error *error)
{
    const struct loom_exit end = sampler->target.launch.end;
    while (!fetch_samples(sampler))
        send_rows(sampler);
    send_rows(sampler);
    loom_unwinder_stop(&sampler->unwinder);
    int status = read_settled(sampler, FINAL_PATIENCE);
    if (status < 0)
        return loom_fail_system(error, -status, "read the final counts");

    /* The descendants of a stopped program, and any other target, have run on after its end. */
    bool ended_with_program = sampler->ending == LOOM_ENDED_BY_EXIT &&
                              sampler->target.subject.starts_at_exec && !end.was_outlived;
    uint64_t time = larger(ended_with_program ? end.monotonic_ns : loom_now(),
                           sampler->ticker.start + sampler->previous[LOOM_ROW_TIME] + 1);
    status = loom_put_shortfalls(sampler->out, &sampler->target.launch, &sampler->counters, error);
    if (status < 0)
        return status;
    if (status > 0)
        loom_counters_sum(&sampler->counters, sampler->row + LOOM_ROW_GROUPS);
    struct loom_end trailer = {
        .returncode = end.returncode,
        .ending = sampler->ending,
        .ticks = larger(ticks_due(sampler, time), sampler->previous[LOOM_ROW_TICK]),
        .user_ns = end.user_ns,
        .system_ns = end.system_ns,
        .lost = sampler->overflow.lost,
        .throttled = sampler->overflow.throttled,
        .polling = sampler->overflow.polling,
    };
    if (sampler->overflow.was_full && trailer.polling == LOOM_POLLING_NEVER)
        trailer.lost = larger(trailer.lost, trailer.ticks - sampler->row_count);
    add_row(sampler, trailer.ticks, time);
    loom_row_batch_flush(&sampler->batch, sampler->out, LOOM_RECORD_FINAL_ROW);
    loom_describe_threads(sampler->out, &sampler->target, &sampler->counters);
    sampler->trailer = trailer;
    sampler->has_final_row = true;
    return end_after_stacks(sampler);
}

static void stop_for(struct loom_sampler *sampler, enum loom_ending ending, uint64_t grace_ns)
{
    if (sampler->has_final_row)
        return;
    if (sampler->ending == LOOM_ENDED_BY_EXIT)
        sampler->ending = ending;
    sampler->timeout_at = LOOM_NEVER;
    loom_target_stop(&sampler->target, grace_ns);
}

int loom_sampler_advance(struct loom_sampler *sampler, struct pollfd *watched, size_t count,
                         struct loom_error *error)
{
    if (sampler->has_final_row)
        return await_stacks(sampler, watched, count);
    if (sampler->target.is_over)
        return finish(sampler, error);
    struct pollfd all[WATCH_CALLER + LOOM_MAX_WATCHED] = {
        [WATCH_TARGET] = {loom_target_watch(&sampler->target), POLLIN},
        [WATCH_UNWINDER] = watch_unwinder(sampler),
    };
    memcpy(all + WATCH_CALLER, watched, count * sizeof *watched);
    bool ticked = true;
    bool batch_is_ready = false;
    while (ticked && !batch_is_ready) {
        loom_overflow_watch(&sampler->overflow, all + WATCH_RINGS);
        ticked = loom_ticker_wait(&sampler->ticker, all, WATCH_CALLER + count, sampler->timeout_at);
        if (sampler->request->every && sampler->ticker.period != POLL_PERIOD)
            follow_overflow(sampler, all[WATCH_RINGS].revents & POLLHUP);
        else if (ticked)
            take_tick(sampler);
        batch_is_ready =
            batch_is_full(sampler) || loom_ticker_due(&sampler->ticker) >= sampler->send_at;
    }
    memcpy(watched, all + WATCH_CALLER, count * sizeof *watched);

    if (all[WATCH_UNWINDER].revents)
        loom_unwinder_relay(&sampler->unwinder, sampler->out);
    if (all[WATCH_TARGET].revents && loom_target_listen(&sampler->target, sampler->out, error) < 0)
        return -error->code;
    if (sampler->target.is_over)
        return finish(sampler, error);
    if (batch_is_ready && sampler->send_at != LOOM_NEVER)
        send_rows(sampler);
    if (loom_now() >= sampler->timeout_at)
        stop_for(sampler, LOOM_ENDED_BY_TIMEOUT, GRACE_AFTER_TIMEOUT);
    return 1;
}

void loom_sampler_signal(struct loom_sampler *sampler, int signal)
{
    loom_target_signal(&sampler->target, signal);
}

void loom_sampler_stop(struct loom_sampler *sampler, uint64_t grace_ns)
{
    stop_for(sampler, LOOM_ENDED_BY_REQUEST, grace_ns);
}

void loom_sampler_close(struct loom_sampler *sampler, bool spare_orphans)
{
    if (!sampler)
        return;
    loom_target_close(&sampler->target, spare_orphans);
    loom_unwinder_close(&sampler->unwinder);
    loom_overflow_close(&sampler->overflow);
    loom_counters_close(&sampler->counters);
    loom_ticker_close(&sampler->ticker);
    loom_selection_free(&sampler->selection);
    loom_row_batch_free(&sampler->batch);
    free(sampler->row);
    free(sampler->previous);
    free(sampler);
}
