#include "workload/calls/fold.h"

#include <stdlib.h>
#include <string.h>

#include "workload/calls/nester.h"
#include "workload/calls/overhead.h"
#include "workload/calls/tree.h"

struct lane {
    struct loom_chunk chunk; /* of its latest record */
    bool is_cut;
    struct loom_decoder decoder;
    struct loom_overhead overhead;
    struct loom_nester nester;
    struct loom_tree tree;
};

static struct lane *find_lane(struct loom_fold *fold, uint32_t id)
{
    size_t index = loom_map_get(&fold->lanes_by_id, id);
    if (index != LOOM_ABSENT)
        return LOOM_AT(struct lane, fold->lanes, index);
    struct lane *lane = loom_list_add(&fold->lanes, sizeof *lane);
    if (!lane || !loom_map_set(&fold->lanes_by_id, id, fold->lanes.count - 1))
        return NULL;
    lane->decoder = (struct loom_decoder){fold->width, fold->calls_have_readings};
    lane->tree.width = fold->width;
    return lane;
}

static void grow_tree(void *context, const struct loom_step *step)
{
    struct lane *lane = context;
    lane->tree.overhead_ns = lane->overhead.ns;
    loom_tree_take(&lane->tree, step, lane->decoder.now);
}

void loom_fold_take(struct loom_fold *fold, const struct loom_frame *marks)
{
    struct loom_chunk chunk;
    memcpy(&chunk, marks->payload, sizeof chunk);
    struct lane *lane = fold->has_failed ? NULL : find_lane(fold, chunk.lane);
    fold->has_failed = !lane || !loom_decoder_begin(&lane->decoder, marks->payload + sizeof chunk,
                                                    marks->size - sizeof chunk);
    if (!lane || fold->has_failed)
        return;
    lane->chunk = chunk;
    for (struct loom_step step; loom_decoder_next(&lane->decoder, &step);) {
        bool has_type = step.kind == LOOM_MARK_CALL && fold->call_types;
        loom_overhead_take(&lane->overhead, &step, has_type ? fold->call_types[step.name] : 0,
                           *lane->decoder.now);
        if (step.kind == LOOM_MARK_LATER)
            continue;
        /* What a cut finds open stays so in the tree, and is cut again when that is written. */
        lane->is_cut = step.kind == LOOM_MARK_CUT;
        if (lane->is_cut)
            grow_tree(lane, &(struct loom_step){LOOM_MARK_MORE_CALLS});
        else if (loom_nester_take_plain(&lane->nester, &step))
            grow_tree(lane, &step);
        else
            fold->has_failed |= !loom_nester_take(&lane->nester, &step, grow_tree, lane);
    }
    fold->has_failed |= lane->tree.is_out_of_memory || lane->overhead.callers.failed;
}

struct writer {
    const struct lane *lane;
    struct loom_bytes *out;
    uint64_t *due; /* what the time and each field have gained since they were last written */
    bool *is_open; /* for each node */
};

static const struct loom_node *node_at(const struct writer *writer, size_t index)
{
    return LOOM_AT(struct loom_node, writer->lane->tree.nodes, index);
}

static void put_number(const struct writer *writer, uint64_t number)
{
    uint8_t bytes[LOOM_VARINT_MAX];
    loom_bytes_append(writer->out, bytes, (size_t)(loom_varint_put(bytes, number) - bytes));
}

static void put_mark(const struct writer *writer, enum loom_mark kind, uint32_t name)
{
    const struct loom_decoder *decoder = &writer->lane->decoder;
    size_t width = loom_has_reading(kind, decoder->calls_have_readings) ? decoder->width : 1;
    put_number(writer, loom_mark_head(kind, name));
    for (size_t i = 0; i < width; i++) {
        put_number(writer, writer->due[i]);
        writer->due[i] = 0;
    }
}

