/* perf_event_open(2), in the widest modes that the kernel permits. */
#ifndef LOOM_EVENTS_OPEN_H
#define LOOM_EVENTS_OPEN_H

#include "workload/events/event.h"

/* The arguments of the system call. */
struct loom_site {
    int pid;
    int cpu;
    int leader;
    unsigned long flags;
};

/* Opens `attr`, which is one of the event's sources with the caller's options added. If kernel mode
 * is refused and the user did not ask for it, the event becomes user-only. A precision that is
 * refused is lowered. Returns a close-on-exec descriptor or -errno. */
int loom_event_open(struct loom_event *event, const struct perf_event_attr *attr,
                    struct loom_site site);

/* Opens `source` alone, on the calling thread or its first CPU, and closes it. Returns 0 or
 * -errno. */
int loom_source_try(struct loom_event *event, const struct loom_source *source);

/* Gives the event the reason why the kernel answered `code`. */
void loom_event_explain(struct loom_event *event, const struct loom_source *source,
                        struct loom_machine *machine, int code);

/* Whether the system call never reaches the kernel's own checks. */
bool loom_call_is_blocked(void);

/* kernel.perf_event_paranoid, or 0 if it can't be read. */
long loom_paranoid_level(void);

#endif
