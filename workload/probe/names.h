/* The names of this process's regions and functions. They are never freed. */
#ifndef LOOM_PROBE_NAMES_H
#define LOOM_PROBE_NAMES_H

#include <stdint.h>
#include <string.h>

#include "workload/probe/probe.h"

#define LOOM_MAX_LABELS (LOOM_MAX_REGION_NAMES + LOOM_MAX_FUNCTIONS + 2)

struct loom_interned {
    uint32_t id; /* from 1 */
    const char *text;
};

/* Lets one thread find a name with no lock, by the address of its text. Empty when zeroed. */
struct loom_name_cache {
    struct loom_interned entries[128];
};

/* By id. An entry is set before anyone has its id. */
__attribute__((visibility("hidden"))) extern uint8_t loom_call_types[LOOM_MAX_LABELS];

/* A name beyond LOOM_MAX_REGION_NAME is cut. All beyond the limit on their number are one. */
struct loom_interned loom_label_intern(const struct loom_label *label);

static inline uint32_t loom_name_id(struct loom_name_cache *cache, const char *text)
{
    struct loom_interned *entry = &cache->entries[(uintptr_t)text * 0x9e3779b97f4a7c15 >> 57];
    if (!entry->text || strcmp(entry->text, text) != 0)
        *entry = loom_label_intern(&(struct loom_label){.text = (char *)text});
    return entry->id;
}

/* `id` came from one of the above. The texts are borrowed. */
struct loom_label loom_label_of(uint32_t id);

/* In a child whose parent's other threads may have been anywhere. */
void loom_names_inherit(void);

#endif