static void put_entry(const struct writer *writer, uint32_t index)
{
    const struct loom_node *node = node_at(writer, index);
    const struct loom_tree *tree = &writer->lane->tree;
    put_mark(writer, node->is_call ? LOOM_MARK_RESUMED_CALL : LOOM_MARK_RESUME, node->name);
    for (size_t i = 0; i < tree->width; i++)
        writer->due[i] += loom_tree_own(tree, index)[i];
    put_mark(writer, node->is_call ? LOOM_MARK_MORE_CALLS : LOOM_MARK_MORE_ENTRIES, 0);
    put_number(writer, node->visits);
}

/* Of the siblings from `index` on, the first that is open or the first that is not. */
static uint32_t first_sibling(const struct writer *writer, uint32_t index, bool is_open)
{
    while (index && writer->is_open[index] != is_open)
        index = node_at(writer, index)->next_sibling;
    return index;
}

/* Depth first, with no recursion. The open child of a node comes last, and is not left. */
static void put_tree(const struct writer *writer)
{
    uint32_t parent = 0;
    uint32_t next = first_sibling(writer, node_at(writer, 0)->first_child, false);
    for (;;) {
        const struct loom_node *node = node_at(writer, parent);
        if (!next && writer->is_open[parent])
            next = first_sibling(writer, node->first_child, true);
        if (next) {
            put_entry(writer, parent = next);
            next = first_sibling(writer, node_at(writer, parent)->first_child, false);
        } else if (writer->is_open[parent]) {
            return;
        } else {
            put_mark(writer, node->is_call ? LOOM_MARK_RETURN : LOOM_MARK_END, LOOM_INNERMOST);
            next = first_sibling(writer, node->next_sibling, false);
            parent = node->parent;
        }
    }
}

static void put_overhead(const struct writer *writer, uint64_t overhead_ns)
{
    uint8_t bytes[LOOM_VARINT_MAX];
    put_mark(writer, LOOM_MARK_LATER, LOOM_NOTE_TAKEN_OUT);
    put_number(writer, (uint64_t)(loom_varint_put(bytes, overhead_ns) - bytes));
    put_number(writer, overhead_ns);
}

/* It starts so early that it ends at the time and the reading at which the real marks did. */
static void put_marks(const struct writer *writer)
{
    const struct loom_tree *tree = &writer->lane->tree;
    memcpy(writer->due, loom_tree_last(tree), tree->width * sizeof *writer->due);
    for (size_t node = 1; node < tree->nodes.count; node++)
        for (size_t i = 0; i < tree->width; i++)
            writer->due[i] -= loom_tree_own(tree, node)[i];
    writer->due[0] += tree->overhead_ns;
    if (tree->overhead_ns)
        put_overhead(writer, tree->overhead_ns);
    writer->is_open[0] = true;
    for (uint32_t node = tree->current; node; node = node_at(writer, node)->parent)
        writer->is_open[node] = true;
    put_tree(writer);
    if (writer->lane->is_cut)
        put_mark(writer, LOOM_MARK_CUT, 0);
}

bool loom_fold_write(struct loom_fold *fold, struct loom_bytes *out)
{
    LOOM_EACH(struct lane, lane, fold->lanes) {
        struct writer writer = {lane, out, calloc(fold->width, sizeof *writer.due),
                                calloc(lane->tree.nodes.count + 1, sizeof *writer.is_open)};
        size_t begin = loom_frame_begin(out);
        loom_bytes_append(out, &lane->chunk, sizeof lane->chunk);
        fold->has_failed |= !writer.due || !writer.is_open;
        if (writer.due && writer.is_open && !fold->has_failed && lane->tree.nodes.count)
            put_marks(&writer);
        fold->has_failed |= out->size - begin > LOOM_MAX_PAYLOAD;
        loom_frame_end(out, begin, LOOM_RECORD_MARKS);
        free(writer.due);
        free(writer.is_open);
    }
    return !fold->has_failed && !out->failed;
}

void loom_fold_free(struct loom_fold *fold)
{
    LOOM_EACH(struct lane, lane, fold->lanes) {
        loom_decoder_free(&lane->decoder);
        loom_overhead_rest(&lane->overhead);
        loom_nester_free(&lane->nester);
        loom_tree_free(&lane->tree);
    }
    loom_list_free(&fold->lanes);
    loom_map_free(&fold->lanes_by_id);
    fold->has_failed = false;
}
