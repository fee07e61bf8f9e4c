#include "workload/export/html/digest.h"

#include <errno.h>
#include <stdlib.h>

#include "workload/export/html/rates.h"
#include "workload/export/html/traced.h"

#define LONGEST_STEP_NS (UINT64_C(1) << 46)

struct loom_digest {
    struct loom_exporter exporter;
    uint64_t rows;
    struct loom_rates rates;
    struct loom_slices slices;
    struct loom_traced traced;
};

/* clang-format off */
LOOM_SCHEMA(loom_digest,
    LOOM_FIELD(1, UNSIGNED, loom_digest, rows),
    LOOM_STRUCT(2, loom_rates, loom_digest, rates),
    LOOM_STRUCT(3, loom_slices, loom_digest, slices),
    LOOM_STRUCT(4, loom_traced, loom_digest, traced));
/* clang-format on */

static void begin_process(struct loom_visitor *visitor, const struct loom_header *header,
                          const struct loom_run *run, struct loom_table *table)
{
    (void)table;
    loom_traced_begin_process(&((struct loom_digest *)visitor)->traced, header, run);
}

static void visit(struct loom_visitor *visitor, const struct loom_moment *moment)
{
    loom_traced_take(&((struct loom_digest *)visitor)->traced, moment);
}

static void end_process(struct loom_visitor *visitor)
{
    loom_traced_end_process(&((struct loom_digest *)visitor)->traced);
}

static void begin_folder(struct loom_exporter *exporter, const struct loom_facts *facts)
{
    loom_rates_begin_folder(&((struct loom_digest *)exporter)->rates, facts);
}

static void put_count(struct loom_exporter *exporter, const struct loom_facts *facts, size_t column,
                      uint64_t time_ns, int64_t count)
{
    loom_rates_take(&((struct loom_digest *)exporter)->rates, facts, column, time_ns, count);
}

static void take_stacks(struct loom_exporter *exporter, const struct loom_facts *facts)
{
    (void)facts;
    struct loom_slices *slices = &((struct loom_digest *)exporter)->slices;
    loom_slices_take(slices, &slices->samples, exporter->profile, true, true);
}

static void finish(struct loom_exporter *exporter)
{
    struct loom_digest *digest = (struct loom_digest *)exporter;
    digest->rows = exporter->rows;
    loom_traced_finish(&digest->traced);
    if (exporter->profile)
        loom_slices_prune(&digest->slices, &digest->slices.samples, exporter->profile);
    if (!exporter->error.code)
        loom_slices_finish(&digest->slices);
}

static void free_digest(struct loom_exporter *exporter)
{
    struct loom_digest *digest = (struct loom_digest *)exporter;
    loom_rates_free(&digest->rates);
    loom_traced_free(&digest->traced);
    loom_slices_free(&digest->slices);
}

struct loom_exporter *loom_exporter_open_digest(uint64_t start_ns, uint64_t length_ns,
                                                uint64_t step_ns, unsigned bin_shift,
                                                unsigned most_series, bool has_calls,
                                                struct loom_error *error)
{
    if (!length_ns || !step_ns || step_ns > LONGEST_STEP_NS ||
        length_ns / step_ns >= LOOM_MOST_STEPS || bin_shift > 16) {
        loom_fail(error, LOOM_FAULT_ARGUMENT, EINVAL,
                  "The recording's times fit on no axis, so it must be damaged. Record it again, "
                  "or read the report without --html.");
        return NULL;
    }
    struct loom_digest *digest = malloc(sizeof *digest);
    if (!digest) {
        loom_fail_memory(error);
        return NULL;
    }
    struct loom_exporter *exporter = &digest->exporter;
    struct loom_axis axis = {start_ns, step_ns, length_ns};
    *digest = (struct loom_digest){
        {{begin_process, visit, end_process},
         .begin_folder = begin_folder,
         .put_count = put_count,
         .finish = finish,
         .take_stacks = take_stacks,
         .free_result = free_digest},
        .rates = {exporter, axis, step_ns << bin_shift, most_series},
        .slices = {exporter, axis, step_ns},
    };
    loom_traced_init(&digest->traced, &digest->slices, has_calls);
    if (loom_exporter_check(exporter, error) == 0)
        return exporter;
    loom_exporter_free(exporter);
    return NULL;
}

const struct loom_digest *loom_digest_of(const struct loom_exporter *exporter)
{
    return (const struct loom_digest *)exporter;
}
