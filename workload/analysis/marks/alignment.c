#include "workload/analysis/marks/alignment.h"

/* clang-format off */
LOOM_SCHEMA(loom_alignment,
    LOOM_FIELD(1, UNSIGNED, loom_alignment, clock),
    LOOM_FIELD(2, UNSIGNED, loom_alignment, local_ns),
    LOOM_FIELD(3, SIGNED, loom_alignment, offset_ns),
    LOOM_FIELD(4, REAL, loom_alignment, drift));

LOOM_SCHEMA(loom_alignments,
    LOOM_ITEMS(1, loom_alignment, loom_alignments, items));
/* clang-format on */

struct loom_alignment loom_alignment_of(const struct loom_alignments *all, uint64_t clock)
{
    LOOM_EACH(const struct loom_alignment, alignment, all->items)
        if (alignment->clock == clock)
            return *alignment;
    return (struct loom_alignment){0};
}
