#include "workload/export/html/rates.h"

#include <math.h>

#include "workload/record/labels.h"

/* A row's count is spread evenly since the last row that had one. */
struct loom_bin {
    double count;
    double spread_ns;
    double doubt;  /* the whole counts of the rows that lie across its start */
    double lowest; /* these two are per nanosecond, and only if it is counted */
    double highest;
    uint64_t is_counted;
};

struct loom_series {
    uint64_t folder; /* where it first came */
    uint64_t column;
    struct loom_list bins;
};

/* clang-format off */
LOOM_SCHEMA(loom_bin,
    LOOM_FIELD(1, REAL, loom_bin, count),
    LOOM_FIELD(2, REAL, loom_bin, spread_ns),
    LOOM_FIELD(3, REAL, loom_bin, doubt),
    LOOM_FIELD(4, REAL, loom_bin, lowest),
    LOOM_FIELD(5, REAL, loom_bin, highest),
    LOOM_FIELD(6, UNSIGNED, loom_bin, is_counted));

LOOM_SCHEMA(loom_series,
    LOOM_FIELD(1, UNSIGNED, loom_series, folder),
    LOOM_FIELD(2, UNSIGNED, loom_series, column),
    LOOM_TABLE(3, loom_bin, loom_series, bins));

LOOM_SCHEMA(loom_rates,
    LOOM_ITEMS(1, loom_series, loom_rates, series));
/* clang-format on */

struct column {
    struct loom_bin *bins; /* NULL if it is not kept */
    bool has_row;
    uint64_t time_ns;
    int64_t count;
};

static size_t bin_count(const struct loom_rates *rates)
{
    return (rates->axis.length_ns + rates->bin_ns - 1) / rates->bin_ns;
}

static struct loom_bin *bins_of(struct loom_rates *rates, uint64_t event, size_t column)
{
    size_t index = loom_map_get(&rates->by_event, event);
    if (index != LOOM_ABSENT)
        return LOOM_AT(struct loom_series, rates->series, index)->bins.items;
    index = rates->series.count;
    if (index == rates->most_series)
        return NULL;
    struct loom_series *series =
        loom_exporter_slot(rates->exporter, &rates->series, index, sizeof *series);
    if (!series)
        return NULL;
    *series = (struct loom_series){rates->exporter->folders - 1, column};
    loom_exporter_require(rates->exporter, loom_map_set(&rates->by_event, event, index));
    size_t last = bin_count(rates) - 1;
    return loom_exporter_slot(rates->exporter, &series->bins, last, sizeof(struct loom_bin))
               ? series->bins.items
               : NULL;
}

/* Ranks may count different events. Namesakes are told apart by their order. */
void loom_rates_begin_folder(struct loom_rates *rates, const struct loom_facts *facts)
{
    struct loom_map seen = {0};
    loom_list_free(&rates->columns);
    for (size_t i = 0; i < facts->run.columns.count; i++) {
        const struct loom_column *given = LOOM_AT(struct loom_column, facts->run.columns, i);
        uint64_t event = loom_label_hash(&(struct loom_label){0, given->name, NULL, given->cpu});
        while (loom_map_get(&seen, event) != LOOM_ABSENT)
            event++;
        loom_exporter_require(rates->exporter, loom_map_set(&seen, event, i));
        struct column *column =
            loom_exporter_slot(rates->exporter, &rates->columns, i, sizeof *column);
        if (!column)
            break;
        column->bins = given->operands.count ? bins_of(rates, event, i) : NULL;
        column->time_ns = loom_align(&rates->exporter->alignment, facts->started.monotonic_ns);
    }
    loom_map_free(&seen);
}

static void note_rate(struct loom_bin *bin, double rate)
{
    if (!bin->is_counted || rate < bin->lowest)
        bin->lowest = rate;
    if (!bin->is_counted || rate > bin->highest)
        bin->highest = rate;
    bin->is_counted = true;
}

static void spread(const struct loom_rates *rates, struct loom_bin *bins, uint64_t begin_ns,
                   uint64_t end_ns, double count)
{
    uint64_t at = loom_axis_clamp(&rates->axis, begin_ns);
    uint64_t end = loom_axis_clamp(&rates->axis, end_ns);
    /* Before this, the rows had no count. */
    uint64_t counted = loom_axis_clamp(&rates->axis, rates->exporter->row_before_ns);
    double rate = count / (double)(end_ns - begin_ns);
    bool lies_across = begin_ns < rates->axis.start_ns;
    for (size_t index = at / rates->bin_ns; at < end; index++) {
        uint64_t edge = (index + 1) * rates->bin_ns;
        uint64_t next = edge < end ? edge : end;
        bins[index].count += rate * (double)(next - at);
        bins[index].spread_ns += (double)(next - at);
        bins[index].doubt += lies_across ? fabs(count) : 0;
        if (next > counted)
            note_rate(&bins[index], rate);
        lies_across = true;
        at = next;
    }
}

void loom_rates_take(struct loom_rates *rates, const struct loom_facts *facts, size_t column,
                     uint64_t time_ns, int64_t count)
{
    if (column >= rates->columns.count)
        return;
    struct column *last = LOOM_AT(struct column, rates->columns, column);
    if (!last->has_row && facts->span.begin_ns)
        last->time_ns = rates->exporter->row_before_ns;
    /* If earlier rows are gone, the first holds their counts too. */
    if (last->bins && (last->has_row || !facts->progress.starts_late)) {
        double gain = (double)(int64_t)((uint64_t)count - (uint64_t)last->count);
        if (time_ns > last->time_ns)
            spread(rates, last->bins, last->time_ns, time_ns, gain);
        else if (loom_axis_has(&rates->axis, time_ns))
            last->bins[(time_ns - rates->axis.start_ns) / rates->bin_ns].count += gain;
    }
    *last = (struct column){last->bins, true, time_ns, count};
}

void loom_rates_free(struct loom_rates *rates)
{
    loom_map_free(&rates->by_event);
    loom_list_free(&rates->columns);
    loom_schema_clear(&loom_rates_schema, rates);
}
