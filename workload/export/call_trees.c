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

struct forest {
    struct loom_exporter exporter;
    struct loom_label_ids label_ids;
    struct loom_harvest harvest;

    const struct loom_run *run;
    struct loom_table *table;
    struct loom_list threads;
};

static void begin_process(struct loom_visitor *visitor, const struct loom_header *header,
                          const struct loom_run *run, struct loom_table *table)
{
    struct forest *forest = (struct forest *)visitor;
    loom_forest_clear(&forest->exporter);
    forest->run = run;
    forest->table = table;
    forest->harvest.host = strdup(header->host ? header->host : "");
    loom_exporter_require(&forest->exporter, forest->harvest.host);
}

static void take_message(struct forest *forest, struct thread *thread, const struct loom_step *step)
{
    struct loom_message message;
    struct volume *volume = loom_exporter_slot(&forest->exporter, &thread->volumes,
                                               thread->tree.current, sizeof *volume);
    if (!volume || !loom_message_get(step, &message))
        return;
    volume->sent += loom_flow_sent(&message);
    volume->received += loom_flow_received(&message);
}

static void visit(struct loom_visitor *visitor, const struct loom_moment *moment)
{
    struct forest *forest = (struct forest *)visitor;
    /* Copied whole, it would wait for the narrower stores that have just made it. */
    struct loom_step step = {moment->step->kind, 0, moment->step->value};
    struct thread *thread = loom_exporter_slot(&forest->exporter, &forest->threads,
                                               moment->thread_index, sizeof *thread);
    if (!thread || step.kind > LOOM_MARK_MORE_CALLS) {
        if (thread && step.kind == LOOM_MARK_MESSAGE)
            take_message(forest, thread, moment->step);
        return;
    }
    if (step.kind <= LOOM_MARK_RESUMED_CALL) {
        size_t label = loom_label_ids_find(&forest->label_ids, moment);
        if (label == LOOM_ABSENT) {
            loom_exporter_require(&forest->exporter, false);
            return;
        }
        step.name = (uint32_t)label;
    }
    thread->tid = moment->tid;
    thread->tree.width = 1 + forest->table->width - LOOM_ROW_GROUPS;
    thread->tree.overhead_ns = moment->overhead_ns;
    size_t left = thread->tree.current;
    loom_tree_take(&thread->tree, &step, moment->now);
    if (moment->is_bound && !moment->has_reading) {
        bool leaves = step.kind == LOOM_MARK_END || step.kind == LOOM_MARK_RETURN;
        size_t node = leaves ? left : thread->tree.current;
        loom_exporter_require(&forest->exporter, loom_map_set(&thread->clipped, node, 0));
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

static bool total_node(struct forest *forest, const struct loom_tree *tree, size_t index,
                       struct loom_list *totals)
{
    loom_list_free(totals);
    return loom_table_total_reading(forest->table, loom_tree_own(tree, index) + 1, tree->width - 1,
                                    totals) == 0;
}

static bool put_counts(struct forest *forest, const struct thread *thread, struct loom_bytes *out)
{
    const struct loom_tree *tree = &thread->tree;
    struct loom_list whole = {0};
    struct loom_list own = {0};
    bool has_memory = total_node(forest, tree, 0, &whole);
    memset(loom_tree_own(tree, 0), 0, tree->width * sizeof(uint64_t));
    for (size_t index = 0; has_memory && index < tree->nodes.count; index++) {
        has_memory = total_node(forest, tree, index, &own);
        bool is_read = forest->run->probe.calls.has_readings ||
                       !LOOM_AT(struct loom_node, tree->nodes, index)->is_call;
        bool is_unknown = is_read && loom_map_get(&thread->clipped, index) != LOOM_ABSENT;
        for (size_t i = 0; has_memory && i < own.count; i++) {
            double scale = LOOM_AT(struct loom_column, forest->run->columns, i)->scale;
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

static bool reap(struct forest *forest, const struct thread *thread)
{
    const struct loom_tree *tree = &thread->tree;
    struct loom_paths *paths = loom_list_add(&forest->harvest.threads, sizeof *paths);
    if (!paths || tree->is_out_of_memory)
        return false;
    paths->tid = thread->tid;
    bool has_readings = settle_readings(tree, forest->run->probe.calls.has_readings);
    for (size_t index = 0; index < tree->nodes.count; index++) {
        const struct loom_node *node = LOOM_AT(struct loom_node, tree->nodes, index);
        struct volume volume = index < thread->volumes.count
                                   ? *LOOM_AT(struct volume, thread->volumes, index)
                                   : (struct volume){0};
        uint64_t fields[LOOM_PATH_FIELDS] = {
            node->name,  node->parent,   index ? node->visits : 0, *loom_tree_own(tree, index),
            volume.sent, volume.received};
        loom_bytes_append(&paths->nodes, fields, sizeof fields);
    }
    return !paths->nodes.failed && (!has_readings || put_counts(forest, thread, &paths->counts));
}

static void end_process(struct loom_visitor *visitor)
{
    struct forest *forest = (struct forest *)visitor;
    LOOM_EACH(struct thread, thread, forest->threads) {
        if (!forest->exporter.error.code &&
            (thread->tree.nodes.count || thread->tree.is_out_of_memory))
            loom_exporter_require(&forest->exporter, reap(forest, thread));
        loom_tree_free(&thread->tree);
        loom_list_free(&thread->volumes);
        loom_map_free(&thread->clipped);
    }
    loom_list_free(&forest->threads);
    loom_label_ids_end_process(&forest->label_ids);
}

static void close_forest(struct loom_exporter *exporter)
{
    struct forest *forest = (struct forest *)exporter;
    end_process(&exporter->visitor);
    loom_forest_clear(exporter);
    loom_label_ids_free(&forest->label_ids);
}

struct loom_exporter *loom_forest_open(struct loom_error *error)
{
    struct forest *forest = calloc(1, sizeof *forest);
    if (!forest) {
        loom_fail_memory(error);
        return NULL;
    }
    forest->exporter.visitor = (struct loom_visitor){begin_process, visit, end_process};
    forest->exporter.close = close_forest;
    forest->harvest.labels = &forest->label_ids.labels;
    return &forest->exporter;
}

const struct loom_harvest *loom_forest_harvest(struct loom_exporter *exporter)
{
    return exporter->visitor.visit == visit ? &((struct forest *)exporter)->harvest : NULL;
}

void loom_forest_clear(struct loom_exporter *exporter)
{
    struct loom_harvest *harvest = &((struct forest *)exporter)->harvest;
    LOOM_EACH(struct loom_paths, paths, harvest->threads) {
        loom_bytes_free(&paths->nodes);
        loom_bytes_free(&paths->counts);
    }
    loom_list_free(&harvest->threads);
    free(harvest->host);
    harvest->host = NULL;
}
