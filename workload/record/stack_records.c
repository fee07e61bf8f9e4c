#include "workload/record/stack_records.h"

/* clang-format off */
LOOM_SCHEMA(loom_stack_settings,
    LOOM_FIELD(1, UNSIGNED, loom_stack_settings, unwinding),
    LOOM_FIELD(2, TEXT, loom_stack_settings, event),
    LOOM_FIELD(3, UNSIGNED, loom_stack_settings, frequency),
    LOOM_FIELD(4, UNSIGNED, loom_stack_settings, period),
    LOOM_FIELD(5, UNSIGNED, loom_stack_settings, bytes),
    LOOM_FIELD(6, UNSIGNED, loom_stack_settings, asks_python),
    LOOM_FIELD(7, TEXT, loom_stack_settings, unit),
    LOOM_FIELD(8, UNSIGNED, loom_stack_settings, modes),
    LOOM_FIELD(9, UNSIGNED, loom_stack_settings, ring_bytes),
    LOOM_FIELD(10, UNSIGNED, loom_stack_settings, most_frequency),
    LOOM_FIELD(11, UNSIGNED, loom_stack_settings, most_ring_bytes));

LOOM_SCHEMA(loom_module,
    LOOM_FIELD(1, UNSIGNED, loom_module, id),
    LOOM_FIELD(2, TEXT, loom_module, path),
    LOOM_FIELD(3, TEXT, loom_module, build_id));

LOOM_SCHEMA(loom_source_file,
    LOOM_FIELD(1, UNSIGNED, loom_source_file, id),
    LOOM_FIELD(2, TEXT, loom_source_file, path));

LOOM_SCHEMA(loom_function,
    LOOM_FIELD(1, UNSIGNED, loom_function, id),
    LOOM_FIELD(2, TEXT, loom_function, name),
    LOOM_FIELD(3, UNSIGNED, loom_function, code),
    LOOM_FIELD(4, UNSIGNED, loom_function, module),
    LOOM_FIELD(5, UNSIGNED, loom_function, file),
    LOOM_FIELD(6, UNSIGNED, loom_function, line));

LOOM_SCHEMA(loom_place,
    LOOM_FIELD(1, UNSIGNED, loom_place, id),
    LOOM_FIELD(2, UNSIGNED, loom_place, function),
    LOOM_FIELD(3, UNSIGNED, loom_place, file),
    LOOM_FIELD(4, UNSIGNED, loom_place, line),
    LOOM_FIELD(5, UNSIGNED, loom_place, is_inlined));

LOOM_SCHEMA(loom_task,
    LOOM_FIELD(1, UNSIGNED, loom_task, id),
    LOOM_FIELD(2, UNSIGNED, loom_task, pid),
    LOOM_FIELD(3, UNSIGNED, loom_task, tid),
    LOOM_FIELD(4, TEXT, loom_task, name),
    LOOM_FIELD(5, TEXT, loom_task, process_name),
    LOOM_FIELD(6, UNSIGNED, loom_task, rank));

LOOM_SCHEMA(loom_stack_names,
    LOOM_ITEMS(1, loom_module, loom_stack_names, modules),
    LOOM_ITEMS(2, loom_source_file, loom_stack_names, files),
    LOOM_ITEMS(3, loom_function, loom_stack_names, functions),
    LOOM_ITEMS(4, loom_place, loom_stack_names, places),
    LOOM_ITEMS(5, loom_task, loom_stack_names, tasks));

LOOM_SCHEMA(loom_stack_tally,
    LOOM_FIELD(1, UNSIGNED, loom_stack_tally, samples),
    LOOM_FIELD(2, UNSIGNED, loom_stack_tally, weight),
    LOOM_FIELD(3, UNSIGNED, loom_stack_tally, cut),
    LOOM_FIELD(4, UNSIGNED, loom_stack_tally, too_deep),
    LOOM_FIELD(5, UNSIGNED, loom_stack_tally, lost),
    LOOM_FIELD(6, UNSIGNED, loom_stack_tally, throttled),
    LOOM_FIELD(7, UNSIGNED, loom_stack_tally, definitions),
    LOOM_FIELD(8, UNSIGNED, loom_stack_tally, count),
    LOOM_FIELD(9, UNSIGNED, loom_stack_tally, running_ns),
    LOOM_FIELD(10, UNSIGNED, loom_stack_tally, lost_ns),
    LOOM_FIELD(11, TEXTS, loom_stack_tally, notes),
    LOOM_FIELD(12, TEXT, loom_stack_tally, failure),
    LOOM_FIELD(13, UNSIGNED, loom_stack_tally, has_ended));
/* clang-format on */
