#include "workload/analysis/rows/facts.h"

/* clang-format off */
LOOM_SCHEMA(loom_total,
    LOOM_FIELD(1, UNSIGNED, loom_total, status),
    LOOM_FIELD(2, SIGNED, loom_total, count),
    LOOM_FIELD(3, SIGNED, loom_total, raw),
    LOOM_FIELD(4, UNSIGNED, loom_total, running_ns),
    LOOM_FIELD(5, UNSIGNED, loom_total, lost_ns));

LOOM_SCHEMA(loom_thread_totals,
    LOOM_FIELD(1, UNSIGNED, loom_thread_totals, tid),
    LOOM_FIELD(2, TEXT, loom_thread_totals, name),
    LOOM_ITEMS(3, loom_total, loom_thread_totals, totals));

LOOM_SCHEMA(loom_progress,
    LOOM_ITEMS(1, loom_total, loom_progress, totals),
    LOOM_FIELD(2, UNSIGNED, loom_progress, time_ns),
    LOOM_FIELD(3, UNSIGNED, loom_progress, missed),
    LOOM_ITEMS(4, loom_thread_totals, loom_progress, threads),
    LOOM_FIELD(5, UNSIGNED, loom_progress, starts_late),
    LOOM_FIELD(6, UNSIGNED, loom_progress, missed_starts_late));

LOOM_SCHEMA(loom_selected_rows,
    LOOM_FIELD(1, UNSIGNED, loom_selected_rows, is_set),
    LOOM_FIELD(2, UNSIGNED, loom_selected_rows, rows),
    LOOM_FIELD(3, UNSIGNED, loom_selected_rows, begin_ns));

LOOM_SCHEMA(loom_facts,
    LOOM_FIELD(1, UNSIGNED, loom_facts, stage),
    LOOM_STRUCT(2, loom_header, loom_facts, header),
    LOOM_STRUCT(3, loom_run, loom_facts, run),
    LOOM_STRUCT(4, loom_started, loom_facts, started),
    LOOM_STRUCT(5, loom_progress, loom_facts, progress),
    LOOM_STRUCT(6, loom_end, loom_facts, end),
    LOOM_FIELD(7, TEXTS, loom_facts, problems),
    LOOM_STRUCT(8, loom_stack_tally, loom_facts, stacks),
    LOOM_ITEMS(9, loom_loss, loom_facts, losses),
    LOOM_STRUCT(10, loom_selected_rows, loom_facts, span));
/* clang-format on */
