#include "workload/in_process/live_totals.h"

#include <stdlib.h>

#include "workload/analysis/marks/tally.h"
#include "workload/in_process/lookout.h"
#include "workload/probe/probe.h"

struct loom_gauge {
    struct loom_probe *probe;
    struct loom_tally *tally;
    struct loom_lookout *lookout; /* only for a recording */
};

static void observe(void *tally, const struct loom_frame *frame)
{
    loom_tally_take(tally, frame);
}

struct loom_gauge *loom_gauge_open(struct loom_probe_settings *settings, bool strict,
                                   struct loom_destination *destination, struct loom_error *error)
{
    struct loom_gauge *gauge = calloc(1, sizeof *gauge);
    if (gauge && destination->path)
        gauge->lookout = loom_lookout_open(&settings->calls);
    if (gauge && (gauge->tally = loom_tally_new(NULL, NULL)))
        gauge->probe =
            loom_probe_open(settings, strict, destination->path ? destination : NULL,
                            settings->calls.is_wanted ? NULL : observe, gauge->tally, error);
    else
        loom_fail_memory(error);
    if (gauge && gauge->probe)
        return gauge;
    loom_gauge_free(gauge);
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

int loom_gauge_report(struct loom_gauge *gauge, bool resets, struct loom_process_regions *report,
                      struct loom_error *error)
{
    struct inquiry inquiry = {gauge->tally, resets, report};
    loom_probe_inspect(gauge->probe, answer, &inquiry);
    return inquiry.status < 0 ? loom_fail_memory(error) : 0;
}

int loom_gauge_stop(struct loom_gauge *gauge, struct loom_error *error)
{
    return loom_probe_stop(gauge->probe, loom_lookout_finish(gauge->lookout), error);
}

void loom_gauge_free(struct loom_gauge *gauge)
{
    if (gauge) {
        loom_lookout_free(gauge->lookout);
        loom_probe_free(gauge->probe);
        loom_tally_free(gauge->tally);
    }
    free(gauge);
}
