/* How a family ends a lookup: it rejects the name, or has it decided here which PMUs and CPUs count
 * the encoded event. That reads sysfs and opens nothing. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "workload/base/text.h"
#include "workload/events/encoding.h"
#include "workload/events/spelling.h"

/* Where a generic event's config names the core PMU that is to count it. */
#define PMU_TYPE_SHIFT 32

/* The event and the unit mask. */
#define INTEL_CODE_MASK 0xffff

/* Intel's events of load latency and of sampled stores. Other CPUs have plain events with these
 * codes, so it must also have a threshold, or be what the kernel lists under such a name. */
static bool needs_pebs(struct loom_machine *machine, const struct loom_source *source)
{
    uint64_t code = source->attr.config & INTEL_CODE_MASK;
    bool is_load = code == 0x100b || code == 0x01cd || code == 0x05d0;
    bool is_store = code == 0x02cd || code == 0x06d0;
    const struct loom_pmu *core =
        source->pmu ? source->pmu : loom_machine_pmu_of_type(machine, PERF_TYPE_RAW);
    if (!core || !(is_load || is_store))
        return false;
    struct perf_event_attr listed;
    return (is_load && source->attr.config1) ||
           (loom_encode_alias(machine, core, is_load ? "mem-loads" : "mem-stores", &listed) &&
            (listed.config & INTEL_CODE_MASK) == code);
}

static void set_precision(struct loom_lookup *lookup, struct loom_source *source)
{
    struct loom_event *event = lookup->event;
    source->attr.precise_ip = source->weight ? event->precision & LOOM_MAX_PRECISION : 0;
    if (source->kind != LOOM_SOURCE_CORE)
        return;
    /* Arm's driver accepts any precision, and has none. */
    event->is_less_precise = event->precision && loom_machine_has_pmu(lookup->machine, "armv");
    event->has_ibs = event->precision && loom_machine_has_pmu(lookup->machine, "ibs_op");
    if (loom_is_generic_hardware(&source->attr) || !needs_pebs(lookup->machine, source))
        return;
    event->needs_pebs = true;
    if (!event->precision)
        source->attr.precise_ip = 1;
    snprintf(event->note, sizeof event->note, "only the accesses that the CPU picked for PEBS");
}

static int add_source(struct loom_lookup *lookup, struct loom_source source)
{
    struct loom_event *event = lookup->event;
    if (event->on_cpus && !source.cpus) {
        source.cpus = source.pmu && source.pmu->cpus ? source.pmu->cpus
                                                     : loom_machine_online_cpus(lookup->machine);
        if (!source.cpus)
            loom_event_refuse(event, "the list of online CPUs can't be read. Mount sysfs on /sys.");
    }
    if (source.kind == LOOM_SOURCE_CORE && !loom_is_generic_hardware(&source.attr)) {
        if (loom_machine_lacks_code(lookup->machine, source.pmu, source.attr.config))
            loom_event_refuse(event, "this CPU's PMU does not implement it, and it would read 0. "
                                     "`perfloom list` shows the events that can be counted.");
        source.needs_slots =
            loom_machine_needs_slots(lookup->machine, source.pmu, source.attr.config);
    }
    set_precision(lookup, &source);
    /* Counters on different CPUs each watch a time of their own, so they are scaled apart. */
    if (source.cpus)
        source.term = event->term_count++;
    struct loom_source *slot = loom_list_add(&event->sources, sizeof *slot);
    if (!slot)
        return loom_fail_memory(lookup->error);
    *slot = source;
    return 1;
}

static struct perf_event_attr generic_on(struct loom_machine *machine, const struct loom_pmu *pmu,
                                         const struct perf_event_attr *generic)
{
    /* Arm PMUs accept a type in the config only since Linux 6.6, and their own names always. */
    const struct loom_generic *known = loom_generic_of(generic->type, generic->config);
    struct perf_event_attr attr = {0};
    if (known && known->arm_name && loom_encode_alias(machine, pmu, known->arm_name, &attr))
        return attr;
    attr = *generic;
    attr.config |= (uint64_t)pmu->type << PMU_TYPE_SHIFT;
    return attr;
}

/* A thread's counter stands still while the thread is on another kind of core, which looks just
 * like multiplexing. So every kind gets a source: where the event does not apply, a cycle counter
 * of weight 0, whose running time accounts for the time spent there. */
