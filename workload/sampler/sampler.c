#include "workload/sampler/sampler.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "workload/record/rows.h"
#include "workload/sampler/describe.h"
#include "workload/sampler/ticker.h"

/* A batch of rows is sent when it is this large, or before its first row is this old. */
#define BATCH_BYTES (32 << 10)
#define BATCH_AGE (50 * LOOM_MILLISECOND)

#define GRACE_AFTER_TIMEOUT LOOM_SECOND

/* How long to go on reading while threads that start or end keep the kernel from answering. */
#define TICK_PATIENCE (20 * LOOM_MICROSECOND)
#define FINAL_PATIENCE (5 * LOOM_SECOND)

enum { WATCH_TIMER, WATCH_KEEPER, WATCH_CALLER };

struct loom_sampler {
    const struct loom_request *request;
    struct loom_bytes *out;
    struct loom_machine machine;
    struct loom_list events;
    struct loom_launch launch;
    struct loom_counters counters;
    struct loom_ticker ticker;
    enum loom_ending ending;

    uint64_t *row;
    uint64_t *previous;
    struct loom_row_batch batch;
    uint64_t send_at;    /* LOOM_NEVER while the batch is empty */
    uint64_t timeout_at; /* LOOM_NEVER if there is none, or it has passed */
};

static int resolve_events(struct loom_sampler *sampler, struct loom_error *error)
{
    LOOM_EACH(struct loom_wanted, wanted, sampler->request->events) {
        struct loom_event *event = loom_list_add(&sampler->events, sizeof *event);
        int status = event ? loom_event_resolve(event, &sampler->machine, wanted->name, error)
                           : loom_fail_memory(error);
        if (status < 0 || !event)
            return status;
        event->group = (unsigned)wanted->group;
    }
    return 0;
}

static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static int allocate_rows(struct loom_sampler *sampler, struct loom_error *error)
{
    size_t width = LOOM_ROW_GROUPS + sampler->counters.width;
    if (width > LOOM_MAX_ROW_WIDTH)
        return loom_fail(error, LOOM_FAULT_ARGUMENT, E2BIG,
                         "These events need %zu values a row on this machine, and the limit is "
                         "%d. Count fewer events.",
                         width, LOOM_MAX_ROW_WIDTH);
    sampler->row = calloc(width, sizeof *sampler->row);
    sampler->previous = calloc(width, sizeof *sampler->previous);
    if (!sampler->row || !sampler->previous || !loom_row_batch_init(&sampler->batch, width))
        return loom_fail_memory(error);
    return 0;
}

static int prepare(struct loom_sampler *sampler, const int stdio[3], struct loom_error *error)
{
    const struct loom_request *request = sampler->request;
    if (loom_request_check(request, error) < 0 || resolve_events(sampler, error) < 0 ||
        loom_launch_prepare(&sampler->launch, request->programs.items, stdio, error) < 0)
        return -error->code;

    /* Only now, so that the target keeps the limit that it would have had. */
    raise_descriptor_limit();
    int status = loom_ticker_open(&sampler->ticker, request->period_ns);
    if (status < 0)
        return loom_fail_system(error, -status, "create a timer");
    if (loom_counters_open(&sampler->counters, &sampler->events, &sampler->machine,
                           sampler->launch.pid, error) < 0 ||
        loom_require_events(&sampler->events, request->strict, error) < 0 ||
        allocate_rows(sampler, error) < 0)
        return -error->code;
    loom_describe_run(sampler->out, request, &sampler->events, &sampler->counters);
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
        .launch = {.keeper = -1, .gate = -1},
        .ticker = {.timer = -1},
        .send_at = LOOM_NEVER,
        .timeout_at = LOOM_NEVER,
    };
    loom_machine_init(&sampler->machine, "/sys");
    if (prepare(sampler, stdio, error) == 0)
        return sampler;
    loom_sampler_close(sampler, false);
    return NULL;
}

int loom_sampler_start(struct loom_sampler *sampler, struct loom_error *error)
{
    loom_counters_start(&sampler->counters);
    int status = loom_launch_start(&sampler->launch, &sampler->ticker.start, error);
    if (status < 0)
        return status;
    if (sampler->request->timeout_ns)
        sampler->timeout_at = sampler->ticker.start + sampler->request->timeout_ns;
    struct loom_started started = {(uint64_t)sampler->launch.pid, sampler->ticker.start};
    loom_put_record(sampler->out, LOOM_RECORD_STARTED, &loom_started_schema, &started);
    return 0;
}

static bool went_back(const struct loom_sampler *sampler)
{
    const uint64_t *now = sampler->row + LOOM_ROW_GROUPS;
    const uint64_t *before = sampler->previous + LOOM_ROW_GROUPS;
    LOOM_EACH(struct loom_planned_group, group, sampler->counters.plan) {
        size_t width = LOOM_GROUP_VALUES + group->members.count;
        for (size_t i = LOOM_GROUP_VALUES; i < width; i++)
            if (now[i] < before[i])
                return true;
        now += width;
        before += width;
    }
    return false;
}

