#include "workload/export/html/rates.h"

#include <math.h>
#include <stdlib.h>

#include "workload/record/labels.h"

/* A row's count is spread evenly since the last row that had one. */
struct bin {
    double count;
    double spread_ns;
    double doubt; /* the whole counts of the rows that lie across its start */
    double lowest;
    double highest;
    bool is_counted;
};

struct series {
    size_t folder; /* where it first came */
    size_t column;
    struct bin *bins;
};

struct column {
    struct bin *bins; /* NULL if it is not kept */
    bool has_row;
    uint64_t time_ns;
    int64_t count;
};

static size_t bin_count(const struct loom_rates *rates)
{
    return (rates->axis.length_ns + rates->bin_ns - 1) / rates->bin_ns;
}

static struct bin *bins_of(struct loom_rates *rates, uint64_t event, size_t column)
{
    size_t index = loom_map_get(&rates->by_event, event);
    if (index != LOOM_ABSENT)
        return LOOM_AT(struct series, rates->series, index)->bins;
    index = rates->series.count;
    if (index == rates->most_series)
        return NULL;
    struct series *series =
        loom_exporter_slot(rates->exporter, &rates->series, index, sizeof *series);
    if (!series)
        return NULL;
    *series = (struct series){rates->exporter->folders - 1, column,
                              calloc(bin_count(rates), sizeof(struct bin))};
    loom_exporter_require(rates->exporter,
                          series->bins && loom_map_set(&rates->by_event, event, index));
    return series->bins;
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

static void note_rate(struct bin *bin, double rate)
{
    if (!bin->is_counted || rate < bin->lowest)
        bin->lowest = rate;
    if (!bin->is_counted || rate > bin->highest)
        bin->highest = rate;
    bin->is_counted = true;
}

static void spread(const struct loom_rates *rates, struct bin *bins, uint64_t begin_ns,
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

void loom_rates_write(const struct loom_rates *rates, struct loom_sink *sink)
{
    loom_put_shape(sink, rates->series.count, 2);
    LOOM_EACH(struct series, series, rates->series)
        LOOM_PUT_ROW(sink, (double)series->folder, (double)series->column);
    size_t count = bin_count(rates);
    loom_put_shape(sink, rates->series.count * count, 5);
    LOOM_EACH(struct series, series, rates->series) {
        for (const struct bin *bin = series->bins; bin < series->bins + count; bin++) {
            double per_second = bin->is_counted ? 1e9 : NAN;
            double mean = bin->is_counted ? bin->count / bin->spread_ns : 0;
            LOOM_PUT_ROW(sink, bin->count, bin->doubt, mean * per_second, bin->lowest * per_second,
                         bin->highest * per_second);
        }
    }
}

void loom_rates_free(struct loom_rates *rates)
{
    LOOM_EACH(struct series, series, rates->series)
        free(series->bins);
    loom_list_free(&rates->series);
    loom_map_free(&rates->by_event);
    loom_list_free(&rates->columns);
}
