#include "workload/record/labels.h"

#include <string.h>

#include "workload/base/text.h"

bool loom_labels_match(const struct loom_label *one, const struct loom_label *other)
{
    return one->line == other->line && one->kind == other->kind &&
           strcmp(one->text, other->text) == 0 &&
           strcmp(one->file ? one->file : "", other->file ? other->file : "") == 0;
}

uint64_t loom_label_hash(const struct loom_label *label)
{
    uint64_t start = UINT64_C(0xcbf29ce484222325) + (label->line << 8) + label->kind;
    return loom_hash_text(loom_hash_text(start, label->text), label->file);
}