/* The kernel hands an ending thread's counts to its parent one event at a time. A read in between
 * fails, or lacks that thread's share of some events. */
static int read_settled(struct loom_sampler *sampler, uint64_t patience)
{
    for (uint64_t give_up = 0;;) {
        int status = loom_counters_read(&sampler->counters, sampler->row + LOOM_ROW_GROUPS);
        if (status == 0 && went_back(sampler))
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
    row[LOOM_ROW_TIME] = time - sampler->ticker.start;
    if (row[LOOM_ROW_TIME] < earliest)
        row[LOOM_ROW_TIME] = earliest;
    loom_row_batch_add(&sampler->batch, row);
    sampler->row = sampler->previous;
    sampler->previous = row;
    if (sampler->send_at == LOOM_NEVER)
        sampler->send_at = time + BATCH_AGE;
}

static void send_rows(struct loom_sampler *sampler)
{
    bool has_room = sampler->out->size < LOOM_MAX_BACKLOG;
    loom_row_batch_flush(&sampler->batch, has_room ? sampler->out : NULL, LOOM_RECORD_ROWS);
    sampler->send_at = LOOM_NEVER;
}

/* Returns whether the batch is ready to be sent. */
static bool take_tick(struct loom_sampler *sampler)
{
    int status = read_settled(sampler, TICK_PATIENCE);
    uint64_t now = loom_now();
    if (status == 0)
        add_row(sampler, sampler->ticker.tick, now);
    return sampler->batch.payload.size >= BATCH_BYTES ||
           now + sampler->ticker.period >= sampler->send_at;
}

static int finish(struct loom_sampler *sampler, struct loom_error *error)
{
    struct loom_exit end;
    send_rows(sampler);
    int status = loom_launch_wait(&sampler->launch, &end, error);
    if (status < 0)
        return status;
    status = read_settled(sampler, FINAL_PATIENCE);
    if (status < 0)
        return loom_fail_system(error, -status, "read the final counts");

    /* The descendants of a stopped target may have run on after its own end. */
    uint64_t time = sampler->ending == LOOM_ENDED_BY_EXIT ? end.monotonic_ns : loom_now();
    uint64_t period = sampler->ticker.period;
    uint64_t ticks = period ? (time - sampler->ticker.start) / period : 0;
    if (ticks < sampler->ticker.tick)
        ticks = sampler->ticker.tick;
    add_row(sampler, ticks, time);
    loom_row_batch_flush(&sampler->batch, sampler->out, LOOM_RECORD_FINAL_ROW);
    struct loom_end trailer = {end.returncode, sampler->ending, ticks, end.user_ns, end.system_ns};
    loom_put_record(sampler->out, LOOM_RECORD_END, &loom_end_schema, &trailer);
    return 0;
}

static void stop_for(struct loom_sampler *sampler, enum loom_ending ending, uint64_t grace_ns)
{
    if (sampler->ending == LOOM_ENDED_BY_EXIT)
        sampler->ending = ending;
    sampler->timeout_at = LOOM_NEVER;
    loom_launch_stop(&sampler->launch, grace_ns);
}

int loom_sampler_advance(struct loom_sampler *sampler, struct pollfd *watched, size_t count,
                         struct loom_error *error)
{
    struct pollfd all[WATCH_CALLER + LOOM_MAX_WATCHED] = {
        [WATCH_KEEPER] = {sampler->launch.keeper, POLLIN},
    };
    memcpy(all + WATCH_CALLER, watched, count * sizeof *watched);
    bool batch_is_ready = false;
    while (!batch_is_ready &&
           loom_ticker_wait(&sampler->ticker, all, WATCH_CALLER + count, sampler->timeout_at))
        batch_is_ready = take_tick(sampler);
    memcpy(watched, all + WATCH_CALLER, count * sizeof *watched);

    if (all[WATCH_KEEPER].revents)
        return finish(sampler, error);
    if (batch_is_ready)
        send_rows(sampler);
    if (loom_now() >= sampler->timeout_at)
        stop_for(sampler, LOOM_ENDED_BY_TIMEOUT, GRACE_AFTER_TIMEOUT);
    return 1;
}

void loom_sampler_signal(struct loom_sampler *sampler, int signal)
{
    loom_launch_signal(&sampler->launch, signal);
}

void loom_sampler_stop(struct loom_sampler *sampler, uint64_t grace_ns)
{
    stop_for(sampler, LOOM_ENDED_BY_REQUEST, grace_ns);
}

void loom_sampler_close(struct loom_sampler *sampler, bool spare_orphans)
{
    if (!sampler)
        return;
    loom_launch_close(&sampler->launch, spare_orphans);
    loom_counters_close(&sampler->counters);
    loom_ticker_close(&sampler->ticker);
    LOOM_EACH(struct loom_event, event, sampler->events)
        loom_event_free(event);
    loom_list_free(&sampler->events);
    loom_machine_free(&sampler->machine);
    loom_row_batch_free(&sampler->batch);
    free(sampler->row);
    free(sampler->previous);
    free(sampler);
}
