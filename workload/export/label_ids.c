#include "workload/export/label_ids.h"

#include <stdlib.h>
#include <string.h>

#include "workload/record/labels.h"

size_t loom_lexicon_add(struct loom_lexicon *lexicon, const struct loom_label *label)
{
    uint64_t key = loom_label_hash(label);
    size_t place;
    for (; (place = loom_map_get(&lexicon->by_hash, key)) != LOOM_ABSENT; key++)
        if (loom_labels_match(label, LOOM_AT(struct loom_label, lexicon->labels, place)))
            return place;

    struct loom_label *copy = loom_list_add(&lexicon->labels, sizeof *copy);
    if (!copy)
        return LOOM_ABSENT;
    *copy = (struct loom_label){0, strdup(label->text), label->file ? strdup(label->file) : NULL,
                                label->line, label->kind};
    place = lexicon->labels.count - 1;
    bool is_whole = copy->text && (copy->file || !label->file);
    return is_whole && loom_map_set(&lexicon->by_hash, key, place) ? place : LOOM_ABSENT;
}

static size_t add_or_merge(struct loom_lexicon *lexicon, const struct loom_label *label)
{
    uint64_t key = loom_label_hash(&(struct loom_label){.text = label->text});
    size_t place = loom_map_get(&lexicon->by_text, key);
    if (place == LOOM_ABSENT) {
        place = loom_lexicon_add(lexicon, label);
        return place != LOOM_ABSENT && loom_map_set(&lexicon->by_text, key, place) ? place
                                                                                   : LOOM_ABSENT;
    }
    struct loom_label *first = LOOM_AT(struct loom_label, lexicon->labels, place);
    if (strcmp(first->text, label->text) != 0)
        return loom_lexicon_add(lexicon, label);
    if (label->kind == LOOM_LABEL_REGION || loom_labels_match(label, first))
        return place;
    if (first->kind != LOOM_LABEL_REGION)
        return loom_lexicon_add(lexicon, label);
    free(first->file);
    *first = (struct loom_label){first->id, first->text, label->file ? strdup(label->file) : NULL,
                                 label->line, label->kind};
    return place;
}

size_t loom_lexicon_learn(struct loom_lexicon *lexicon, const struct loom_moment *moment)
{
    while (lexicon->of_process.count <= moment->label_index)
        if (!loom_list_add(&lexicon->of_process, sizeof(size_t)))
            return LOOM_ABSENT;
    size_t place = add_or_merge(lexicon, moment->label);
    *LOOM_AT(size_t, lexicon->of_process, moment->label_index) = place + 1;
    return place;
}

void loom_lexicon_end_process(struct loom_lexicon *lexicon)
{
    loom_list_free(&lexicon->of_process);
}

void loom_lexicon_free(struct loom_lexicon *lexicon)
{
    LOOM_EACH(struct loom_label, label, lexicon->labels)
        loom_schema_clear(&loom_label_schema, label);
    loom_list_free(&lexicon->labels);
    loom_map_free(&lexicon->by_hash);
    loom_map_free(&lexicon->by_text);
    loom_list_free(&lexicon->of_process);
}
