/* The names in libpfm4's tables: [PMU::]EVENT[:MASK...][:ATTRIBUTE=VALUE...]. */
#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

/* First, because libpfm4 has a copy of the kernel's header and yields to the original. */
#include "workload/events/spelling.h"

#include <perfmon/pfmlib_perf_event.h>

#include "workload/base/text.h"
#include "workload/events/libpfm_lock.h"

/* Between these, the meaning of an Arm event's code is up to each kind of core. */
#define ARM_FIRST_OWN_CODE 0x40
#define ARM_LAST_OWN_CODE 0x3fff

static bool enter(void)
{
    pthread_mutex_lock(loom_libpfm_lock());
    return pfm_initialize() == PFM_SUCCESS;
}

static void leave(void)
{
    pthread_mutex_unlock(loom_libpfm_lock());
}

static bool get_pmu(pfm_pmu_t id, pfm_pmu_info_t *pmu)
{
    *pmu = (pfm_pmu_info_t){.size = sizeof *pmu};
    return pfm_get_pmu_info(id, pmu) == PFM_SUCCESS;
}

static bool get_event(int index, pfm_event_info_t *event)
{
    *event = (pfm_event_info_t){.size = sizeof *event};
    return pfm_get_event_info(index, PFM_OS_PERF_EVENT, event) == PFM_SUCCESS;
}

static bool get_mask(const pfm_event_info_t *event, int index, pfm_event_attr_info_t *mask)
{
    *mask = (pfm_event_attr_info_t){.size = sizeof *mask};
    return pfm_get_event_attr_info(event->idx, index, PFM_OS_PERF_EVENT, mask) == PFM_SUCCESS &&
           mask->type == PFM_ATTR_UMASK;
}

/* Its code would mean something else here, or nothing. */
static int refuse_foreign(struct loom_lookup *lookup, const pfm_pmu_info_t *pmu)
{
    loom_event_refuse(lookup->event,
                      "it belongs to the PMU %s (%s), which this machine does not have. "
                      "`perfloom list` shows the events of this CPU.",
                      pmu->name, pmu->desc);
    return 1;
}

static int explain_not_found(struct loom_lookup *lookup, const char *name)
{
    pfm_pmu_info_t pmu;
    for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
        const char *rest = get_pmu(id, &pmu) ? loom_after_prefix(name, pmu.name) : NULL;
        if (rest && loom_after_prefix(rest, "::") && !pmu.is_present)
            return refuse_foreign(lookup, &pmu);
    }
    return 0;
}

static int explain_bad_masks(struct loom_lookup *lookup, const char *name, int failure)
{
    char bare[LOOM_MAX_NAME + 1];
    char masks[1024] = "";
    snprintf(bare, sizeof bare, "%s", name);
    char *after_pmu = strstr(bare, "::");
    after_pmu = after_pmu ? after_pmu + 2 : bare;
    after_pmu[strcspn(after_pmu, ":.")] = '\0';

    pfm_event_info_t event;
    pfm_event_attr_info_t mask;
    if (!get_event(pfm_find_event(bare), &event))
        return 0;
    for (int i = 0; i < event.nattrs; i++)
        if (get_mask(&event, i, &mask))
            loom_append(masks, sizeof masks, "%s%s", masks[0] ? ", " : "", mask.name);
    if (!masks[0])
        return loom_lookup_invalid(lookup, "%s. %s has no unit masks; the modifiers are :u and :k.",
                                   pfm_strerror(failure), bare);
    return loom_lookup_invalid(lookup, "%s. Write %s:MASK, with one of: %s.", pfm_strerror(failure),
                               bare, masks);
}

/* Its attributes u, k, mg and mh. With none of them, it leaves out guests, which we don't. */
static void take_attributes(struct loom_event *event, const char *name,
                            const struct perf_event_attr *encoded)
{
    if (encoded->exclude_user != encoded->exclude_kernel)
        loom_event_choose_modes(event, encoded->exclude_user ? LOOM_MODE_KERNEL : LOOM_MODE_USER);
    event->guest_only |= encoded->exclude_host;
    event->host_only |=
        encoded->exclude_guest && (strcasestr(name, ":mh") || strcasestr(name, ".mh"));
}

/* libpfm4 has a table for each box. That of the first may have more, as the uncore clock of Intel's
 * desktop CPUs is in snb_unc_cbo0 alone. */
static bool other_boxes_lack(const pfm_pmu_info_t *table, const pfm_event_info_t *event)
{
    size_t stem = strlen(table->name);
    while (stem && isdigit((unsigned char)table->name[stem - 1]))
        stem--;
    for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t other;
        char name[LOOM_MAX_NAME + 1];
        if (!get_pmu(id, &other) || !other.is_present ||
            strncmp(other.name, table->name, stem) != 0 ||
            !isdigit((unsigned char)other.name[stem]))
            continue;
        snprintf(name, sizeof name, "%s::%s", other.name, event->name);
        if (pfm_find_event(name) < 0)
            return true;
    }
    return false;
}

/* libpfm4 stops at the first box that has a name, and may know of fewer than the kernel. */
static int place_on_boxes(struct loom_lookup *lookup, struct perf_event_attr attr,
                          const struct loom_pmu *first)
{
    int status = 1;
    LOOM_EACH(struct loom_pmu, box, lookup->machine->pmus) {
        attr.type = box->type;
        if (status > 0 && strcmp(box->family, first->family) == 0)
            status = loom_lookup_place(lookup, &attr, box);
    }
    return status;
}

