#include "workload/export/call_trees.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "workload/analysis/mpi/flows.h"
#include "workload/calls/tree.h"
#include "workload/export/format.h"
#include "workload/export/label_ids.h"

struct volume {
    uint64_t sent;
    uint64_t received;
};

struct thread {
    uint32_t tid;
    struct loom_tree tree;
    struct loom_list volumes; /* by node, up to the last that has a message */
    struct loom_map clipped;  /* the nodes with a selection's bound between two of their readings */
};

struct call_trees {
    struct loom_exporter exporter;
    struct loom_label_ids label_ids;
    struct loom_process_trees finished;

    const struct loom_run *run;
    struct loom_table *table;
    struct loom_list threads;
};

static void begin_process(struct loom_visitor *visitor, const struct loom_header *header,
                          const struct loom_run *run, struct loom_table *table)
{
    struct call_trees *trees = (struct call_trees *)visitor;
    loom_call_trees_clear(&trees->exporter);
    trees->run = run;
    trees->table = table;
    trees->finished.host = strdup(header->host ? header->host : "");
    loom_exporter_require(&trees->exporter, trees->finished.host);
}

static void take_message(struct call_trees *trees, struct thread *thread,
                         const struct loom_step *step)
{
    struct loom_message message;
    struct volume *volume = loom_exporter_slot(&trees->exporter, &thread->volumes,
                                               thread->tree.current, sizeof *volume);
    if (!volume || !loom_message_get(step, &message))
        return;
    volume->sent += loom_flow_sent(&message);
    volume->received += loom_flow_received(&message);
}

static void visit(struct loom_visitor *visitor, const struct loom_moment *moment)
{
    struct call_trees *trees = (struct call_trees *)visitor;
    /* Copied whole, it would wait for the narrower stores that have just made it. */
    struct loom_step step = {moment->step->kind, 0, moment->step->value};
    struct thread *thread =
        loom_exporter_slot(&trees->exporter, &trees->threads, moment->thread_index, sizeof *thread);
    if (!thread || step.kind > LOOM_MARK_MORE_CALLS) {
        if (thread && step.kind == LOOM_MARK_MESSAGE)
            take_message(trees, thread, moment->step);
        return;
    }
    if (step.kind <= LOOM_MARK_RESUMED_CALL) {
        size_t label = loom_label_ids_find(&trees->label_ids, moment);
        if (label == LOOM_ABSENT) {
            loom_exporter_require(&trees->exporter, false);
            return;
        }
        step.name = (uint32_t)label;
    }
    thread->tid = moment->tid;
    thread->tree.width = 1 + trees->table->width - LOOM_ROW_GROUPS;
    thread->tree.overhead_ns = moment->overhead_ns;
    size_t left = thread->tree.current;
    loom_tree_take(&thread->tree, &step, moment->now);
    if (moment->is_bound && !moment->has_reading) {
        bool leaves = step.kind == LOOM_MARK_END || step.kind == LOOM_MARK_RETURN;
        size_t node = leaves ? left : thread->tree.current;
        loom_exporter_require(&trees->exporter, loom_map_set(&thread->clipped, node, 0));
    }
}

/* Leaves the readings with the nodes that took them, and their sum with the root. Returns whether
 * any node did. */
static bool settle_readings(const struct loom_tree *tree, bool calls_have_readings)
{
    bool has_readings = false;
    uint64_t *whole = loom_tree_own(tree, 0);
    for (size_t index = tree->nodes.count - 1; index > 0; index--) {
        const struct loom_node *node = LOOM_AT(struct loom_node, tree->nodes, index);
        bool is_read = calls_have_readings || !node->is_call;
        has_readings |= is_read;
        for (size_t i = 1; i < tree->width && !is_read; i++) {
            loom_tree_own(tree, node->parent)[i] += loom_tree_own(tree, index)[i];
            loom_tree_own(tree, index)[i] = 0;
        }
    }
    memset(whole, 0, tree->width * sizeof *whole);
    for (size_t index = 1; index < tree->nodes.count; index++)
        for (size_t i = 1; i < tree->width; i++)
            whole[i] += loom_tree_own(tree, index)[i];
    return has_readings;
}

/* A node in which a counter had no turn on the PMU gets the rate of its whole thread. */
static double count_of(const struct loom_total *own, const struct loom_total *whole)
{
    if (whole->status > LOOM_STATUS_ESTIMATED)
        return NAN;
    if (own->status <= LOOM_STATUS_ESTIMATED)
        return (double)own->count;
    return (double)whole->count * (double)own->lost_ns /
           ((double)whole->running_ns + (double)whole->lost_ns);
}

