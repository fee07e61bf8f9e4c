#include "workload/launch/supervisor.h"

#include "workload/base/clock.h"

#define REST (10 * LOOM_MILLISECOND)

/* Short enough to find a Python's arguments before it ends. */
#define REST_WITH_CODE (2 * LOOM_MILLISECOND)

void loom_supervisor_open(struct loom_supervisor *supervisor, int pid, bool is_counted,
                          const struct loom_probe_settings *settings, struct loom_losses *losses)
{
    supervisor->broker = loom_broker_open(settings, losses);
    supervisor->missing = (struct loom_missing_processes){settings, losses, is_counted};
    loom_census_open(&supervisor->census, pid, loom_missing_processes_need_code(settings));
}

uint64_t loom_supervisor_watch(const struct loom_supervisor *supervisor,
                               struct pollfd watched[LOOM_SUPERVISOR_WATCHED])
{
    bool rests = loom_now() < supervisor->rest_until || supervisor->census.waiting.count;
    watched[0] = (struct pollfd){loom_broker_watch(supervisor->broker), POLLIN};
    watched[1] = (struct pollfd){rests ? -1 : loom_census_watch(&supervisor->census), POLLIN};
    return rests ? supervisor->rest_until : loom_missing_processes_deadline(&supervisor->missing);
}

static void take(void *context, const struct loom_sighting *seen)
{
    struct loom_supervisor *supervisor = context;
    if (seen->kind == LOOM_SAW_EXEC)
        loom_broker_note_exec(supervisor->broker, seen->pid, seen->time);
    loom_missing_processes_see(&supervisor->missing, seen);
    supervisor->rest_until =
        loom_now() +
        (loom_missing_processes_need_code(supervisor->missing.settings) ? REST_WITH_CODE : REST);
}

/* In this order, a stream is known before the exec that ends it, and that before it is settled. */
void loom_supervisor_attend(struct loom_supervisor *supervisor)
{
    uint64_t time = loom_now();
    loom_broker_attend(supervisor->broker);
    loom_census_read(&supervisor->census, time, take, supervisor);
    loom_broker_settle(supervisor->broker);
    loom_missing_processes_review(&supervisor->missing, time);
}

void loom_supervisor_finish(struct loom_supervisor *supervisor)
{
    /* The broker takes only so much at a time. */
    struct pollfd busy = {loom_broker_watch(supervisor->broker), POLLIN};
    uint64_t give_up = loom_now() + LOOM_SECOND;
    do
        loom_supervisor_attend(supervisor);
    while (poll(&busy, 1, 0) > 0 && loom_now() < give_up);
    loom_missing_processes_finish(&supervisor->missing);
}
