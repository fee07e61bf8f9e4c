#include "workload/record/family_records.h"

/* clang-format off */
LOOM_SCHEMA(loom_gone,
    LOOM_FIELD(1, UNSIGNED, loom_gone, monotonic_ns),
    LOOM_FIELD(2, UNSIGNED, loom_gone, clock),
    LOOM_FIELD(3, UNSIGNED, loom_gone, realtime_ns));

LOOM_SCHEMA(loom_loss,
    LOOM_FIELD(1, TEXT, loom_loss, message),
    LOOM_FIELD(2, UNSIGNED, loom_loss, is_notice),
    LOOM_FIELD(3, UNSIGNED, loom_loss, unseen_ns));

LOOM_SCHEMA(loom_inventory,
    LOOM_FIELD(1, TEXTS, loom_inventory, stems));
/* clang-format on */
