/* libpfm4 knows most of these names too, but starting it takes longer than the rest of a short
 * run, and it has no descriptions for them. A test checks that the two agree. */
#include "workload/events/generic.h"

#include <strings.h>

#include "workload/events/spelling.h"

/* clang-format off */
#define SOFTWARE(id, text, name, alias) \
    {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id, text, {name, "PERF_COUNT_SW_" #id, alias}, NULL}
#define HARDWARE(id, text, name, alias, arm) \
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id, text, {name, "PERF_COUNT_HW_" #id, alias}, arm}
#define CACHE_EVENT(id, op, result, text, name) \
    {PERF_TYPE_HW_CACHE, \
     PERF_COUNT_HW_CACHE_##id | PERF_COUNT_HW_CACHE_OP_##op << 8 | \
         PERF_COUNT_HW_CACHE_RESULT_##result << 16, \
     text, {name, "PERF_COUNT_HW_CACHE_" #id ":" #op ":" #result}, NULL}
#define LOADS(id, text, name) \
    CACHE_EVENT(id, READ, ACCESS, text ": loads", name "-loads"), \
    CACHE_EVENT(id, READ, MISS, text ": loads that missed", name "-load-misses")
#define STORES(id, text, name) \
    CACHE_EVENT(id, WRITE, ACCESS, text ": stores", name "-stores"), \
    CACHE_EVENT(id, WRITE, MISS, text ": stores that missed", name "-store-misses")
#define PREFETCHES(id, text, name) \
    CACHE_EVENT(id, PREFETCH, ACCESS, text ": prefetches", name "-prefetches"), \
    CACHE_EVENT(id, PREFETCH, MISS, text ": prefetches that missed", name "-prefetch-misses")
#define CACHE(id, text, name) LOADS(id, text, name), STORES(id, text, name), PREFETCHES(id, text, name)

/* Headers before Linux 5.13 lack it. */
#define PERF_COUNT_SW_CGROUP_SWITCHES 11

static const struct loom_generic EVENTS[] = {
    SOFTWARE(TASK_CLOCK, "CPU time of the target, in nanoseconds", "task-clock", NULL),
    SOFTWARE(CPU_CLOCK, "CPU time by each CPU's timer, in nanoseconds", "cpu-clock", NULL),
    SOFTWARE(PAGE_FAULTS, "Page faults", "page-faults", "faults"),
    SOFTWARE(PAGE_FAULTS_MIN, "Page faults served from memory", "minor-faults", NULL),
    SOFTWARE(PAGE_FAULTS_MAJ, "Page faults that waited for a disk", "major-faults", NULL),
    SOFTWARE(CONTEXT_SWITCHES, "Times that a thread left a CPU", "context-switches", "cs"),
    SOFTWARE(CPU_MIGRATIONS, "Moves to another CPU", "cpu-migrations", "migrations"),
    SOFTWARE(CGROUP_SWITCHES, "Switches to a thread of another cgroup", "cgroup-switches", NULL),
    SOFTWARE(ALIGNMENT_FAULTS, "Unaligned accesses that the kernel mended", "alignment-faults", NULL),
    SOFTWARE(EMULATION_FAULTS, "Instructions that the kernel emulated", "emulation-faults", NULL),

    HARDWARE(CPU_CYCLES, "Core cycles", "cycles", "cpu-cycles", "cpu_cycles"),
    HARDWARE(INSTRUCTIONS, "Retired instructions", "instructions", NULL, "inst_retired"),
    HARDWARE(BRANCH_INSTRUCTIONS, "Retired branches", "branches", "branch-instructions", NULL),
    HARDWARE(BRANCH_MISSES, "Mispredicted branches", "branch-misses", NULL, "br_mis_pred"),
    HARDWARE(CACHE_REFERENCES, "Cache accesses; the level depends on the CPU", "cache-references",
             NULL, "l1d_cache"),
    HARDWARE(CACHE_MISSES, "Cache misses; the level depends on the CPU", "cache-misses", NULL,
             "l1d_cache_refill"),
    HARDWARE(BUS_CYCLES, "Bus cycles", "bus-cycles", NULL, "bus_cycles"),
    HARDWARE(REF_CPU_CYCLES, "Cycles at the nominal frequency", "ref-cycles", NULL, NULL),
    HARDWARE(STALLED_CYCLES_FRONTEND, "Cycles stalled on fetch and decode",
             "stalled-cycles-frontend", "idle-cycles-frontend", "stall_frontend"),
    HARDWARE(STALLED_CYCLES_BACKEND, "Cycles stalled on execution and memory",
             "stalled-cycles-backend", "idle-cycles-backend", "stall_backend"),

    CACHE(L1D, "Level 1 data cache", "L1-dcache"),
    LOADS(L1I, "Level 1 instruction cache", "L1-icache"),
    PREFETCHES(L1I, "Level 1 instruction cache", "L1-icache"),
    CACHE(LL, "Last-level cache", "LLC"),
    CACHE(DTLB, "Data TLB", "dTLB"),
    LOADS(ITLB, "Instruction TLB", "iTLB"),
    LOADS(BPU, "Branch predictor", "branch"),
    CACHE(NODE, "The local memory node", "node"),
};
/* clang-format on */

const struct loom_generic *loom_generic_of(uint32_t type, uint64_t config)
{
    for (size_t i = 0; i < LOOM_COUNT(EVENTS); i++)
        if (EVENTS[i].type == type && EVENTS[i].config == config)
            return &EVENTS[i];
    return NULL;
}

const struct loom_generic *loom_generic_named(const char *name)
{
    for (size_t i = 0; i < LOOM_COUNT(EVENTS); i++)
        for (const char *const *known = EVENTS[i].names; *known; known++)
            if (strcasecmp(name, *known) == 0)
                return &EVENTS[i];
    return NULL;
}

void loom_visit_generic(const struct loom_visitor *visitor)
{
    for (size_t i = 0; i < LOOM_COUNT(EVENTS); i++) {
        struct loom_name name = {
            .name = EVENTS[i].names[0],
            .pmu = "perf",
            .description = EVENTS[i].description,
            .aliases = EVENTS[i].names + 1,
        };
        visitor->visit(visitor->context, &name);
    }
}
