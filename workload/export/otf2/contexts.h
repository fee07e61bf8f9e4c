/* The calling contexts of a trace that has sampled stacks. OTF2 allows no plain enter or leave in
 * such a trace, so calls and regions are contexts too, and a sample's stack hangs under those that
 * its thread is in. */
#ifndef LOOM_EXPORT_OTF2_CONTEXTS_H
#define LOOM_EXPORT_OTF2_CONTEXTS_H

#include "workload/export/otf2/archive.h"
#include "workload/export/trie.h"

/* The kind of a region's label, if it is a sampled function. */
#define LOOM_LABEL_SAMPLED 256

/* The id of the attribute that has a sample's weight. */
#define LOOM_WEIGHT_ATTRIBUTE 0

/* Ready for use when zeroed, but for the tree's exporter. A context is a node of the tree, and its
 * id in the archive is one less. */
struct loom_contexts {
    struct loom_trie tree;
    struct loom_list frames; /* the keys of the tree: each a region and a source location */
    struct loom_map frame_ids;
    struct loom_list keys;         /* uint32_t, for each place */
    struct loom_label_ids sources; /* a file as the text, and a line */
    /* The event as the text, the period as the line, and an OTF2_InterruptGeneratorMode. */
    struct loom_label_ids generators;
    uint32_t generator; /* of the folder */
};

/* Learns the folder's places and event, and adds the sampled functions to `regions`. */
void loom_contexts_take_stacks(struct loom_contexts *all, struct loom_label_ids *regions,
                               const struct loom_stack_settings *settings);

uint32_t loom_contexts_enter(struct loom_contexts *all, uint32_t outer, uint32_t region);

/* The unwind distance of a sample: one more than the number of frames that `before` lacks. */
uint32_t loom_contexts_distance(const struct loom_contexts *all, uint32_t before, uint32_t now);

/* After the regions. */
void loom_contexts_write(const struct loom_contexts *all, struct loom_archive *archive);

void loom_contexts_free(struct loom_contexts *all);

#endif
