/* Turns terms such as "event=0x3c,edge" into a PMU's code, by the formats that it has in sysfs. */
#ifndef LOOM_EVENTS_ENCODING_H
#define LOOM_EVENTS_ENCODING_H

#include "workload/events/event.h"
#include "workload/events/generic.h"

#define LOOM_LONGEST_TERMS 512

struct loom_encoding {
    struct loom_machine *machine;
    const struct loom_pmu *pmu;
    const char *terms; /* as the user gave them */
    struct perf_event_attr attr;
    char alias[LOOM_MAX_NAME + 1];      /* the named event among the terms, in the PMU's spelling */
    const struct loom_generic *generic; /* that event, if it is one of the kernel's */
    bool has_other_terms;               /* the user's, beside the named event */
    char problem[2 * LOOM_LONGEST_TERMS];
};

/* If it returns false, `encoding` has the problem. */
bool loom_encode(struct loom_encoding *encoding, struct loom_machine *machine,
                 const struct loom_pmu *pmu, const char *terms);

/* Encodes a PMU's named event into `attr`. False if the PMU has none of that name. */
bool loom_encode_alias(struct loom_machine *machine, const struct loom_pmu *pmu, const char *alias,
                       struct perf_event_attr *attr);

#endif
