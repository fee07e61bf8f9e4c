/* PAPI's presets, by name (PAPI_TOT_INS) or by code (0x80000032). */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "workload/base/text.h"
#include "workload/events/libpapi.h"
#include "workload/events/open.h"
#include "workload/events/spelling.h"

#define FIRST_CODE UINT32_C(0x80000000)

/* clang-format off */
/* In the order of their codes. */
static const char *const PRESETS[] = {
    "L1_DCM", "L1_ICM", "L2_DCM", "L2_ICM", "L3_DCM", "L3_ICM", "L1_TCM", "L2_TCM",
    "L3_TCM", "CA_SNP", "CA_SHR", "CA_CLN", "CA_INV", "CA_ITV", "L3_LDM", "L3_STM",
    "BRU_IDL", "FXU_IDL", "FPU_IDL", "LSU_IDL", "TLB_DM", "TLB_IM", "TLB_TL", "L1_LDM",
    "L1_STM", "L2_LDM", "L2_STM", "BTAC_M", "PRF_DM", "L3_DCH", "TLB_SD", "CSR_FAL",
    "CSR_SUC", "CSR_TOT", "MEM_SCY", "MEM_RCY", "MEM_WCY", "STL_ICY", "FUL_ICY", "STL_CCY",
    "FUL_CCY", "HW_INT", "BR_UCN", "BR_CN", "BR_TKN", "BR_NTK", "BR_MSP", "BR_PRC",
    "FMA_INS", "TOT_IIS", "TOT_INS", "INT_INS", "FP_INS", "LD_INS", "SR_INS", "BR_INS",
    "VEC_INS", "RES_STL", "FP_STAL", "TOT_CYC", "LST_INS", "SYC_INS", "L1_DCH", "L2_DCH",
    "L1_DCA", "L2_DCA", "L3_DCA", "L1_DCR", "L2_DCR", "L3_DCR", "L1_DCW", "L2_DCW",
    "L3_DCW", "L1_ICH", "L2_ICH", "L3_ICH", "L1_ICA", "L2_ICA", "L3_ICA", "L1_ICR",
    "L2_ICR", "L3_ICR", "L1_ICW", "L2_ICW", "L3_ICW", "L1_TCH", "L2_TCH", "L3_TCH",
    "L1_TCA", "L2_TCA", "L3_TCA", "L1_TCR", "L2_TCR", "L3_TCR", "L1_TCW", "L2_TCW",
    "L3_TCW", "FML_INS", "FAD_INS", "FDV_INS", "FSQ_INS", "FNV_INS", "FP_OPS", "SP_OPS",
    "DP_OPS", "VEC_SP", "VEC_DP", "REF_CYC",
};

static const struct equivalent {
    const char *preset;
    const char *sum[2];
    bool is_loose; /* on some CPUs the kernel's event is narrower or wider */
} EQUIVALENTS[] = {
    {"TOT_INS", {"instructions"}},
    {"TOT_CYC", {"cycles"}},
    {"REF_CYC", {"ref-cycles"}},
    {"BR_INS", {"branches"}},
    {"BR_MSP", {"branch-misses"}},
    {"L1_DCM", {"L1-dcache-load-misses"}, true},
    {"L1_ICM", {"L1-icache-load-misses"}},
    {"L1_TCM", {"L1-dcache-load-misses", "L1-icache-load-misses"}, true},
    {"L1_LDM", {"L1-dcache-load-misses"}, true},
    {"L1_STM", {"L1-dcache-store-misses"}},
    {"L1_DCA", {"L1-dcache-loads", "L1-dcache-stores"}},
    {"L1_DCR", {"L1-dcache-loads"}, true},
    {"L1_DCW", {"L1-dcache-stores"}},
    {"L1_ICA", {"L1-icache-loads"}},
    {"L1_ICR", {"L1-icache-loads"}},
    {"L3_TCM", {"LLC-load-misses", "LLC-store-misses"}, true},
    {"L3_DCM", {"LLC-load-misses", "LLC-store-misses"}, true},
    {"L3_LDM", {"LLC-load-misses"}},
    {"L3_STM", {"LLC-store-misses"}},
    {"L3_TCA", {"LLC-loads", "LLC-stores"}, true},
    {"L3_DCA", {"LLC-loads", "LLC-stores"}, true},
    {"L3_DCR", {"LLC-loads"}},
    {"L3_DCW", {"LLC-stores"}},
    {"TLB_DM", {"dTLB-load-misses"}, true},
    {"TLB_IM", {"iTLB-load-misses"}},
    {"TLB_TL", {"dTLB-load-misses", "iTLB-load-misses"}, true},
};
/* clang-format on */

static const struct equivalent *equivalent_of(size_t index)
{
    for (size_t i = 0; i < LOOM_COUNT(EQUIVALENTS); i++)
        if (strcmp(EQUIVALENTS[i].preset, PRESETS[index]) == 0)
            return &EQUIVALENTS[i];
    return NULL;
}

static void spell(const struct equivalent *equivalent, char *text, size_t size)
{
    const char *second = equivalent->sum[1];
    loom_append(text, size, "%s%s%s", equivalent->sum[0], second ? " + " : "",
                second ? second : "");
}

