/* When two labels name the same thing. Their ids play no part. */
#ifndef LOOM_RECORD_LABELS_H
#define LOOM_RECORD_LABELS_H

#include "workload/record/records.h"

bool loom_labels_match(const struct loom_label *one, const struct loom_label *other);

/* Alike for labels that match. */
uint64_t loom_label_hash(const struct loom_label *label);

#endif
