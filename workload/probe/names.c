#include "workload/probe/names.h"

#include <pthread.h>
#include <stdlib.h>

#include "workload/base/map.h"
#include "workload/probe/probe.h"

static const struct loom_interned too_many = {1, "(too many names)"};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct loom_list texts; /* the first has the id after that of `too_many` */
static struct loom_map by_hash;

static uint64_t hash(const char *text)
{
    uint64_t fnv = 0xcbf29ce484222325;
    for (; *text; text++)
        fnv = (fnv ^ (uint8_t)*text) * 0x100000001b3;
    return fnv;
}

static struct loom_interned entry_at(size_t index)
{
    return (struct loom_interned){too_many.id + 1 + (uint32_t)index,
                                  *LOOM_AT(char *, texts, index)};
}

static struct loom_interned find_or_add(const char *text)
{
    uint64_t key = hash(text);
    for (size_t index; (index = loom_map_get(&by_hash, key)) != LOOM_ABSENT; key++)
        if (strcmp(entry_at(index).text, text) == 0)
            return entry_at(index);
    if (texts.count == LOOM_MAX_REGION_NAMES || !loom_strings_add(&texts, text, strlen(text)))
        return too_many;
    loom_map_set(&by_hash, key, texts.count - 1);
    return entry_at(texts.count - 1);
}

struct loom_interned loom_name_intern(const char *text)
{
    char cut[LOOM_MAX_REGION_NAME + 1];
    if (strnlen(text, sizeof cut) == sizeof cut) {
        size_t length = sizeof cut - sizeof "...";
        /* Not within a character of UTF-8. */
        for (int back = 0; back < 3 && (text[length] & 0xc0) == 0x80; back++)
            length--;
        memcpy(mempcpy(cut, text, length), "...", sizeof "...");
        text = cut;
    }
    pthread_mutex_lock(&lock);
    struct loom_interned name = find_or_add(text);
    pthread_mutex_unlock(&lock);
    return name;
}

const char *loom_name_text(uint32_t id)
{
    pthread_mutex_lock(&lock);
    const char *text = id > too_many.id ? entry_at(id - too_many.id - 1).text : too_many.text;
    pthread_mutex_unlock(&lock);
    return text;
}