static int place_on_hybrid(struct loom_lookup *lookup, const struct perf_event_attr *attr,
                           const struct loom_pmu *only)
{
    static const struct perf_event_attr cycles = {.type = PERF_TYPE_HARDWARE};
    struct loom_event *event = lookup->event;
    unsigned term = event->term_count++;
    int status = 1;
    LOOM_EACH(struct loom_pmu, pmu, lookup->machine->pmus) {
        bool applies = !only || pmu == only;
        if (status < 0 || !pmu->is_core || (!applies && event->on_cpus))
            continue;
        struct loom_source source = {*attr, LOOM_SOURCE_CORE, pmu, NULL, term, lookup->weight};
        if (!applies) {
            source.attr = generic_on(lookup->machine, pmu, &cycles);
            source.weight = 0;
        } else if (loom_is_generic_hardware(attr)) {
            source.attr = generic_on(lookup->machine, pmu, attr);
        } else {
            source.attr.type = pmu->type;
        }
        status = add_source(lookup, source);
    }
    if (only && !event->note[0])
        loom_append(event->note, sizeof event->note, "counted on the %s cores only", only->name);
    return status;
}

static void describe_generic(struct loom_event *event, const struct loom_generic *generic)
{
    event->generic = generic->names[0];
    event->ignores_modes = strstr(event->generic, "-clock") != NULL;
    event->needs_kernel =
        strstr(event->generic, "-switches") || strstr(event->generic, "migrations");
    if (event->ignores_modes)
        snprintf(event->unit, sizeof event->unit, "ns");
}

static enum loom_source_kind kind_of(uint32_t type, const struct loom_pmu *pmu)
{
    if (pmu && pmu->is_core)
        return LOOM_SOURCE_CORE;
    if (pmu && pmu->cpus)
        return LOOM_SOURCE_OTHER;
    if (type == PERF_TYPE_SOFTWARE || type == PERF_TYPE_TRACEPOINT ||
        type == PERF_TYPE_BREAKPOINT || (pmu && strcmp(pmu->name, "msr") == 0))
        return LOOM_SOURCE_SOFTWARE;
    return pmu ? LOOM_SOURCE_OTHER : LOOM_SOURCE_CORE;
}

int loom_lookup_invalid(struct loom_lookup *lookup, const char *format, ...)
{
    char problem[sizeof lookup->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    return loom_fail(lookup->error, LOOM_FAULT_UNKNOWN_EVENT, EINVAL,
                     "'%s' is not a valid event: %s", lookup->event->name, problem);
}

int loom_lookup_place(struct loom_lookup *lookup, const struct perf_event_attr *attr,
                      const struct loom_pmu *pmu)
{
    struct loom_event *event = lookup->event;
    struct loom_source source = {*attr, kind_of(attr->type, pmu), .weight = lookup->weight};
    if (source.kind == LOOM_SOURCE_OTHER) {
        source.pmu = pmu;
        source.cpus = pmu->cpus;
        event->machine_wide |= pmu->cpus != NULL;
    } else {
        const struct loom_generic *generic = loom_generic_of(attr->type, attr->config);
        /* The count of one kind of core would make a wrong metric with that of all. */
        if (generic && (!pmu || loom_machine_core_count(lookup->machine) < 2))
            describe_generic(event, generic);
    }
    if (source.kind == LOOM_SOURCE_CORE && loom_machine_core_count(lookup->machine) > 1)
        return place_on_hybrid(lookup, attr, pmu);
    if (!event->on_cpus && !source.cpus)
        source.term = event->term_count++;
    return add_source(lookup, source);
}

void loom_lookup_join_cores(struct loom_lookup *lookup, unsigned term)
{
    struct loom_event *event = lookup->event;
    struct loom_source *sources = event->sources.items;
    size_t kept = 0;
    for (size_t i = 0; i < event->sources.count; i++) {
        bool is_part = sources[i].term >= term && !event->on_cpus;
        if (is_part)
            sources[i].term = term;
        if (!is_part || sources[i].weight != 0)
            sources[kept++] = sources[i];
    }
    event->sources.count = kept;
    if (!event->on_cpus)
        event->term_count = term + 1;
    if (!event->needs_pebs)
        event->note[0] = '\0';
}
