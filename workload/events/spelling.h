/* Private to this folder: what the families of event names have in common. */
#ifndef LOOM_EVENTS_SPELLING_H
#define LOOM_EVENTS_SPELLING_H

#include "workload/events/event.h"

/* A name on its way to becoming an event. */
struct loom_lookup {
    struct loom_machine *machine;
    struct loom_event *event;
    struct loom_error *error;
    int64_t weight; /* of the sources that are added next */
};

/* Each of these takes a name without its modifiers. It returns 1 if the name is of its family (the
 * event then has sources or a reason), 0 if it is not, or -errno. */
int loom_lookup_papi(struct loom_lookup *lookup, const char *name);
int loom_lookup_native(struct loom_lookup *lookup, const char *name); /* generic, or those below */
int loom_lookup_breakpoint(struct loom_lookup *lookup, const char *name);
int loom_lookup_sysfs(struct loom_lookup *lookup, const char *name);
int loom_lookup_sysfs_alias(struct loom_lookup *lookup, const char *name);
int loom_lookup_libpfm(struct loom_lookup *lookup, const char *name);
int loom_lookup_tracepoint(struct loom_lookup *lookup, const char *name);

/* Adds `attr` to the event, on every PMU that has to count it. `pmu` is the one that the name
 * picked, or NULL. Returns 1 or -errno. */
int loom_lookup_place(struct loom_lookup *lookup, const struct perf_event_attr *attr,
                      const struct loom_pmu *pmu);

/* The event was placed on each kind of core in turn, from `term` on: makes one term of those. */
void loom_lookup_join_cores(struct loom_lookup *lookup, unsigned term);

/* Whether libpfm4 has a table for this CPU's cores whose name matches one of `patterns`, which are
 * separated by spaces. */
bool loom_libpfm_cpu_is(const char *patterns);

/* Fails with "'NAME' is not a valid event: " and the rest. */
int loom_lookup_invalid(struct loom_lookup *lookup, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* One name that a family offers. The strings last until the visitor returns. */
struct loom_name {
    const char *name;
    const char *pmu;
    const char *description;
    const char *const *aliases; /* ends with NULL, or is NULL */
    const char *mask;           /* if it is a unit mask of the event visited before */
};

struct loom_visitor {
    void (*visit)(void *context, const struct loom_name *name);
    void *context;
};

void loom_visit_generic(const struct loom_visitor *visitor);
void loom_visit_sysfs(struct loom_machine *machine, const struct loom_visitor *visitor);
void loom_visit_libpfm(const struct loom_visitor *visitor);
void loom_visit_tracepoints(struct loom_machine *machine, const struct loom_visitor *visitor);
void loom_visit_papi(bool all, const struct loom_visitor *visitor);

/* Visits every family. Two are costly, and come only if `wish`, a name or pattern, hints at them:
 * the thousands of tracepoints for a colon, and the presets that need libpapi for "papi". */
void loom_visit_names(struct loom_machine *machine, const char *wish,
                      const struct loom_visitor *visitor);

/* Writes the known names that are nearest to `name`, separated by commas, or nothing. */
void loom_suggest(struct loom_machine *machine, const char *name, char *text, size_t size);

#endif
