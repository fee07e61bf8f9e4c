/* PMU/TERMS/ and the events that a PMU names in sysfs. They need no table of ours or libpfm4's, so
 * they work on a CPU newer than both. */
#include <errno.h>
#include <fnmatch.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "workload/base/text.h"
#include "workload/events/encoding.h"
#include "workload/events/spelling.h"

/* PMUs that some machines have, so that their absence is no misspelling. */
static const char *const WELL_KNOWN_PMUS[] = {
    "cpu",   "cpu_core", "cpu_atom", "cpu_lowpower", "power", "power_core", "msr",      "uncore_*",
    "amd_*", "cstate_*", "arm*_*",   "apple_*",      "i915",  "hisi_*",     "nvidia_*",
};

/* The caller's locale may write numbers with a comma, and sysfs never does. */
static double parse_scale(const char *text)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    double scale = plain ? strtod_l(text, NULL, plain) : 0;
    if (plain)
        freelocale(plain);
    return scale == 1 ? 0 : scale;
}

static int place(struct loom_lookup *lookup, const struct loom_encoding *encoding)
{
    struct loom_event *event = lookup->event;
    const char *alias = encoding->alias;
    char text[64];
    if (!alias[0]) {
        event->raw_code = encoding->pmu->is_core && !encoding->generic;
        return loom_lookup_place(lookup, &encoding->attr, encoding->pmu);
    }
    if (encoding->generic && !encoding->has_other_terms && lookup->machine->core_count == 1)
        event->generic = encoding->generic->names[0];
    if (!loom_pmu_read(lookup->machine, encoding->pmu, "events", alias, ".snapshot", text,
                       sizeof text))
        loom_event_refuse(event,
                          "it is a momentary level, not a count, so it has no total. Read it "
                          "with `perf stat -I`.");
    if (!loom_pmu_read(lookup->machine, encoding->pmu, "events", alias, ".scale", text,
                       sizeof text))
        event->scale = parse_scale(text);
    int status = loom_lookup_place(lookup, &encoding->attr, encoding->pmu);
    if (!loom_pmu_read(lookup->machine, encoding->pmu, "events", alias, ".unit", text, sizeof text))
        snprintf(event->unit, sizeof event->unit, "%.31s", text);
    return status;
}

/* As in perf, the prefix uncore_ may be left out. */
static bool spells(const char *given, const char *name)
{
    const char *bare = loom_after_prefix(name, "uncore_");
    return strcasecmp(given, name) == 0 || (bare && strcasecmp(given, bare) == 0);
}

static int no_such_pmu(struct loom_lookup *lookup, const char *given)
{
    for (size_t i = 0; i < LOOM_COUNT(WELL_KNOWN_PMUS); i++) {
        if (fnmatch(WELL_KNOWN_PMUS[i], given, FNM_CASEFOLD) == 0) {
            loom_event_refuse(lookup->event,
                              "the kernel offers no PMU called %s here, because the CPU has none "
                              "or a virtual machine hides it. `perfloom list` shows what there is.",
                              given);
            return 1;
        }
    }
    char known[LOOM_LONGEST_TERMS] = "";
    LOOM_EACH(struct loom_pmu, pmu, lookup->machine->pmus)
        loom_append(known, sizeof known, "%s%s", known[0] ? ", " : "", pmu->name);
    return loom_lookup_invalid(lookup, "there is no PMU called '%s'. This machine has: %s.", given,
                               known);
}

int loom_lookup_sysfs(struct loom_lookup *lookup, const char *name)
{
    char copy[LOOM_MAX_NAME + 1];
    snprintf(copy, sizeof copy, "%s", name);
    char *rest = copy;
    char *given = strsep(&rest, "/");
    if (!rest)
        return 0;
    char *terms = loom_trim(strsep(&rest, "/"));
    if (!rest || *rest || !*terms)
        return loom_lookup_invalid(lookup, "write PMU/EVENT/ or PMU/TERM=VALUE,.../, with both "
                                           "slashes, such as cpu/event=0x3c,umask=0/u.");

    int status = 0;
    unsigned term = lookup->event->term_count;
    size_t cores = 0;
    loom_machine_pmus(lookup->machine);
    LOOM_EACH(struct loom_pmu, pmu, lookup->machine->pmus) {
        struct loom_encoding encoding;
        if (status < 0 || !(spells(given, pmu->name) || spells(given, pmu->family)))
            continue;
        status = loom_encode(&encoding, lookup->machine, pmu, terms)
                     ? place(lookup, &encoding)
                     : loom_lookup_invalid(lookup, "%s", encoding.problem);
        cores += pmu->is_core;
    }
    /* Under ACPI the kinds of core are called armv8_pmuv3_0, armv8_pmuv3_1... */
    if (status > 0 && cores > 1 && cores == lookup->machine->core_count)
        loom_lookup_join_cores(lookup, term);
    return status ? status : no_such_pmu(lookup, given);
}

/* Places the event `name` of every core PMU, or of every box of one other kind of PMU. */
static int place_alias(struct loom_lookup *lookup, const char *name, bool on_cores)
{
    const struct loom_pmu *first = NULL;
    unsigned term = lookup->event->term_count;
    size_t count = 0;
    LOOM_EACH(struct loom_pmu, pmu, lookup->machine->pmus) {
        struct loom_encoding encoding;
        if (pmu->is_core != on_cores)
            continue;
        bool is_valid = loom_encode(&encoding, lookup->machine, pmu, name);
        if (strcasecmp(encoding.alias, name) != 0)
            continue;
        if (!is_valid)
            return loom_lookup_invalid(lookup, "%s", encoding.problem);
        first = first ? first : pmu;
        if (!on_cores && strcmp(pmu->family, first->family) != 0)
            return loom_lookup_invalid(
                lookup,
                "several kinds of PMU have one of that name. Choose, as in %s/%s/ or %s/%s/.",
                first->family, name, pmu->family, name);
        int status = place(lookup, &encoding);
        if (status < 0)
            return status;
        count++;
    }
    if (on_cores && count > 1 && count == lookup->machine->core_count)
        loom_lookup_join_cores(lookup, term);
    return count > 0;
}

int loom_lookup_sysfs_alias(struct loom_lookup *lookup, const char *name)
{
    loom_machine_pmus(lookup->machine);
    int status = place_alias(lookup, name, true);
    return status ? status : place_alias(lookup, name, false);
}

void loom_visit_sysfs(struct loom_machine *machine, const struct loom_visitor *visitor)
{
    loom_machine_pmus(machine);
    LOOM_EACH(struct loom_pmu, pmu, machine->pmus) {
        struct loom_list aliases = {0};
        loom_pmu_list(machine, pmu, "events", &aliases);
        LOOM_EACH(char *, alias, aliases) {
            char name[2 * LOOM_MAX_NAME + 3];
            char terms[LOOM_LONGEST_TERMS];
            snprintf(name, sizeof name, "%s/%s/", pmu->name, *alias);
            loom_pmu_read(machine, pmu, "events", *alias, "", terms, sizeof terms);
            visitor->visit(visitor->context, &(struct loom_name){name, pmu->name, terms});
        }
        loom_strings_free(&aliases);
    }
}
