/* An event as the user named it, and the kernel counters that make it up. */
#ifndef LOOM_EVENTS_EVENT_H
#define LOOM_EVENTS_EVENT_H

#include <linux/perf_event.h>

#include "workload/base/error.h"
#include "workload/events/machine.h"

#define LOOM_MAX_NAME 255
#define LOOM_MAX_PRECISION 3

enum loom_mode {
    LOOM_MODE_USER = 1,
    LOOM_MODE_KERNEL = 2,
    LOOM_MODE_HYPERVISOR = 4,
    LOOM_MODE_ALL = 7,
};

/* Whose events are wanted. */
enum loom_scope {
    LOOM_SCOPE_THREADS,
    LOOM_SCOPE_CGROUP,
    LOOM_SCOPE_MACHINE,
};

enum loom_source_kind {
    LOOM_SOURCE_SOFTWARE, /* needs no counter, so it can join any group and is never multiplexed */
    LOOM_SOURCE_CORE,
    LOOM_SOURCE_OTHER,
};

/* One thing that the kernel counts. Most events have one. A hybrid CPU needs one for each kind of
 * core, and an uncore event one for each box. */
struct loom_source {
    struct perf_event_attr attr; /* says what to count; the modes and the rest come at the open */
    enum loom_source_kind kind;
    const struct loom_pmu *pmu; /* NULL for software, and for the only core PMU */
    const char *cpus;           /* where it counts everything; NULL if it follows the target */
    unsigned term;              /* see struct loom_operand */
    int64_t weight;             /* 0 if only its running time is wanted */
    bool needs_slots; /* one of Intel's top-down shares, which the kernel derives from `slots` */
};

/* It borrows from the machine that resolved it. */
struct loom_event {
    char name[LOOM_MAX_NAME + 1];
    unsigned group;
    const char *generic;
    char unit[32];
    double scale;

    unsigned modes;
    bool modes_chosen;  /* by a modifier, so there is no falling back to user mode */
    bool user_only;     /* it fell back */
    bool needs_kernel;  /* it happens in kernel mode, so in user mode it would be a false 0 */
    bool ignores_modes; /* the clocks run in every mode, whatever is excluded */
    bool host_only;
    bool guest_only;
    bool machine_wide;
    bool on_cpus; /* it is opened on each CPU, for the machine or for a cgroup */
    int cpu;      /* the only one that it counts on, or -1 */
    bool raw_code;
    bool is_preset; /* one of PAPI's, which share a counter with any equal one in their group */

    unsigned precision;   /* the number of p modifiers, for precise_ip */
    bool is_less_precise; /* the machine gives less than that */
    bool needs_pebs;      /* without precise_ip, it would be a false 0 */
    bool has_ibs;         /* with precise_ip, AMD's sampler would take the place of the counter */

    struct loom_list sources;
    unsigned term_count;
    char reason[512]; /* why it can't be counted, and the remedy; without its name */
    char note[256];
};

/* Fills `event` from a name in any accepted spelling (docs/events.md). A real event that this
 * machine lacks is no failure: it gets a reason. Free the event whatever the result. */
int loom_event_resolve(struct loom_event *event, struct loom_machine *machine, const char *name,
                       struct loom_error *error);

/* The same, for other targets than threads. */
int loom_event_resolve_in(struct loom_event *event, struct loom_machine *machine, const char *name,
                          enum loom_scope scope, struct loom_error *error);

void loom_event_free(struct loom_event *event);

/* Adds to the modes that the user has asked for. */
void loom_event_choose_modes(struct loom_event *event, unsigned modes);

/* Gives the reason why it can't be counted, unless it has one. */
void loom_event_refuse(struct loom_event *event, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void loom_event_refuse_without_pmu(struct loom_event *event);

static inline bool loom_event_is_usable(const struct loom_event *event)
{
    return event->reason[0] == '\0';
}

#endif
