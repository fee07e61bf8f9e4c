#include "workload/record/labels.h"

#include <string.h>

bool loom_labels_match(const struct loom_label *one, const struct loom_label *other)
{
    return one->line == other->line && one->kind == other->kind &&
           strcmp(one->text, other->text) == 0 &&
           strcmp(one->file ? one->file : "", other->file ? other->file : "") == 0;
}

/* FNV-1a. */
static uint64_t hash_text(uint64_t hash, const char *text)
{
    for (; text && *text; text++)
        hash = (hash ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
    return hash;
}

uint64_t loom_label_hash(const struct loom_label *label)
{
    uint64_t start = UINT64_C(0xcbf29ce484222325) + (label->line << 8) + label->kind;
    return hash_text(hash_text(start, label->text), label->file);
}
