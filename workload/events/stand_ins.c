/* tests/python/counters/test_papi_presets.py holds these against the table of the installed PAPI.
 */
#include "workload/events/stand_ins.h"

#include <string.h>

#include "workload/base/text.h"
#include "workload/events/spelling.h"

/* Generations of CPUs, as patterns for the names of libpfm4's tables. */
#define NEHALEM "nhm* wsm* "
#define OLD NEHALEM "amd64_k* amd64_fam1[0-6]h* atom slm kn? core* netburst* p* "
#define SANDY_BRIDGE "snb* ivb* "
#define HASWELL "hsw* bdw* "
#define SKYLAKE "skl skx clx "
#define ICE_LAKE_ON "icl icx spr emr gnr adl_glc "
#define HASWELL_ON HASWELL SKYLAKE ICE_LAKE_ON
#define SANDY_BRIDGE_ON SANDY_BRIDGE HASWELL_ON
#define ZEN "amd64_fam1[79a]h* "
#define ARM "arm_* "
/* For these, the kernel's misses of the L1 cache are only those of loads. */
#define ARM_LOADS_APART "arm_ac57 arm_ac72 arm_thunderx2 "

/* clang-format off */
/* `cpus` are those on which PAPI counts something else. */
static const struct loom_stand_in NEAREST[] = {
    {"TOT_INS", {"instructions"}},
    {"TOT_CYC", {"cycles"}},
    {"REF_CYC", {"ref-cycles"}},
    {"BR_INS", {"branches"}, NEHALEM "core* netburst* p* " ARM},
    {"BR_MSP", {"branch-misses"}, NEHALEM "core* netburst* p* arm_v2 " HASWELL_ON},
    {"L1_DCM", {"L1-dcache-load-misses"}, OLD ICE_LAKE_ON ZEN ARM_LOADS_APART},
    {"L1_ICM", {"L1-icache-load-misses"}, OLD HASWELL_ON ZEN},
    {"L1_TCM", {"L1-dcache-load-misses", "L1-icache-load-misses"},
     OLD HASWELL_ON ZEN ARM_LOADS_APART},
    {"L1_LDM", {"L1-dcache-load-misses"}, OLD SANDY_BRIDGE HASWELL SKYLAKE ARM},
    {"L1_STM", {"L1-dcache-store-misses"}, OLD SANDY_BRIDGE HASWELL SKYLAKE ARM},
    {"L1_DCA", {"L1-dcache-loads", "L1-dcache-stores"}, OLD ZEN ARM},
    {"L1_DCR", {"L1-dcache-loads"}, OLD ARM},
    {"L1_DCW", {"L1-dcache-stores"}, OLD ARM},
    {"L1_ICA", {"L1-icache-loads"}, OLD},
    {"L1_ICR", {"L1-icache-loads"}, OLD},
    {"L3_TCM", {"LLC-load-misses", "LLC-store-misses"}, OLD SANDY_BRIDGE_ON ARM},
    {"L3_DCM", {"LLC-load-misses", "LLC-store-misses"}, OLD ARM},
    {"L3_LDM", {"LLC-load-misses"}, OLD HASWELL_ON "arm_monaka"},
    {"L3_STM", {"LLC-store-misses"}, OLD ARM},
    {"L3_TCA", {"LLC-loads", "LLC-stores"}, OLD SANDY_BRIDGE_ON ARM},
    {"L3_DCA", {"LLC-loads", "LLC-stores"}, OLD SANDY_BRIDGE_ON ARM},
    {"L3_DCR", {"LLC-loads"}, OLD SANDY_BRIDGE_ON ARM},
    {"L3_DCW", {"LLC-stores"}, OLD SANDY_BRIDGE HASWELL SKYLAKE ARM},
    {"TLB_DM", {"dTLB-load-misses"}, OLD SANDY_BRIDGE HASWELL SKYLAKE ZEN ARM},
    {"TLB_IM", {"iTLB-load-misses"}, OLD SKYLAKE ZEN "arm_a64fx arm_monaka"},
    {"TLB_TL", {"dTLB-load-misses", "iTLB-load-misses"}, OLD ARM},
};

/* `cpus` are those on which this is what PAPI counts. */
static const struct loom_stand_in BETTER[] = {
    {"BR_MSP", {"BR_MISP_RETIRED:CONDITIONAL"}, HASWELL SKYLAKE},
    {"BR_MSP", {"BR_MISP_RETIRED:COND"}, ICE_LAKE_ON},
    {"L1_DCM", {"L1D:REPLACEMENT"}, ICE_LAKE_ON},
    {"L1_ICM", {"L2_RQSTS:ALL_CODE_RD"}, HASWELL_ON},
    {"L1_TCM", {"L1D:REPLACEMENT", "L2_RQSTS:ALL_CODE_RD"}, HASWELL_ON},
    {"L3_LDM", {"MEM_LOAD_UOPS_RETIRED:L3_MISS"}, HASWELL},
    {"L3_LDM", {"MEM_LOAD_RETIRED:L3_MISS"}, SKYLAKE ICE_LAKE_ON},
    /* Every CPU of Intel's has the table ix86arch, also one that is newer than libpfm4. */
    {"L3_TCM", {"cache-misses"}, NEHALEM SANDY_BRIDGE_ON "ix86arch"},
    {"L3_TCA", {"cache-references"}, NEHALEM SANDY_BRIDGE_ON "ix86arch"},
    /* Here the kernel's loads are those of the second level, and so the misses of the first. */
    {"TLB_DM", {"dTLB-loads"}, ZEN},
    {"TLB_IM", {"iTLB-loads", "iTLB-load-misses"}, ZEN},
};
/* clang-format on */

const struct loom_stand_in *loom_stand_in_nearest(const char *preset)
{
    for (size_t i = 0; i < LOOM_COUNT(NEAREST); i++)
        if (strcmp(NEAREST[i].preset, preset) == 0)
            return &NEAREST[i];
    return NULL;
}

const struct loom_stand_in *loom_stand_in_here(const char *preset)
{
    for (size_t i = 0; i < LOOM_COUNT(BETTER); i++)
        if (strcmp(BETTER[i].preset, preset) == 0 && loom_libpfm_cpu_is(BETTER[i].cpus))
            return &BETTER[i];
    const struct loom_stand_in *nearest = loom_stand_in_nearest(preset);
    return nearest && nearest->cpus && loom_libpfm_cpu_is(nearest->cpus) ? NULL : nearest;
}

void loom_stand_in_spell(const struct loom_stand_in *stand_in, char *text, size_t size)
{
    const char *second = stand_in->sum[1];
    loom_append(text, size, "%s%s%s", stand_in->sum[0], second ? " + " : "", second ? second : "");
}
