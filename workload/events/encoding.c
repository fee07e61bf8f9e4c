#include "workload/events/encoding.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "workload/base/text.h"

/* Reads `folder`/`name`, in any letter case, and corrects `name` to the PMU's spelling. */
static bool read_entry(const struct loom_encoding *encoding, const char *folder, char *name,
                       char *text, size_t size)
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
static bool set_bits(struct loom_encoding *encoding, const char *term, char *format, uint64_t value)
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

static bool unknown_term(struct loom_encoding *encoding, const char *term)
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
static bool require_term(struct loom_encoding *encoding, const char *term)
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

static bool apply_terms(struct loom_encoding *encoding, char *terms);

/* Reads the terms of the named event `name`, and notes how the PMU spells it. */
static bool read_alias(struct loom_encoding *encoding, const char *name, char *terms, size_t size)
{
    snprintf(encoding->alias, sizeof encoding->alias, "%s", name ? name : "");
    if (read_entry(encoding, "events", encoding->alias, terms, size))
        return true;
    encoding->alias[0] = '\0';
    return false;
}

/* As in perf, a core PMU takes the generic names too. It may list such an event by another name,
 * as x86 has cpu-cycles for cycles, or not at all, as with those of the caches. */
static bool find_named_event(struct loom_encoding *encoding, const char *name, char *terms,
                             size_t size)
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

static bool apply_term(struct loom_encoding *encoding, char *term, const char *value_text)
{
    char text[LOOM_LONGEST_TERMS];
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

static bool apply_terms(struct loom_encoding *encoding, char *terms)
{
    for (char *value; (value = strsep(&terms, ","));) {
        char *term = loom_trim(strsep(&value, "="));
        if (*term && !apply_term(encoding, term, value ? loom_trim(value) : NULL))
            return false;
    }
    return true;
}

bool loom_encode(struct loom_encoding *encoding, struct loom_machine *machine,
                 const struct loom_pmu *pmu, const char *terms)
{
    char copy[LOOM_MAX_NAME + 1];
    snprintf(copy, sizeof copy, "%s", terms);
    *encoding = (struct loom_encoding){
        .machine = machine, .pmu = pmu, .terms = terms, .attr.type = pmu->type};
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

bool loom_encode_alias(struct loom_machine *machine, const struct loom_pmu *pmu, const char *alias,
                       struct perf_event_attr *attr)
{
    struct loom_encoding encoding;
    if (!loom_encode(&encoding, machine, pmu, alias) || !encoding.alias[0])
        return false;
    *attr = encoding.attr;
    return true;
}
