#include "workload/export/otf2/contexts.h"

struct frame {
    OTF2_RegionRef region;
    OTF2_SourceCodeLocationRef source;
};

static uint32_t add_label(struct loom_contexts *all, struct loom_label_ids *label_ids,
                          struct loom_label label)
{
    size_t place = loom_label_ids_add(label_ids, &label);
    loom_exporter_require(all->tree.exporter, place != LOOM_ABSENT);
    return (uint32_t)place;
}

static uint32_t key_of(struct loom_contexts *all, struct frame frame)
{
    uint64_t both = (uint64_t)frame.region << 32 | frame.source;
    size_t key = loom_map_get(&all->frame_ids, both);
    if (key != LOOM_ABSENT)
        return (uint32_t)key;
    key = all->frames.count;
    struct frame *copy = loom_list_add(&all->frames, sizeof frame);
    if (copy)
        *copy = frame;
    loom_exporter_require(all->tree.exporter, copy && loom_map_set(&all->frame_ids, both, key));
    return (uint32_t)key;
}

static struct frame frame_at(struct loom_contexts *all, struct loom_label_ids *regions, size_t id)
{
    const struct loom_stack_table *table = all->tree.exporter->stacks.table;
    const struct loom_place *place = LOOM_NAMED(loom_place, table, places, id);
    const struct loom_function *function =
        LOOM_NAMED(loom_function, table, functions, place->function);
    char *file = LOOM_NAMED(loom_source_file, table, files, function->file)->path;
    struct loom_label region = {
        0, (char *)loom_name_or_lost(function),
        file ? file : LOOM_NAMED(loom_module, table, modules, function->module)->path,
        function->line, LOOM_LABEL_SAMPLED};
    struct loom_label source = {0, LOOM_NAMED(loom_source_file, table, files, place->file)->path,
                                NULL, place->line};
    return (struct frame){add_label(all, regions, region),
                          source.text ? add_label(all, &all->sources, source)
                                      : OTF2_UNDEFINED_SOURCE_CODE_LOCATION};
}

void loom_contexts_take_stacks(struct loom_contexts *all, struct loom_label_ids *regions,
                               const struct loom_stack_settings *settings)
{
    struct loom_exporter *exporter = all->tree.exporter;
    if (!exporter->stacks.samples.count)
        return;
    struct loom_label generator = {0, (char *)loom_name_or_unknown(settings->event), NULL,
                                   loom_sample_index_period(&exporter->stacks, settings),
                                   loom_weighs_time(settings)
                                       ? OTF2_INTERRUPT_GENERATOR_MODE_TIME
                                       : OTF2_INTERRUPT_GENERATOR_MODE_COUNT};
    all->generator = add_label(all, &all->generators, generator);
    for (size_t id = all->keys.count; id < exporter->stacks.table->names.places.count; id++) {
        uint32_t *key = loom_exporter_slot(exporter, &all->keys, id, sizeof *key);
        if (!key)
            return;
        *key = key_of(all, frame_at(all, regions, id));
    }
}

uint32_t loom_contexts_enter(struct loom_contexts *all, uint32_t outer, uint32_t region)
{
    uint32_t key = key_of(all, (struct frame){region, OTF2_UNDEFINED_SOURCE_CODE_LOCATION});
    return all->tree.exporter->error.code ? 0 : loom_trie_child(&all->tree, outer, key);
}

static OTF2_RegionRef region_of(const struct loom_contexts *all, uint32_t context)
{
    return LOOM_AT(struct frame, all->frames, loom_trie_at(&all->tree, context).key)->region;
}

uint32_t loom_contexts_distance(const struct loom_contexts *all, uint32_t before, uint32_t now)
{
    uint32_t entered = 0;
    uint32_t last_left = 0;
    uint32_t last_entered = 0;
    while (before != now) {
        struct loom_trie_node old = loom_trie_at(&all->tree, before);
        struct loom_trie_node young = loom_trie_at(&all->tree, now);
        if (old.depth > young.depth) {
            last_left = before;
            before = old.parent;
        } else {
            last_entered = now;
            now = young.parent;
            entered++;
        }
    }
    /* Where the two part, one function may just have moved on to another line. */
    bool has_moved_on =
        last_left && last_entered && region_of(all, last_left) == region_of(all, last_entered);
    return entered + !has_moved_on;
}

void loom_contexts_write(const struct loom_contexts *all, struct loom_archive *archive)
{
    uint32_t id = 0;
    LOOM_EACH(struct loom_label, source, all->sources.labels) {
        OTF2_StringRef file = loom_archive_string(archive, source->text);
        LOOM_DEFINE(archive, SourceCodeLocation, id++, file, (uint32_t)source->line);
    }
    id = 0;
    LOOM_EACH(struct loom_trie_node, node, all->tree.nodes) {
        const struct frame *frame = LOOM_AT(struct frame, all->frames, node->key);
        LOOM_DEFINE(archive, CallingContext, id++, frame->region, frame->source,
                    node->parent ? node->parent - 1 : OTF2_UNDEFINED_CALLING_CONTEXT);
    }
    id = 0;
    LOOM_EACH(struct loom_label, generator, all->generators.labels) {
        OTF2_StringRef name = loom_archive_string(archive, generator->text);
        OTF2_InterruptGeneratorMode mode = (OTF2_InterruptGeneratorMode)generator->kind;
        LOOM_DEFINE(archive, InterruptGenerator, id++, name, mode, OTF2_BASE_DECIMAL,
                    mode == OTF2_INTERRUPT_GENERATOR_MODE_TIME ? -9 : 0, generator->line);
    }
    if (id) {
        OTF2_StringRef name = loom_archive_string(archive, "weight");
        OTF2_StringRef meaning =
            loom_archive_string(archive, "The events that a sample stands for");
        LOOM_DEFINE(archive, Attribute, LOOM_WEIGHT_ATTRIBUTE, name, meaning, OTF2_TYPE_UINT64);
    }
}

void loom_contexts_free(struct loom_contexts *all)
{
    loom_trie_free(&all->tree);
    loom_list_free(&all->frames);
    loom_map_free(&all->frame_ids);
    loom_list_free(&all->keys);
    loom_label_ids_free(&all->sources);
    loom_label_ids_free(&all->generators);
}
