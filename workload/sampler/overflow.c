#include "workload/sampler/overflow.h"

#include "workload/base/anchor.h"
#include "workload/base/clock.h"
#include "workload/counters/fit.h"
#include "workload/record/rows.h"

/* What an ordinary user may lock for each CPU, by default. */
#define RING_BYTES (512 << 10)
#define WAKE_AT_BYTES (16 << 10)

struct sample {
    struct perf_event_header header;
    uint64_t time;
    uint64_t read[];
};

struct task {
    struct perf_event_header header;
    uint32_t ids[4];
    uint64_t time;
};

static const struct perf_event_attr ON_EXEC = {.disabled = 1,
                                               .enable_on_exec = 1,
                                               .watermark = 1,
                                               .use_clockid = 1,
                                               .clockid = CLOCK_MONOTONIC};

/* A preset may share the counter of another event. */
static bool counts_trigger(const struct loom_overflow *overflow,
                           const struct loom_planned_group *group, const struct loom_member *member)
{
    return loom_plan_weight(group, member, overflow->trigger) != 0;
}

/* False unless all members follow the target, and one group can hold them. */
static bool list_members(const struct loom_overflow *overflow, struct loom_list *members)
{
    if (overflow->trigger->sources.count != 1 ||
        !loom_list_add(members, sizeof(struct loom_member)))
        return false;
    LOOM_EACH(struct loom_planned_group, group, overflow->counters->plan) {
        LOOM_EACH(struct loom_member, member, group->members) {
            struct loom_member *slot = counts_trigger(overflow, group, member)
                                           ? members->items
                                           : loom_list_add(members, sizeof *slot);
            if (!slot || group->cpus || member->source->pmu)
                return false;
            *slot = *member;
        }
    }
    return true;
}

/* A copy that took turns with the real counters would make estimates of both. */
static bool fits_twice(const struct loom_list *members)
{
    size_t size = members->count * sizeof(struct loom_member);
    struct loom_bytes twice = {0};
    loom_bytes_append(&twice, members->items, size);
    loom_bytes_append(&twice, members->items, size);
    bool fits = !twice.failed && loom_fit_together((const void *)twice.data, 2 * members->count);
    loom_bytes_free(&twice);
    return fits;
}

static bool open_copy(struct loom_overflow *overflow, uint64_t period, struct loom_site site)
{
    struct loom_list members = {0};
    struct perf_event_attr options = ON_EXEC;
    options.sample_period = period;
    options.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_READ;
    options.wakeup_watermark = WAKE_AT_BYTES;
    bool opened =
        list_members(overflow, &members) && fits_twice(&members) &&
        loom_group_open(&overflow->copy, members.items, members.count, &options, site) == 0;
    loom_list_free(&members);
    return opened && loom_ring_open(&overflow->samples, overflow->copy.fds[0], RING_BYTES) == 0;
}

/* It has a ring of its own, which wakes the sampler at once and can't be filled by samples. */
static bool open_fork_watch(struct loom_overflow *overflow, struct loom_site site)
{
    struct loom_event event = {.modes = LOOM_MODE_USER};
    struct loom_source dummy = {
        .attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY}};
    struct loom_member member = {&event, &dummy};
    struct perf_event_attr options = ON_EXEC;
    options.task = 1;
    options.wakeup_watermark = 1;
    return loom_group_open(&overflow->fork_watch, &member, 1, &options, site) == 0 &&
           loom_ring_open(&overflow->forks, overflow->fork_watch.fds[0], 0) == 0;
}

static bool give_up(struct loom_overflow *overflow, enum loom_polling cause)
{
    overflow->polling = cause;
    loom_overflow_close(overflow);
    return false;
}

