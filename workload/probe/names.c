#include "workload/probe/names.h"

#include <limits.h>
#include <stdlib.h>

#include "workload/base/map.h"
#include "workload/probe/aside.h"
#include "workload/probe/latch.h"
#include "workload/record/labels.h"

static const struct loom_label too_many = {1, "(too many names)"};

uint8_t loom_call_types[LOOM_MAX_LABELS];

static struct loom_latch lock;
static struct loom_list labels; /* the first has the id after that of `too_many` */
static size_t region_count;
static struct loom_map by_hash;

struct addition {
    const struct loom_label *label;
    uint64_t key;
    const struct loom_label *place;
};

/* Aside, so that no handler leaves it half done. */
static void add(void *argument)
{
    struct addition *addition = argument;
    struct loom_label label = *addition->label;
    label.id = too_many.id + 1 + labels.count;
    label.text = strdup(label.text);
    label.file = label.file ? strndup(label.file, PATH_MAX) : NULL;
    struct loom_label *place = label.text ? loom_list_add(&labels, sizeof label) : NULL;
    if (!place) {
        free(label.text);
        free(label.file);
        return;
    }
    region_count += label.kind == LOOM_LABEL_REGION;
    loom_call_types[label.id] = (uint8_t)label.call_type;
    loom_map_set(&by_hash, addition->key, labels.count - 1);
    *place = label;
    addition->place = place;
}

static const struct loom_label *find_or_add(const struct loom_label *label)
{
    uint64_t key = loom_label_hash(label);
    for (size_t index; (index = loom_map_get(&by_hash, key)) != LOOM_ABSENT; key++)
        if (loom_labels_match(LOOM_AT(struct loom_label, labels, index), label))
            return LOOM_AT(struct loom_label, labels, index);
    struct addition addition = {label, key, &too_many};
    if (label->kind == LOOM_LABEL_REGION ? region_count < LOOM_MAX_REGION_NAMES
                                         : labels.count - region_count < LOOM_MAX_FUNCTIONS)
        loom_aside(add, &addition);
    return addition.place;
}

/* The lock guards its buffer, which a small stack has no room for. */
static char *shorten(char *text)
{
    static char cut[LOOM_MAX_REGION_NAME + 1];
    if (strnlen(text, sizeof cut) < sizeof cut)
        return text;
    size_t length = sizeof cut - sizeof "...";
    /* Not within a character of UTF-8. */
    for (int back = 0; back < 3 && (text[length] & 0xc0) == 0x80; back++)
        length--;
    memcpy(mempcpy(cut, text, length), "...", sizeof "...");
    return cut;
}

struct loom_interned loom_label_intern(const struct loom_label *label)
{
    struct loom_label wanted = *label;
    loom_latch_take(&lock);
    wanted.text = shorten(wanted.text);
    const struct loom_label *found = find_or_add(&wanted);
    struct loom_interned name = {(uint32_t)found->id, found->text};
    loom_latch_release(&lock);
    return name;
}

struct loom_label loom_label_of(uint32_t id)
{
    loom_latch_take(&lock);
    struct loom_label label =
        id > too_many.id ? *LOOM_AT(struct loom_label, labels, id - too_many.id - 1) : too_many;
    loom_latch_release(&lock);
    return label;
}
