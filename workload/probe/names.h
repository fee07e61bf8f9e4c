/* The names of this process's regions. They are never freed. */
#ifndef LOOM_PROBE_NAMES_H
#define LOOM_PROBE_NAMES_H

#include <stdint.h>
#include <string.h>

#include "workload/base/containers.h"

struct loom_interned {
    uint32_t id; /* from 1 */
    const char *text;
};

/* Lets one thread find a name with no lock, by the address of its text. Empty when zeroed. */
struct loom_name_cache {
    struct loom_interned entries[128];
};

/* A name beyond LOOM_MAX_REGION_NAME is cut, and all beyond LOOM_MAX_REGION_NAMES are one. */
struct loom_interned loom_name_intern(const char *text);

static inline uint32_t loom_name_id(struct loom_name_cache *cache, const char *text)
{
    struct loom_interned *entry = &cache->entries[(uintptr_t)text * 0x9e3779b97f4a7c15 >> 57];
    if (!entry->text || strcmp(entry->text, text) != 0)
        *entry = loom_name_intern(text);
    return entry->id;
}

/* `id` came from one of the above, or is less than one that did. */
const char *loom_name_text(uint32_t id);

#endif
