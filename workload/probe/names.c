#include "workload/probe/names.h"

#include <limits.h>
#include <stdlib.h>

#include "workload/base/map.h"
#include "workload/probe/aside.h"
#include "workload/probe/owner_lock.h"
#include "workload/record/labels.h"

static const struct loom_label too_many = {1, "(too many names)"};

uint8_t loom_call_types[LOOM_MAX_LABELS];

static struct loom_owner_lock lock;
static size_t region_count;
static struct loom_map by_hash;

/* The first has the id after that of `too_many`. A fork may copy these at any moment, so they are
 * whole after each step. */
static struct loom_label *_Atomic labels;
static atomic_size_t label_count;
static atomic_size_t room;

struct addition {
    const struct loom_label *label;
    uint64_t key;
    const struct loom_label *place;
};

static bool make_room(void)
{
    if (label_count < room)
        return true;
    size_t larger_room = 2 * room + 16;
    struct loom_label *larger = malloc(larger_room * sizeof *larger);
    if (!larger)
        return false;
    for (size_t i = 0; i < label_count; i++)
        larger[i] = labels[i];
    free(atomic_exchange(&labels, larger));
    room = larger_room;
    return true;
}

/* Aside, so that no handler leaves it half done. */
static void add(void *argument)
{
    struct addition *addition = argument;
    struct loom_label label = *addition->label;
    label.id = too_many.id + 1 + label_count;
    label.text = strdup(label.text);
    label.file = label.file ? strndup(label.file, PATH_MAX) : NULL;
    if (!label.text || !make_room()) {
        free(label.text);
        free(label.file);
        return;
    }
    region_count += label.kind == LOOM_LABEL_REGION;
    loom_call_types[label.id] = (uint8_t)label.call_type;
    loom_map_set(&by_hash, addition->key, label_count);
    labels[label_count] = label;
    addition->place = &labels[label_count++];
}

static const struct loom_label *find_or_add(const struct loom_label *label)
{
    uint64_t key = loom_label_hash(label);
    for (size_t index; (index = loom_map_get(&by_hash, key)) != LOOM_ABSENT; key++)
        if (loom_labels_match(&labels[index], label))
            return &labels[index];
    struct addition addition = {label, key, &too_many};
    if (label->kind == LOOM_LABEL_REGION ? region_count < LOOM_MAX_REGION_NAMES
                                         : label_count - region_count < LOOM_MAX_FUNCTIONS)
        loom_aside(add, &addition);
    return addition.place;
}

/* The thread that had the lock may have been changing the map. */
void loom_names_inherit(void)
{
    if (!atomic_exchange(&lock.word, 0))
        return;
    by_hash = (struct loom_map){0};
    for (size_t i = 0; i < label_count; i++) {
        uint64_t key = loom_label_hash(&labels[i]);
        while (loom_map_get(&by_hash, key) != LOOM_ABSENT)
            key++;
        loom_map_set(&by_hash, key, i);
    }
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
    loom_owner_lock_take(&lock);
    wanted.text = shorten(wanted.text);
    const struct loom_label *found = find_or_add(&wanted);
    struct loom_interned name = {(uint32_t)found->id, found->text};
    loom_owner_lock_release(&lock);
    return name;
}

struct loom_label loom_label_of(uint32_t id)
{
    loom_owner_lock_take(&lock);
    struct loom_label label = id > too_many.id ? labels[id - too_many.id - 1] : too_many;
    loom_owner_lock_release(&lock);
    return label;
}