static bool total_node(struct call_trees *trees, const struct loom_tree *tree, size_t index,
                       struct loom_list *totals)
{
    loom_list_free(totals);
    return loom_table_total_reading(trees->table, loom_tree_own(tree, index) + 1, tree->width - 1,
                                    totals) == 0;
}

static bool put_counts(struct call_trees *trees, const struct thread *thread,
                       struct loom_bytes *out)
{
    const struct loom_tree *tree = &thread->tree;
    struct loom_list whole = {0};
    struct loom_list own = {0};
    bool has_memory = total_node(trees, tree, 0, &whole);
    memset(loom_tree_own(tree, 0), 0, tree->width * sizeof(uint64_t));
    for (size_t index = 0; has_memory && index < tree->nodes.count; index++) {
        has_memory = total_node(trees, tree, index, &own);
        bool is_read = trees->run->probe.calls.has_readings ||
                       !LOOM_AT(struct loom_node, tree->nodes, index)->is_call;
        bool is_unknown = is_read && loom_map_get(&thread->clipped, index) != LOOM_ABSENT;
        for (size_t i = 0; has_memory && i < own.count; i++) {
            double scale = LOOM_AT(struct loom_column, trees->run->columns, i)->scale;
            double count =
                (scale != 0 ? scale : 1) *
                count_of(LOOM_AT(struct loom_total, own, i), LOOM_AT(struct loom_total, whole, i));
            if (is_unknown)
                count = NAN;
            loom_bytes_append(out, &count, sizeof count);
        }
    }
    loom_list_free(&whole);
    loom_list_free(&own);
    return has_memory && !out->failed;
}

static bool finish_thread(struct call_trees *trees, const struct thread *thread)
{
    const struct loom_tree *tree = &thread->tree;
    struct loom_thread_tree *result = loom_list_add(&trees->finished.threads, sizeof *result);
    if (!result || tree->is_out_of_memory)
        return false;
    result->tid = thread->tid;
    bool has_readings = settle_readings(tree, trees->run->probe.calls.has_readings);
    for (size_t index = 0; index < tree->nodes.count; index++) {
        const struct loom_node *node = LOOM_AT(struct loom_node, tree->nodes, index);
        struct volume volume = index < thread->volumes.count
                                   ? *LOOM_AT(struct volume, thread->volumes, index)
                                   : (struct volume){0};
        uint64_t fields[LOOM_PATH_FIELDS] = {
            node->name,  node->parent,   index ? node->visits : 0, *loom_tree_own(tree, index),
            volume.sent, volume.received};
        loom_bytes_append(&result->nodes, fields, sizeof fields);
    }
    return !result->nodes.failed && (!has_readings || put_counts(trees, thread, &result->counts));
}

static void end_process(struct loom_visitor *visitor)
{
    struct call_trees *trees = (struct call_trees *)visitor;
    LOOM_EACH(struct thread, thread, trees->threads) {
        if (!trees->exporter.error.code &&
            (thread->tree.nodes.count || thread->tree.is_out_of_memory))
            loom_exporter_require(&trees->exporter, finish_thread(trees, thread));
        loom_tree_free(&thread->tree);
        loom_list_free(&thread->volumes);
        loom_map_free(&thread->clipped);
    }
    loom_list_free(&trees->threads);
    loom_label_ids_end_process(&trees->label_ids);
}

static void close_trees(struct loom_exporter *exporter)
{
    struct call_trees *trees = (struct call_trees *)exporter;
    end_process(&exporter->visitor);
    loom_call_trees_clear(exporter);
    loom_label_ids_free(&trees->label_ids);
}

struct loom_exporter *loom_exporter_open_call_trees(struct loom_error *error)
{
    struct call_trees *trees = calloc(1, sizeof *trees);
    if (!trees) {
        loom_fail_memory(error);
        return NULL;
    }
    trees->exporter.visitor = (struct loom_visitor){begin_process, visit, end_process};
    trees->exporter.close = close_trees;
    trees->finished.labels = &trees->label_ids.labels;
    return &trees->exporter;
}

const struct loom_process_trees *loom_call_trees_of(struct loom_exporter *exporter)
{
    return exporter->visitor.visit == visit ? &((struct call_trees *)exporter)->finished : NULL;
}

void loom_call_trees_clear(struct loom_exporter *exporter)
{
    struct loom_process_trees *finished = &((struct call_trees *)exporter)->finished;
    LOOM_EACH(struct loom_thread_tree, result, finished->threads) {
        loom_bytes_free(&result->nodes);
        loom_bytes_free(&result->counts);
    }
    loom_list_free(&finished->threads);
    free(finished->host);
    finished->host = NULL;
}
