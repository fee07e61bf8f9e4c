#include "workload/analysis/marks/regions.h"

/* clang-format off */
LOOM_SCHEMA(loom_share,
    LOOM_FIELD(1, UNSIGNED, loom_share, time_ns),
    LOOM_ITEMS(2, loom_total, loom_share, totals));

LOOM_SCHEMA(loom_region,
    LOOM_FIELD(1, TEXT, loom_region, name),
    LOOM_FIELD(2, UNSIGNED, loom_region, tid),
    LOOM_FIELD(3, UNSIGNED, loom_region, calls),
    LOOM_FIELD(4, UNSIGNED, loom_region, unfinished),
    LOOM_FIELD(5, UNSIGNED, loom_region, stray_ends),
    LOOM_FIELD(6, UNSIGNED, loom_region, is_measured),
    LOOM_STRUCT(7, loom_share, loom_region, inclusive),
    LOOM_STRUCT(8, loom_share, loom_region, exclusive),
    LOOM_FIELD(9, TEXT, loom_region, file),
    LOOM_FIELD(10, UNSIGNED, loom_region, line),
    LOOM_FIELD(11, UNSIGNED, loom_region, kind),
    LOOM_FIELD(12, UNSIGNED, loom_region, until_ns),
    LOOM_FIELD(13, UNSIGNED, loom_region, is_clipped));

LOOM_SCHEMA(loom_process_regions,
    LOOM_STRUCT(1, loom_run, loom_process_regions, run),
    LOOM_TABLE(2, loom_region, loom_process_regions, regions),
    LOOM_FIELD(3, UNSIGNED, loom_process_regions, stray_ends),
    LOOM_FIELD(4, UNSIGNED, loom_process_regions, starts_late),
    LOOM_FIELD(5, TEXTS, loom_process_regions, problems),
    LOOM_TABLE(6, loom_region, loom_process_regions, functions),
    LOOM_STRUCT(7, loom_header, loom_process_regions, header),
    LOOM_FIELD(8, UNSIGNED, loom_process_regions, mpi_rank),
    LOOM_FIELD(9, UNSIGNED, loom_process_regions, mpi_size),
    LOOM_ITEMS(10, loom_clock_offset, loom_process_regions, offsets),
    LOOM_FIELD(11, UNSIGNED, loom_process_regions, has_ended),
    LOOM_FIELD(12, UNSIGNED, loom_process_regions, overhead_ns),
    LOOM_FIELD(13, UNSIGNED, loom_process_regions, end_is_known));

LOOM_SCHEMA(loom_span,
    LOOM_FIELD(1, TEXT, loom_span, name),
    LOOM_FIELD(2, UNSIGNED, loom_span, pid),
    LOOM_FIELD(3, UNSIGNED, loom_span, tid),
    LOOM_FIELD(4, UNSIGNED, loom_span, begin_ns),
    LOOM_FIELD(5, UNSIGNED, loom_span, end_ns));

LOOM_SCHEMA(loom_mark_batch,
    LOOM_ITEMS(1, loom_process_regions, loom_mark_batch, processes),
    LOOM_ITEMS(2, loom_span, loom_mark_batch, spans),
    LOOM_FIELD(3, UNSIGNED, loom_mark_batch, has_more));
/* clang-format on */

static int64_t plus(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

void loom_total_sum_add(struct loom_total_sum *sum, const struct loom_total *part, uint64_t time_ns)
{
    if (part->status > LOOM_STATUS_ESTIMATED) {
        sum->missing_ns += part->lost_ns ? part->lost_ns : time_ns;
        if (part->status > sum->worst_missing)
            sum->worst_missing = part->status;
        return;
    }
    sum->is_counted = true;
    if (part->status > sum->counted.status)
        sum->counted.status = part->status;
    sum->counted.count = plus(sum->counted.count, part->count);
    sum->counted.raw = plus(sum->counted.raw, part->raw);
    sum->counted.running_ns += part->running_ns;
    sum->counted.lost_ns += part->lost_ns;
}

struct loom_total loom_total_sum_result(const struct loom_total_sum *sum)
{
    struct loom_total total = sum->counted;
    uint64_t seen_ns = total.running_ns + total.lost_ns;
    if (!sum->is_counted) {
        total.status = sum->worst_missing;
    } else if (sum->missing_ns && !seen_ns) {
        total.status = LOOM_STATUS_NOT_COUNTED;
    } else if (sum->missing_ns) {
        total.status = LOOM_STATUS_ESTIMATED;
        total.count =
            plus(total.count, (int64_t)((__int128)total.count * sum->missing_ns / seen_ns));
    }
    total.lost_ns += sum->missing_ns;
    return total;
}
