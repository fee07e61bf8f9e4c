/* PMU/TERMS/ and the events that a PMU names in sysfs. They need no table of ours or libpfm4's, so
 * they work on a CPU newer than both. */
#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "workload/base/text.h"
#include "workload/events/generic.h"
#include "workload/events/spelling.h"

#define LONGEST_TERMS 512

/* PMUs that some machines have, so that their absence is no misspelling. */
static const char *const WELL_KNOWN_PMUS[] = {
    "cpu",   "cpu_core", "cpu_atom", "cpu_lowpower", "power", "power_core", "msr",      "uncore_*",
    "amd_*", "cstate_*", "arm*_*",   "apple_*",      "i915",  "hisi_*",     "nvidia_*",
};

struct encoding {
    struct loom_machine *machine;
    const struct loom_pmu *pmu;
    const char *terms; /* as the user gave them */
    struct perf_event_attr attr;
    char alias[LOOM_MAX_NAME + 1];      /* the named event among the terms, in the PMU's spelling */
    const struct loom_generic *generic; /* that event, if it is one of the kernel's */
    bool has_other_terms;               /* the user's, beside the named event */
    char problem[2 * LONGEST_TERMS];
};

/* Reads `folder`/`name`, in any letter case, and corrects `name` to the PMU's spelling. */
static bool read_entry(const struct encoding *encoding, const char *folder, char *name, char *text,
                       size_t size)
{
    struct loom_list names = {0};
    bool found = false;
    loom_pmu_list(encoding->machine, encoding->pmu, folder, &names);
    LOOM_EACH(char *, known, names) {
        if (!found && strcasecmp(*known, name) == 0) {
            memcpy(name, *known, strlen(name));
            found = !loom_pmu_read(encoding->machine, encoding->pmu, folder, name, "", text, size);
        }
    }
    loom_strings_free(&names);
    return found;
}

static __u64 *config_word(struct perf_event_attr *attr, const char *name)
{
    if (strcasecmp(name, "config") == 0)
        return &attr->config;
    if (strcasecmp(name, "config1") == 0)
        return &attr->config1;
    return strcasecmp(name, "config2") == 0 ? &attr->config2 : NULL;
}

/* Spreads `value` over the bits that a format such as "config:0-7,32-35" lists. */
static bool set_bits(struct encoding *encoding, const char *term, char *format, uint64_t value)
{
    struct loom_list bits = {0};
    __u64 *word = config_word(&encoding->attr, strsep(&format, ":"));
    bool understood = word && format && loom_parse_ranges(format, &bits);
    LOOM_EACH(int, bit, bits) {
        understood &= *bit < 64;
        if (understood)
            *word = (*word & ~(1ULL << *bit)) | (value & 1) << *bit;
        value >>= 1;
    }
    if (!understood)
        loom_append(encoding->problem, sizeof encoding->problem,
                    "the term '%s' lies in a field that perfloom can't set.", term);
    else if (value)
        loom_append(encoding->problem, sizeof encoding->problem,
                    "the value of '%s' does not fit its %zu bits.", term, bits.count);
    loom_list_free(&bits);
    return understood && !value;
}

static bool unknown_term(struct encoding *encoding, const char *term)
{
    struct loom_list names = {0};
    loom_pmu_list(encoding->machine, encoding->pmu, "format", &names);
    loom_append(encoding->problem, sizeof encoding->problem,
                "the PMU %s has no event or term '%s'. Its terms are: config", encoding->pmu->name,
                term);
    LOOM_EACH(char *, name, names)
        loom_append(encoding->problem, sizeof encoding->problem, ", %s", *name);
    loom_append(encoding->problem, sizeof encoding->problem,
                ". `perfloom list %s/` shows its events.", encoding->pmu->name);
    loom_strings_free(&names);
    return false;
}

/* A named event leaves a term to the user by giving it the value "?". */
static bool require_term(struct encoding *encoding, const char *term)
{
    char copy[LOOM_MAX_NAME + 1];
    snprintf(copy, sizeof copy, "%s", encoding->terms);
    for (char *rest = copy, *value; (value = strsep(&rest, ","));)
        if (strcasecmp(loom_trim(strsep(&value, "=")), term) == 0 && value && !strchr(value, '?'))
            return true;
    loom_append(encoding->problem, sizeof encoding->problem,
                "it needs a value for '%s'. Add %s=NUMBER between the slashes of %s/%s/.", term,
                term, encoding->pmu->name, encoding->alias);
    return false;
}

static bool apply_terms(struct encoding *encoding, char *terms);

/* Reads the terms of the named event `name`, and notes how the PMU spells it. */
static bool read_alias(struct encoding *encoding, const char *name, char *terms, size_t size)
{
    snprintf(encoding->alias, sizeof encoding->alias, "%s", name ? name : "");
    if (read_entry(encoding, "events", encoding->alias, terms, size))
        return true;
    encoding->alias[0] = '\0';
    return false;
}

