#include "workload/events/catalogue.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "workload/base/text.h"
#include "workload/events/open.h"
#include "workload/events/spelling.h"

/* clang-format off */
LOOM_SCHEMA(loom_entry,
    LOOM_FIELD(1, TEXT, loom_entry, name),
    LOOM_FIELD(2, TEXT, loom_entry, pmu),
    LOOM_FIELD(3, TEXT, loom_entry, description),
    LOOM_FIELD(4, TEXT, loom_entry, mask),
    LOOM_FIELD(5, TEXT, loom_entry, unit),
    LOOM_FIELD(6, TEXT, loom_entry, reason),
    LOOM_FIELD(7, TEXTS, loom_entry, aliases),
    LOOM_FIELD(8, UNSIGNED, loom_entry, hardware),
    LOOM_FIELD(9, UNSIGNED, loom_entry, user_only),
    LOOM_FIELD(10, UNSIGNED, loom_entry, machine_wide));

LOOM_SCHEMA(loom_catalogue,
    LOOM_ITEMS(1, loom_entry, loom_catalogue, entries));
/* clang-format on */

struct listing {
    struct loom_machine machine;
    char glob[LOOM_MAX_NAME + 3];
    bool event_matched; /* the one to which the unit masks that follow belong */
    struct loom_catalogue *catalogue;
    struct loom_error *error;
    int status;

    /* Closing a tracepoint waits tens of milliseconds for RCU, so the first of each kind (in
     * kernel mode or not) answers for the rest. */
    struct {
        bool tried;
        int status;
        bool user_only;
    } tracepoints[2];
};

static int try_source(struct listing *listing, struct loom_event *event,
                      const struct loom_source *source)
{
    if (source->attr.type != PERF_TYPE_TRACEPOINT)
        return loom_source_try(event, source);
    size_t kind = event->needs_kernel;
    if (!listing->tracepoints[kind].tried) {
        listing->tracepoints[kind].tried = true;
        listing->tracepoints[kind].status = loom_source_try(event, source);
        listing->tracepoints[kind].user_only = event->user_only;
    }
    event->user_only = listing->tracepoints[kind].user_only;
    return listing->tracepoints[kind].status;
}

static char *copy_unless_empty(struct listing *listing, const char *text)
{
    char *copy = text && *text ? strdup(text) : NULL;
    if (text && *text && !copy)
        listing->status = loom_fail_memory(listing->error);
    return copy;
}

static void add_entry(struct listing *listing, const struct loom_name *name,
                      struct loom_event *event)
{
    bool hardware = false;
    LOOM_EACH(struct loom_source, source, event->sources) {
        int code = loom_event_is_usable(event) ? -try_source(listing, event, source) : 0;
        if (loom_is_exhaustion(code))
            listing->status = loom_fail_system(listing->error, code, "try the events");
        else if (code)
            loom_event_explain(event, source, &listing->machine, code);
        hardware |= source->kind != LOOM_SOURCE_SOFTWARE;
    }

    struct loom_entry *entry = loom_list_add(&listing->catalogue->entries, sizeof *entry);
    if (!entry) {
        listing->status = loom_fail_memory(listing->error);
        return;
    }
    *entry = (struct loom_entry){
        .name = copy_unless_empty(listing, name->name),
        .pmu = copy_unless_empty(listing, name->pmu),
        .description = copy_unless_empty(listing, name->description),
        .mask = copy_unless_empty(listing, name->mask),
        .unit = copy_unless_empty(listing, event->unit),
        .reason = copy_unless_empty(listing, event->reason),
        .hardware = hardware,
        .user_only = event->user_only,
        .machine_wide = event->machine_wide,
    };
    for (const char *const *alias = name->aliases; alias && *alias; alias++)
        loom_strings_add(&entry->aliases, *alias, LOOM_MAX_NAME);
}

static bool matches(const struct listing *listing, const char *text)
{
    return text && fnmatch(listing->glob, text, FNM_CASEFOLD) == 0;
}

static void visit(void *context, const struct loom_name *name)
{
    struct listing *listing = context;
    bool wanted = matches(listing, name->name) || matches(listing, name->description);
    for (const char *const *alias = name->aliases; alias && *alias; alias++)
        wanted |= matches(listing, *alias);
    if (!name->mask)
        listing->event_matched = wanted;
    if (listing->status < 0 || !(wanted || listing->event_matched))
        return;

    /* A mask that matches by itself stands as an event of its own. */
    struct loom_name listed = *name;
    if (!listing->event_matched)
        listed.mask = NULL;
    struct loom_event event;
    struct loom_error problem;
    if (loom_event_resolve(&event, &listing->machine, name->name, &problem) < 0) {
        const char *cause = strstr(problem.message, ": ");
        loom_event_refuse(&event, "%s", cause ? cause + 2 : problem.message);
    }
    add_entry(listing, &listed, &event);
    loom_event_free(&event);
}

int loom_catalogue_search(const char *pattern, struct loom_catalogue *catalogue,
                          struct loom_error *error)
{
    struct listing listing = {.catalogue = catalogue, .error = error};
    if (strlen(pattern) > LOOM_MAX_NAME)
        return loom_fail(error, LOOM_FAULT_ARGUMENT, ENAMETOOLONG,
                         "The pattern is longer than the limit of %d bytes.", LOOM_MAX_NAME);
    snprintf(listing.glob, sizeof listing.glob, "*%s*", pattern);
    loom_machine_init(&listing.machine, "/sys");
    loom_visit_names(&listing.machine, pattern, &(struct loom_visitor){visit, &listing});
    loom_machine_free(&listing.machine);
    return listing.status;
}

int loom_catalogue_check(const char *name, struct loom_catalogue *catalogue,
                         struct loom_error *error)
{
    struct listing listing = {.catalogue = catalogue, .error = error};
    struct loom_event event;
    loom_machine_init(&listing.machine, "/sys");
    listing.status = loom_event_resolve(&event, &listing.machine, name, error);
    if (listing.status == 0)
        add_entry(&listing, &(struct loom_name){.name = name}, &event);
    loom_event_free(&event);
    loom_machine_free(&listing.machine);
    return listing.status;
}
