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
    LOOM_FIELD(12, UNSIGNED, loom_region, until_ns));

LOOM_SCHEMA(loom_process_regions,
    LOOM_STRUCT(1, loom_run, loom_process_regions, run),
    LOOM_ITEMS(2, loom_region, loom_process_regions, regions),
    LOOM_FIELD(3, UNSIGNED, loom_process_regions, stray_ends),
    LOOM_FIELD(4, UNSIGNED, loom_process_regions, starts_late),
    LOOM_FIELD(5, TEXTS, loom_process_regions, problems),
    LOOM_ITEMS(6, loom_region, loom_process_regions, functions),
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