/* As in perf, a core PMU takes the generic names too. It may list such an event by another name,
 * as x86 has cpu-cycles for cycles, or not at all, as with those of the caches. */
static bool find_named_event(struct encoding *encoding, const char *name, char *terms, size_t size)
{
    const struct loom_generic *generic = encoding->pmu->is_core ? loom_generic_named(name) : NULL;
    if (generic && generic->type == PERF_TYPE_SOFTWARE)
        generic = NULL;
    encoding->generic = generic;
    bool is_listed = read_alias(encoding, name, terms, size);
    if (is_listed || !generic)
        return is_listed;
    for (const char *const *other = generic->names; *other && !is_listed; other++)
        is_listed = read_alias(encoding, *other, terms, size);
    if (!is_listed && !read_alias(encoding, generic->arm_name, terms, size))
        terms[0] = '\0';
    return true;
}

static bool apply_term(struct encoding *encoding, char *term, const char *value_text)
{
    char text[LONGEST_TERMS];
    uint64_t value = 1;
    if (strcasecmp(term, "name") == 0)
        return true;
    if (value_text && strcmp(value_text, "?") == 0)
        return require_term(encoding, term);
    if (value_text && !loom_parse_number(value_text, &value)) {
        loom_append(encoding->problem, sizeof encoding->problem,
                    "the value of '%s' must be a number, such as 60 or 0x3c.", term);
        return false;
    }
    __u64 *word = config_word(&encoding->attr, term);
    bool is_field = word || read_entry(encoding, "format", term, text, sizeof text);
    if (!is_field && !value_text && !encoding->alias[0] && !encoding->generic &&
        find_named_event(encoding, term, text, sizeof text)) {
        bool had_other_terms = encoding->has_other_terms;
        bool is_valid = apply_terms(encoding, text);
        encoding->has_other_terms = had_other_terms;
        return is_valid;
    }
    encoding->has_other_terms = true;
    if (word) {
        *word = value;
        return true;
    }
    if (is_field)
        return set_bits(encoding, term, text, value);
    snprintf(text, sizeof text, "0x%s", term + 1);
    if (!value_text && tolower((unsigned char)term[0]) == 'r' && loom_parse_number(text, &value)) {
        encoding->attr.config = value;
        return true;
    }
    return unknown_term(encoding, term);
}

static bool apply_terms(struct encoding *encoding, char *terms)
{
    for (char *value; (value = strsep(&terms, ","));) {
        char *term = loom_trim(strsep(&value, "="));
        if (*term && !apply_term(encoding, term, value ? loom_trim(value) : NULL))
            return false;
    }
    return true;
}

static bool encode(struct encoding *encoding, struct loom_machine *machine,
                   const struct loom_pmu *pmu, const char *terms)
{
    char copy[LOOM_MAX_NAME + 1];
    snprintf(copy, sizeof copy, "%s", terms);
    *encoding =
        (struct encoding){.machine = machine, .pmu = pmu, .terms = terms, .attr.type = pmu->type};
    if (!apply_terms(encoding, copy))
        return false;
    if (!encoding->generic || encoding->alias[0])
        return true;
    encoding->attr = (struct perf_event_attr){.type = encoding->generic->type,
                                              .config = encoding->generic->config};
    if (encoding->has_other_terms)
        loom_append(encoding->problem, sizeof encoding->problem,
                    "the PMU %s does not list the code of %s, so no terms can be added to it. Give "
                    "the code, as in %s/event=NUMBER,.../.",
                    pmu->name, encoding->generic->names[0], pmu->name);
    return !encoding->has_other_terms;
}

bool loom_sysfs_encode_alias(struct loom_machine *machine, const struct loom_pmu *pmu,
                             const char *alias, struct perf_event_attr *attr)
{
    struct encoding encoding;
    if (!encode(&encoding, machine, pmu, alias) || !encoding.alias[0])
        return false;
    *attr = encoding.attr;
    return true;
}

/* The caller's locale may write numbers with a comma, and sysfs never does. */
static double parse_scale(const char *text)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    double scale = plain ? strtod_l(text, NULL, plain) : 0;
    if (plain)
        freelocale(plain);
    return scale == 1 ? 0 : scale;
}

static int place(struct loom_lookup *lookup, const struct encoding *encoding)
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
    char known[LONGEST_TERMS] = "";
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
        struct encoding encoding;
        if (status < 0 || !(spells(given, pmu->name) || spells(given, pmu->family)))
            continue;
        status = encode(&encoding, lookup->machine, pmu, terms)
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
        struct encoding encoding;
        if (pmu->is_core != on_cores)
            continue;
        bool is_valid = encode(&encoding, lookup->machine, pmu, name);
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
            char terms[LONGEST_TERMS];
            snprintf(name, sizeof name, "%s/%s/", pmu->name, *alias);
            loom_pmu_read(machine, pmu, "events", *alias, "", terms, sizeof terms);
            visitor->visit(visitor->context, &(struct loom_name){name, pmu->name, terms});
        }
        loom_strings_free(&aliases);
    }
}