void loom_overflow_open(struct loom_overflow *overflow, const struct loom_counters *counters,
                        const struct loom_event *trigger, uint64_t period, int pid)
{
    struct loom_site site = {.pid = pid, .cpu = -1};
    *overflow = (struct loom_overflow){
        .counters = counters, .trigger = trigger, .valid_until = LOOM_NEVER, .is_active = true};
    overflow->clock_offset = loom_kernel_clock_offset();
    if (!pid || !open_fork_watch(overflow, site) || !open_copy(overflow, period, site))
        give_up(overflow, LOOM_POLLING_FOR_REFUSAL);
}

void loom_overflow_watch(const struct loom_overflow *overflow, struct pollfd *watched)
{
    watched[0] = (struct pollfd){overflow->is_active ? overflow->copy.fds[0] : -1, POLLIN};
    watched[1] = (struct pollfd){overflow->is_active ? overflow->fork_watch.fds[0] : -1, POLLIN};
}

static void unpack(const struct loom_overflow *overflow, const uint64_t *read, uint64_t *reading)
{
    const uint64_t *follower = read + LOOM_READ_VALUES + 1;
    LOOM_EACH(struct loom_planned_group, group, overflow->counters->plan) {
        *reading++ = read[LOOM_READ_ENABLED];
        *reading++ = 0;
        LOOM_EACH(struct loom_member, member, group->members)
            *reading++ =
                counts_trigger(overflow, group, member) ? read[LOOM_READ_VALUES] : *follower++;
    }
}

static void notice_forks(struct loom_overflow *overflow)
{
    const struct perf_event_header *record;
    while (overflow->valid_until == LOOM_NEVER && (record = loom_ring_next(&overflow->forks)))
        if (record->type == PERF_RECORD_FORK)
            overflow->valid_until = ((const struct task *)record)->time;
}

bool loom_overflow_next(struct loom_overflow *overflow, uint64_t *reading, uint64_t *time)
{
    while (overflow->is_active) {
        const struct perf_event_header *record = loom_ring_next(&overflow->samples);
        /* After the sample, so that no fork before it goes unseen. */
        bool knew_of_fork = overflow->valid_until != LOOM_NEVER;
        notice_forks(overflow);
        if (!record && overflow->valid_until == LOOM_NEVER)
            return false;
        if (!record && knew_of_fork)
            return give_up(overflow, LOOM_POLLING_FOR_THREADS);
        if (!record)
            continue;

        const struct sample *sample = (const void *)record;
        if (record->type == PERF_RECORD_LOST) {
            overflow->lost += loom_ring_lost(record);
        } else if (record->type == PERF_RECORD_THROTTLE) {
            /* A throttled counter stands still, so the copy has fallen behind for good. */
            overflow->throttled++;
            return give_up(overflow, LOOM_POLLING_FOR_THROTTLING);
        } else if (record->type == PERF_RECORD_SAMPLE) {
            if (sample->time > overflow->valid_until)
                return give_up(overflow, LOOM_POLLING_FOR_THREADS);
            if (sample->read[LOOM_READ_RUNNING] < sample->read[LOOM_READ_ENABLED])
                return give_up(overflow, LOOM_POLLING_FOR_REFUSAL);
            overflow->was_full |= overflow->samples.most_waiting + 2 * (uint64_t)record->size >=
                                  overflow->samples.size;
            unpack(overflow, sample->read, reading);
            *time = sample->time + overflow->clock_offset;
            return true;
        }
    }
    return false;
}

uint64_t loom_overflow_count(const struct loom_overflow *overflow, const uint64_t *reading)
{
    uint64_t count = 0;
    LOOM_EACH(struct loom_planned_group, group, overflow->counters->plan) {
        reading += LOOM_GROUP_VALUES;
        LOOM_EACH(struct loom_member, member, group->members)
            count += *reading++ * (uint64_t)loom_plan_weight(group, member, overflow->trigger);
    }
    return (int64_t)count < 0 ? 0 : count;
}

void loom_overflow_close(struct loom_overflow *overflow)
{
    overflow->is_active = false;
    loom_ring_close(&overflow->samples);
    loom_ring_close(&overflow->forks);
    loom_group_close(&overflow->copy);
    loom_group_close(&overflow->fork_watch);
}
