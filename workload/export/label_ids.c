#include "workload/export/label_ids.h"

#include <stdlib.h>
#include <string.h>

#include "workload/record/labels.h"

size_t loom_label_ids_add(struct loom_label_ids *label_ids, const struct loom_label *label)
{
    uint64_t key = loom_label_hash(label);
    size_t place;
    for (; (place = loom_map_get(&label_ids->by_hash, key)) != LOOM_ABSENT; key++)
        if (loom_labels_match(label, LOOM_AT(struct loom_label, label_ids->labels, place)))
            return place;

    struct loom_label *copy = loom_list_add(&label_ids->labels, sizeof *copy);
    if (!copy)
        return LOOM_ABSENT;
    *copy = (struct loom_label){0, strdup(label->text), label->file ? strdup(label->file) : NULL,
                                label->line, label->kind};
    place = label_ids->labels.count - 1;
    bool is_whole = copy->text && (copy->file || !label->file);
    return is_whole && loom_map_set(&label_ids->by_hash, key, place) ? place : LOOM_ABSENT;
}

static size_t add_or_merge(struct loom_label_ids *label_ids, const struct loom_label *label)
{
    uint64_t key = loom_label_hash(&(struct loom_label){.text = label->text});
    size_t place = loom_map_get(&label_ids->by_text, key);
    if (place == LOOM_ABSENT) {
        place = loom_label_ids_add(label_ids, label);
        return place != LOOM_ABSENT && loom_map_set(&label_ids->by_text, key, place) ? place
                                                                                     : LOOM_ABSENT;
    }
    struct loom_label *first = LOOM_AT(struct loom_label, label_ids->labels, place);
    if (strcmp(first->text, label->text) != 0)
        return loom_label_ids_add(label_ids, label);
    if (label->kind == LOOM_LABEL_REGION || loom_labels_match(label, first))
        return place;
    if (first->kind != LOOM_LABEL_REGION)
        return loom_label_ids_add(label_ids, label);
    free(first->file);
    *first = (struct loom_label){first->id, first->text, label->file ? strdup(label->file) : NULL,
                                 label->line, label->kind};
    return place;
}

size_t loom_label_ids_learn(struct loom_label_ids *label_ids, const struct loom_moment *moment)
{
    while (label_ids->of_process.count <= moment->label_index)
        if (!loom_list_add(&label_ids->of_process, sizeof(size_t)))
            return LOOM_ABSENT;
    size_t place = add_or_merge(label_ids, moment->label);
    *LOOM_AT(size_t, label_ids->of_process, moment->label_index) = place + 1;
    return place;
}

void loom_label_ids_end_process(struct loom_label_ids *label_ids)
{
    loom_list_free(&label_ids->of_process);
}

void loom_label_ids_free(struct loom_label_ids *label_ids)
{
    LOOM_EACH(struct loom_label, label, label_ids->labels)
        loom_schema_clear(&loom_label_schema, label);
    loom_list_free(&label_ids->labels);
    loom_map_free(&label_ids->by_hash);
    loom_map_free(&label_ids->by_text);
    loom_list_free(&label_ids->of_process);
}
