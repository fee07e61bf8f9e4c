/* Native events, as PAPI calls all but its presets, which are made of them. */
#include "workload/base/text.h"
#include "workload/events/generic.h"
#include "workload/events/spelling.h"

/* Or a raw code, as in r1a8. */
static int lookup_generic(struct loom_lookup *lookup, const char *name)
{
    const char *bare = loom_after_prefix(name, "perf::");
    if (bare)
        name = bare;
    const struct loom_generic *generic = loom_generic_named(name);
    if (generic) {
        struct perf_event_attr attr = {.type = generic->type, .config = generic->config};
        return loom_lookup_place(lookup, &attr, NULL);
    }

    uint64_t code;
    char number[LOOM_MAX_NAME + 3] = "0x";
    const char *digits = loom_after_prefix(name, "r0x");
    digits = digits ? digits : loom_after_prefix(name, "r");
    if (!digits)
        return 0;
    loom_append(number, sizeof number, "%s", digits);
    if (!loom_parse_number(number, &code))
        return 0;
    lookup->event->raw_code = true;
    struct perf_event_attr attr = {.type = PERF_TYPE_RAW, .config = code};
    return loom_lookup_place(lookup, &attr, NULL);
}

int loom_lookup_native(struct loom_lookup *lookup, const char *name)
{
    static int (*const families[])(struct loom_lookup *, const char *) = {
        lookup_generic,     loom_lookup_breakpoint, loom_lookup_sysfs,
        loom_lookup_libpfm, loom_lookup_tracepoint, loom_lookup_sysfs_alias,
    };
    int status = 0;
    for (size_t i = 0; i < LOOM_COUNT(families) && status == 0; i++)
        status = families[i](lookup, name);
    return status;
}
