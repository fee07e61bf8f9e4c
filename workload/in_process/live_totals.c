#include "workload/in_process/live_totals.h"

#include <stdlib.h>

#include "workload/analysis/marks/tally.h"
#include "workload/in_process/child_watch.h"
#include "workload/probe/probe.h"

struct loom_live_totals {
    struct loom_probe *probe;
    struct loom_tally *tally;
    struct loom_child_watch *watch; /* only for a recording */
};

static void observe(void *tally, const struct loom_frame *frame)
{
    loom_tally_take(tally, frame);
}

struct loom_live_totals *loom_live_totals_open(struct loom_probe_settings *settings, bool strict,
                                               struct loom_destination *destination,
                                               struct loom_error *error)
{
    struct loom_live_totals *live = calloc(1, sizeof *live);
    if (live && destination->path)
        live->watch = loom_child_watch_open(&settings->calls);
    if (live && (live->tally = loom_tally_new(NULL, NULL)))
        live->probe =
            loom_probe_open(settings, strict, destination->path ? destination : NULL,
                            settings->calls.is_wanted ? NULL : observe, live->tally, error);
    else
        loom_fail_memory(error);
    if (live && live->probe)
        return live;
    loom_live_totals_free(live);
    return NULL;
}

struct inquiry {
    struct loom_tally *tally;
    bool resets;
    struct loom_process_regions *report;
    int status;
};

static void answer(void *argument)
{
    struct inquiry *inquiry = argument;
    inquiry->status = loom_tally_report(inquiry->tally, inquiry->report);
    if (inquiry->resets)
        loom_tally_reset(inquiry->tally);
}

int loom_live_totals_report(struct loom_live_totals *live, bool resets,
                            struct loom_process_regions *report, struct loom_error *error)
{
    struct inquiry inquiry = {live->tally, resets, report};
    loom_probe_inspect(live->probe, answer, &inquiry);
    return inquiry.status < 0 ? loom_fail_memory(error) : 0;
}

int loom_live_totals_stop(struct loom_live_totals *live, struct loom_error *error)
{
    return loom_probe_stop(live->probe, loom_child_watch_finish(live->watch), error);
}

void loom_live_totals_free(struct loom_live_totals *live)
{
    if (live) {
        loom_child_watch_free(live->watch);
        loom_probe_free(live->probe);
        loom_tally_free(live->tally);
    }
    free(live);
}