static int encode(struct loom_lookup *lookup, const char *name)
{
    struct perf_event_attr encoded = {.size = sizeof encoded};
    pfm_perf_encode_arg_t argument = {.attr = &encoded, .size = sizeof argument};
    int failure =
        pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &argument);
    if (failure == PFM_ERR_NOTFOUND)
        return explain_not_found(lookup, name);
    if (failure != PFM_SUCCESS)
        return explain_bad_masks(lookup, name, failure);
    if (encoded.type == PERF_TYPE_TRACEPOINT)
        return 0;

    pfm_event_info_t event;
    pfm_pmu_info_t table;
    if (!get_event(argument.idx, &event) || !get_pmu(event.pmu, &table))
        return 0;
    if (!table.is_present)
        return refuse_foreign(lookup, &table);
    if (encoded.exclude_user && encoded.exclude_kernel)
        return loom_lookup_invalid(lookup, "libpfm4 takes that for neither user nor kernel mode. "
                                           "Name the mode that you want, with :u or :k.");
    take_attributes(lookup->event, name, &encoded);
    /* It has Ice Lake's codes for the top-down events, whichever CPU offers those names. */
    if (event.pmu == PFM_PMU_PERF_EVENT && encoded.type == PERF_TYPE_RAW)
        return loom_lookup_sysfs_alias(lookup, event.name);

    const struct loom_pmu *pmu = NULL;
    /* Intel's architectural events are the same on each kind of core. */
    bool is_of_all_cores =
        table.type == PFM_PMU_TYPE_OS_GENERIC || event.pmu == PFM_PMU_INTEL_X86_ARCH;
    if (!is_of_all_cores)
        pmu = loom_machine_pmu_of_type(lookup->machine, encoded.type);
    if (table.type == PFM_PMU_TYPE_UNCORE && (!pmu || pmu->is_core)) {
        loom_event_refuse(lookup->event,
                          "the kernel offers no PMU for %s here, because its driver "
                          "is not loaded or a virtual machine hides it.",
                          table.desc);
        return 1;
    }
    struct perf_event_attr attr = {.type = encoded.type,
                                   .config = encoded.config,
                                   .config1 = encoded.config1,
                                   .config2 = encoded.config2};
    if (table.type == PFM_PMU_TYPE_UNCORE && !strstr(name, "::") &&
        !other_boxes_lack(&table, &event))
        return place_on_boxes(lookup, attr, pmu);
    if (!is_of_all_cores && !pmu && loom_machine_core_count(lookup->machine) > 1 &&
        attr.config >= ARM_FIRST_OWN_CODE && attr.config <= ARM_LAST_OWN_CODE)
        loom_event_refuse(lookup->event,
                          "it is an event of %s, and its code may mean something else on this "
                          "CPU's other cores. Name its PMU from `perfloom list`, as in "
                          "PMU/event=%#llx/.",
                          table.desc, attr.config);
    return loom_lookup_place(lookup, &attr, pmu);
}

int loom_lookup_libpfm(struct loom_lookup *lookup, const char *name)
{
    /* libpfm4 would blame a list on the unit masks of its first event. */
    if (strpbrk(name, ",{}"))
        return 0;
    int status = enter() ? encode(lookup, name) : 0;
    leave();
    return status;
}

static bool matches_any(const char *patterns, const char *name)
{
    char copy[256];
    snprintf(copy, sizeof copy, "%s", patterns);
    for (char *rest = copy, *pattern; (pattern = strsep(&rest, " "));)
        if (fnmatch(pattern, name, 0) == 0)
            return true;
    return false;
}

bool loom_libpfm_cpu_is(const char *patterns)
{
    bool ready = enter();
    bool found = false;
    for (pfm_pmu_t id = PFM_PMU_NONE; ready && !found && id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t pmu;
        found = get_pmu(id, &pmu) && pmu.is_present && pmu.type == PFM_PMU_TYPE_CORE &&
                matches_any(patterns, pmu.name);
    }
    leave();
    return found;
}

static void visit_event(const pfm_pmu_info_t *pmu, const pfm_event_info_t *event,
                        const struct loom_visitor *visitor)
{
    /* A bare name goes to the first PMU that has it, which need not be this one. */
    char name[LOOM_MAX_NAME + 1] = "";
    if (pmu->type != PFM_PMU_TYPE_CORE || pfm_find_event(event->name) != event->idx)
        loom_append(name, sizeof name, "%s::", pmu->name);
    loom_append(name, sizeof name, "%s", event->name);
    visitor->visit(visitor->context, &(struct loom_name){name, pmu->name, event->desc});

    size_t length = strlen(name);
    for (int i = 0; i < event->nattrs; i++) {
        pfm_event_attr_info_t mask;
        if (!get_mask(event, i, &mask))
            continue;
        snprintf(name + length, sizeof name - length, ":%s", mask.name);
        visitor->visit(visitor->context,
                       &(struct loom_name){name, pmu->name, mask.desc, NULL, mask.name});
    }
}

void loom_visit_libpfm(const struct loom_visitor *visitor)
{
    bool ready = enter();
    for (pfm_pmu_t id = PFM_PMU_NONE; ready && id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t pmu;
        pfm_event_info_t event;
        if (!get_pmu(id, &pmu) || !pmu.is_present || pmu.type == PFM_PMU_TYPE_OS_GENERIC)
            continue;
        for (int index = pmu.first_event; index != -1; index = pfm_get_event_next(index))
            if (get_event(index, &event))
                visit_event(&pmu, &event, visitor);
    }
    leave();
}
