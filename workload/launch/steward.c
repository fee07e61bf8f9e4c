#include "workload/launch/steward.h"

#include "workload/base/clock.h"

#define REST (10 * LOOM_MILLISECOND)

/* Short enough to find a Python's arguments before it ends. */
#define REST_WITH_CODE (2 * LOOM_MILLISECOND)

void loom_steward_open(struct loom_steward *steward, int pid, bool is_counted,
                       const struct loom_probe_settings *settings, struct loom_losses *losses)
{
    steward->broker = loom_broker_open(settings, losses);
    steward->absentees = (struct loom_absentees){settings, losses, is_counted};
    loom_census_open(&steward->census, pid, loom_absentees_need_code(settings));
}

uint64_t loom_steward_watch(const struct loom_steward *steward,
                            struct pollfd watched[LOOM_STEWARD_WATCHED])
{
    bool rests = loom_now() < steward->rest_until || steward->census.waiting.count;
    watched[0] = (struct pollfd){loom_broker_watch(steward->broker), POLLIN};
    watched[1] = (struct pollfd){rests ? -1 : loom_census_watch(&steward->census), POLLIN};
    return rests ? steward->rest_until : loom_absentees_deadline(&steward->absentees);
}

static void take(void *context, const struct loom_sighting *seen)
{
    struct loom_steward *steward = context;
    if (seen->kind == LOOM_SAW_EXEC)
        loom_broker_note_exec(steward->broker, seen->pid, seen->time);
    loom_absentees_see(&steward->absentees, seen);
    steward->rest_until =
        loom_now() +
        (loom_absentees_need_code(steward->absentees.settings) ? REST_WITH_CODE : REST);
}

/* In this order, a stream is known before the exec that ends it, and that before it is settled. */
void loom_steward_attend(struct loom_steward *steward)
{
    uint64_t time = loom_now();
    loom_broker_attend(steward->broker);
    loom_census_read(&steward->census, time, take, steward);
    loom_broker_settle(steward->broker);
    loom_absentees_review(&steward->absentees, time);
}

void loom_steward_finish(struct loom_steward *steward)
{
    /* The broker takes only so much at a time. */
    struct pollfd busy = {loom_broker_watch(steward->broker), POLLIN};
    uint64_t give_up = loom_now() + LOOM_SECOND;
    do
        loom_steward_attend(steward);
    while (poll(&busy, 1, 0) > 0 && loom_now() < give_up);
    loom_absentees_finish(&steward->absentees);
}
