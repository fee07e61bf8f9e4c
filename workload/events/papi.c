/* PAPI's presets, by name (PAPI_TOT_INS) or by code (0x80000032). */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "workload/base/text.h"
#include "workload/events/generic.h"
#include "workload/events/libpapi.h"
#include "workload/events/open.h"
#include "workload/events/spelling.h"
#include "workload/events/stand_ins.h"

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
/* clang-format on */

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

static void forget_sources(struct loom_event *event)
{
    loom_list_free(&event->sources);
    event->term_count = 0;
    event->note[0] = '\0';
    event->generic = NULL;
}

/* Returns 0 if libpfm4 does not know the name, or one of its unit masks. */
static int add_term(struct loom_lookup *lookup, const char *name, int64_t weight)
{
    lookup->weight = weight;
    int status = loom_lookup_native(lookup, name);
    return status == -EINVAL ? 0 : status;
}

static int add_stand_in(struct loom_lookup *lookup, const struct loom_stand_in *stand_in)
{
    struct loom_event *event = lookup->event;
    forget_sources(event);
    int status = add_term(lookup, stand_in->sum[0], 1);
    if (status > 0 && stand_in->sum[1]) {
        status = add_term(lookup, stand_in->sum[1], 1);
        event->generic = NULL;
    }
    if (!loom_stand_in_is_universal(stand_in)) {
        snprintf(event->note, sizeof event->note, "counted as ");
        loom_stand_in_spell(stand_in, event->note, sizeof event->note);
    }
    return status;
}

/* Whether there is a PMU, and it has no counterpart to one of the generic events. */
static bool pmu_lacks(struct loom_lookup *lookup)
{
    struct loom_event trial = *lookup->event;
    LOOM_EACH(struct loom_source, source, trial.sources) {
        int code = -loom_source_try(&trial, source);
        if (code == ENOENT || code == EINVAL || code == EOPNOTSUPP || code == ENXIO)
            return loom_machine_core_count(lookup->machine) > 0;
    }
    return false;
}

/* Returns 0 if libpfm4 does not know one of them, which is then in `unknown`. */
static int add_natives(struct loom_lookup *lookup, const struct loom_papi_info *info,
                       const char **unknown)
{
    struct loom_event *event = lookup->event;
    int64_t weights[LOOM_PAPI_MAX_TERMS];
    if (!loom_papi_weights(info, weights)) {
        loom_event_refuse(event,
                          "on this CPU PAPI defines it as a rate or a ratio, which has no "
                          "running total. Count the events that `papi_avail -e` names for it.");
        return 1;
    }
    forget_sources(event);
    int status = 1;
    for (size_t i = 0; i < info->count && status > 0; i++) {
        status = weights[i] ? add_term(lookup, info->names[i], weights[i]) : 1;
        if (status == 0)
            *unknown = info->names[i];
    }
    if (info->count > 1 || weights[0] != 1)
        event->generic = NULL;
    return status;
}

/* Where PAPI's event is the kernel's under another name, metrics can be derived from it. */
static void name_generic(struct loom_event *event, const struct loom_stand_in *stand_in)
{
    const struct loom_generic *generic =
        stand_in && !stand_in->sum[1] ? loom_generic_named(stand_in->sum[0]) : NULL;
    if (generic && generic->type == PERF_TYPE_HARDWARE && event->term_count == 1)
        event->generic = generic->names[0];
}

/* `found` is what libpapi said. */
static void refuse(struct loom_lookup *lookup, const struct loom_stand_in *nearest, int found,
                   const char *unknown)
{
    struct loom_event *event = lookup->event;
    char instead[128] = "the CPU's own event, from `perfloom list`";
    if (nearest) {
        snprintf(instead, sizeof instead, "the kernel's nearest event, ");
        loom_stand_in_spell(nearest, instead, sizeof instead);
    }
    if (loom_machine_core_count(lookup->machine) == 0)
        loom_event_refuse_without_pmu(event);
    else if (unknown)
        loom_event_refuse(
            event, "PAPI defines it by %s, which libpfm4 does not know. Install a newer libpfm4.",
            unknown);
    else if (found == -ENOENT)
        loom_event_refuse(event,
                          "only PAPI knows what it means on this CPU, and libpapi is not "
                          "installed. Install PAPI (the package papi-tools), or name %s.",
                          instead);
    else if (found == -EPERM)
        loom_event_refuse(
            event,
            "it needs libpapi, which turns itself off while perf_event_paranoid is above 2, even "
            "for root. Run `sudo sysctl kernel.perf_event_paranoid=2`, or name %s.",
            instead);
    else
        loom_event_refuse(event, "PAPI has no definition for this CPU. Instead, name %s.", instead);
}

static int add_as_defined(struct loom_lookup *lookup, size_t index, struct loom_papi_info *info)
{
    const struct loom_stand_in *nearest = loom_stand_in_nearest(PRESETS[index]);
    const struct loom_stand_in *equal = loom_stand_in_here(PRESETS[index]);
    const char *unknown = NULL;
    int found = loom_libpapi_describe(FIRST_CODE + (uint32_t)index, info);
    if (found == -EOPNOTSUPP && loom_paranoid_level() > 2)
        found = -EPERM;
    /* PAPI's events are those of one kind of core, and the kernel's those of all. */
    bool needs_generic =
        equal && loom_generic_named(equal->sum[0]) && loom_machine_core_count(lookup->machine) > 1;
    int status = found == 0 && !needs_generic ? add_natives(lookup, info, &unknown) : 0;
    if (status != 0) {
        name_generic(lookup->event, equal);
        return status;
    }
    /* Where PAPI has no definition, there is none to differ from. */
    const struct loom_stand_in *stand_in = !equal && found == -EOPNOTSUPP ? nearest : equal;
    status = stand_in ? add_stand_in(lookup, stand_in) : 0;
    if (status == 0)
        refuse(lookup, nearest, found, unknown);
    return status ? status : 1;
}

int loom_lookup_papi(struct loom_lookup *lookup, const char *name)
{
    size_t index = index_of(name);
    if (index >= LOOM_COUNT(PRESETS))
        return 0;
    lookup->event->is_preset = true;
    const struct loom_stand_in *nearest = loom_stand_in_nearest(PRESETS[index]);
    if (nearest && loom_stand_in_is_universal(nearest)) {
        int status = add_stand_in(lookup, nearest);
        if (status < 0 || !pmu_lacks(lookup))
            return status;
    }

    /* libpapi opens events as it starts, for which a seccomp filter may kill the caller. */
    if (loom_call_is_blocked()) {
        loom_event_explain(lookup->event, &(struct loom_source){0}, lookup->machine, EPERM);
        return 1;
    }
    struct loom_papi_info *info = calloc(1, sizeof *info);
    int status = info ? add_as_defined(lookup, index, info) : loom_fail_memory(lookup->error);
    free(info);
    return status;
}

void loom_visit_papi(bool all, const struct loom_visitor *visitor)
{
    for (size_t i = 0; i < LOOM_COUNT(PRESETS); i++) {
        const struct loom_stand_in *nearest = loom_stand_in_nearest(PRESETS[i]);
        bool is_universal = nearest && loom_stand_in_is_universal(nearest);
        char name[16];
        char description[96];
        snprintf(name, sizeof name, "PAPI_%s", PRESETS[i]);
        snprintf(description, sizeof description, "Preset 0x%zx: %s", FIRST_CODE + i,
                 is_universal ? nearest->sum[0] : "as PAPI defines it for this CPU");
        if (nearest || all)
            visitor->visit(visitor->context, &(struct loom_name){name, "papi", description});
    }
}
