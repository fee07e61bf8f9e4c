#include "workload/analysis/marks/labels.h"

#include <errno.h>
#include <string.h>

/* More than a probe gives out. */
#define MOST_TYPED_IDS (1 << 21)

static bool add_type(struct loom_bytes *types, const struct loom_label *label)
{
    if (!label->call_type || label->call_type >= LOOM_CALL_TYPES || label->id >= MOST_TYPED_IDS)
        return true;
    size_t missing = label->id < types->size ? 0 : label->id + 1 - types->size;
    uint8_t *room = loom_bytes_reserve(types, missing);
    if (!room)
        return false;
    memset(room, LOOM_CALL_NO_TYPE, missing);
    types->size += missing;
    types->data[label->id] = (uint8_t)label->call_type;
    return true;
}

/* Takes over the texts of `label`. */
static size_t add(struct loom_labels *labels, struct loom_label *label)
{
    struct loom_label *place = label->text ? loom_list_add(&labels->list, sizeof *place) : NULL;
    if (!place) {
        loom_schema_clear(&loom_label_schema, label);
        return LOOM_ABSENT;
    }
    *place = *label;
    size_t index = labels->list.count - 1;
    return loom_map_set(&labels->by_id, label->id, index) && add_type(&labels->call_types, label)
               ? index
               : LOOM_ABSENT;
}

int loom_labels_take(struct loom_labels *labels, const struct loom_frame *frame)
{
    struct loom_error error;
    struct loom_label label = {0};
    int status = loom_get_record(frame, &loom_label_schema, &label, &error);
    if (status == 0 && label.text && loom_map_get(&labels->by_id, label.id) == LOOM_ABSENT)
        return add(labels, &label) == LOOM_ABSENT ? -ENOMEM : 0;
    loom_schema_clear(&loom_label_schema, &label);
    return status;
}

size_t loom_labels_find(struct loom_labels *labels, uint32_t id)
{
    /* A probe numbers its names in turn, and in a large map each look-up misses the cache. */
    const struct loom_label *known = labels->list.items;
    size_t guess = known ? id - known->id : 0;
    if (known && guess < labels->list.count && known[guess].id == id)
        return guess;
    size_t index = loom_map_get(&labels->by_id, id);
    return index != LOOM_ABSENT ? index : add(labels, &(struct loom_label){id, strdup("(lost)")});
}

void loom_labels_free(struct loom_labels *labels)
{
    LOOM_EACH(struct loom_label, label, labels->list)
        loom_schema_clear(&loom_label_schema, label);
    loom_list_free(&labels->list);
    loom_map_free(&labels->by_id);
    loom_bytes_free(&labels->call_types);
}