/* PAPI's codes are ints, so programs print them signed, unsigned or in hexadecimal. */
static size_t index_of(const char *name)
{
    uint64_t code;
    if (loom_parse_number(name + (name[0] == '-'), &code))
        return (name[0] == '-' ? (UINT64_C(1) << 32) - code : code) - FIRST_CODE;
    const char *bare = loom_after_prefix(name, "PAPI_");
    size_t index = 0;
    while (index < LOOM_COUNT(PRESETS) && (!bare || strcasecmp(bare, PRESETS[index]) != 0))
        index++;
    return index;
}

static int add_equivalent(struct loom_lookup *lookup, const struct equivalent *equivalent)
{
    struct loom_event *event = lookup->event;
    int status = loom_lookup_generic(lookup, equivalent->sum[0]);
    if (status > 0 && equivalent->sum[1]) {
        status = loom_lookup_generic(lookup, equivalent->sum[1]);
        event->generic = NULL;
    }
    if (equivalent->is_loose) {
        snprintf(event->note, sizeof event->note, "counted as the kernel's ");
        spell(equivalent, event->note, sizeof event->note);
    }
    return status;
}

/* Whether there is a PMU, and it has no counterpart to one of the generic events. */
static bool pmu_lacks(struct loom_lookup *lookup)
{
    struct loom_event trial = *lookup->event;
    LOOM_EACH(struct loom_source, source, trial.sources) {
        int code = -loom_source_try(&trial, source);
        if (code == ENOENT || code == EINVAL || code == EOPNOTSUPP)
            return loom_machine_core_count(lookup->machine) > 0;
    }
    return false;
}

static int add_natives(struct loom_lookup *lookup, const struct loom_papi_info *info)
{
    struct loom_event *event = lookup->event;
    int64_t weights[LOOM_PAPI_MAX_TERMS];
    if (!loom_papi_weights(info, weights)) {
        loom_event_refuse(event,
                          "on this CPU PAPI defines it as a rate or a ratio, which has no "
                          "running total. Count the events that `papi_avail -e` names for it.");
        return 1;
    }
    loom_list_free(&event->sources);
    event->term_count = 0;
    event->note[0] = '\0';
    event->generic = NULL;
    int status = 1;
    for (size_t i = 0; i < info->count && status > 0; i++) {
        lookup->weight = weights[i];
        status = weights[i] ? loom_lookup_any(lookup, info->names[i]) : 1;
        if (status == 0)
            loom_event_refuse(event,
                              "PAPI defines it by %s, which libpfm4 does not know. Install "
                              "a newer libpfm4.",
                              info->names[i]);
    }
    if (info->count > 1)
        event->generic = NULL;
    return status < 0 ? status : 1;
}

int loom_lookup_papi(struct loom_lookup *lookup, const char *name)
{
    size_t index = index_of(name);
    if (index >= LOOM_COUNT(PRESETS))
        return 0;
    const struct equivalent *equivalent = equivalent_of(index);
    int status = equivalent ? add_equivalent(lookup, equivalent) : 1;
    if (status < 0 || (equivalent && !pmu_lacks(lookup)))
        return status;

    /* libpapi opens events as it starts, for which a seccomp filter may kill the caller. */
    if (loom_call_is_blocked()) {
        loom_event_explain(lookup->event, &(struct loom_source){0}, lookup->machine, EPERM);
        return 1;
    }
    struct loom_papi_info *info = calloc(1, sizeof *info);
    if (!info)
        return loom_fail_memory(lookup->error);
    int found = loom_libpapi_describe(FIRST_CODE + (uint32_t)index, info);
    if (found == 0)
        status = add_natives(lookup, info);
    else if (!equivalent && loom_machine_core_count(lookup->machine) == 0)
        loom_event_refuse_without_pmu(lookup->event);
    else if (!equivalent && found != -ENOENT && loom_paranoid_level() > 2)
        loom_event_refuse(
            lookup->event,
            "it needs libpapi, which turns itself off while perf_event_paranoid is above 2, even "
            "for root. Run `sudo sysctl kernel.perf_event_paranoid=2`.");
    else if (!equivalent)
        loom_event_refuse(lookup->event,
                          "the kernel has no generic event for it, and %s name the "
                          "CPU's own event, from `perfloom list`.",
                          found == -ENOENT ? "libpapi is not installed. Install PAPI (the package "
                                             "papi-tools), or"
                                           : "PAPI has no definition for this CPU. Instead,");
    free(info);
    return status;
}

void loom_visit_papi(bool all, const struct loom_visitor *visitor)
{
    for (size_t i = 0; i < LOOM_COUNT(PRESETS); i++) {
        const struct equivalent *equivalent = equivalent_of(i);
        char name[16];
        char description[96];
        snprintf(name, sizeof name, "PAPI_%s", PRESETS[i]);
        snprintf(description, sizeof description, "Preset 0x%zx: %s", FIRST_CODE + i,
                 equivalent ? "" : "as libpapi defines it");
        if (equivalent)
            spell(equivalent, description, sizeof description);
        if (equivalent || all)
            visitor->visit(visitor->context, &(struct loom_name){name, "papi", description});
    }
}
