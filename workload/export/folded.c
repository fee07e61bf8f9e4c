/* The exporter of folded stacks: a line for each path of names, with the sum of its weights. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "workload/export/escape.h"
#include "workload/export/label_ids.h"
#include "workload/export/sink.h"
#include "workload/export/trie.h"

struct folded {
    struct loom_exporter exporter;
    struct loom_sink sink;
    bool per_rank;
    bool per_thread;
    struct loom_label_ids names; /* as they are written. Their places are the keys of the paths. */
    struct loom_list keys;       /* uint32_t, for each place */
    struct loom_trie paths;
    struct loom_list weights; /* uint64_t, for each path as far as any has one */
    struct loom_map roots;    /* by task */
    struct loom_bytes escaped;
    struct loom_bytes text;
};

/* Whether readers would take the byte for a separator, a comment or a blank to trim. flamegraph.pl
 * takes a number after the last blank of a name for a second count. */
static bool is_syntax(const char *name, size_t at)
{
    const char *rest = name + at + 1;
    if (name[at] == ' ')
        return at == 0 || !rest[strspn(rest, "0123456789.")];
    return name[at] == ';' || (name[at] == '#' && at == 0);
}

static uint32_t key_of(struct folded *folded, const char *name, const char *suffix)
{
    struct loom_bytes *text = &folded->text;
    name = loom_name_or_unknown(name);
    folded->escaped.size = text->size = 0;
    loom_escape(&folded->escaped, name, strlen(name));
    loom_bytes_append(&folded->escaped, suffix, strlen(suffix) + 1);
    if (!loom_exporter_require(&folded->exporter, !folded->escaped.failed))
        return 0;
    name = (const char *)folded->escaped.data;
    for (size_t at = 0; at < folded->escaped.size; at++) {
        char code[8];
        if (is_syntax(name, at))
            loom_bytes_append(text, code, (size_t)snprintf(code, sizeof code, "\\x%02x", name[at]));
        else
            loom_bytes_append(text, name + at, 1);
    }
    size_t key = text->failed ? LOOM_ABSENT
                              : loom_label_ids_add(&folded->names,
                                                   &(struct loom_label){0, (char *)text->data});
    return loom_exporter_require(&folded->exporter, key != LOOM_ABSENT) ? (uint32_t)key : 0;
}

static void name_places(struct folded *folded)
{
    const struct loom_stack_table *table = folded->exporter.stacks.table;
    for (size_t id = folded->keys.count; id < table->names.places.count; id++) {
        const struct loom_place *place = LOOM_NAMED(loom_place, table, places, id);
        const struct loom_function *function =
            LOOM_NAMED(loom_function, table, functions, place->function);
        const char *suffix = place->is_inlined ? "_[i]" : "";
        uint32_t *key = loom_exporter_slot(&folded->exporter, &folded->keys, id, sizeof *key);
        if (!key)
            return;
        *key = key_of(folded, loom_name_or_lost(function),
                      function->code == LOOM_CODE_KERNEL ? "_[k]" : suffix);
    }
}

static uint32_t root_of(struct folded *folded, uint32_t id)
{
    size_t known = loom_map_get(&folded->roots, id);
    if (known != LOOM_ABSENT)
        return (uint32_t)known;
    const struct loom_task *task = LOOM_NAMED(loom_task, folded->exporter.stacks.table, tasks, id);
    int32_t rank = loom_exporter_rank_around(&folded->exporter, task->pid);
    uint32_t root = 0;
    char number[32];
    if (folded->per_rank && rank >= 0) {
        snprintf(number, sizeof number, "-%" PRId32, rank);
        root = loom_trie_child(&folded->paths, root, key_of(folded, "rank", number));
    }
    root = loom_trie_child(&folded->paths, root, key_of(folded, task->process_name, ""));
    if (folded->per_thread) {
        snprintf(number, sizeof number, "-%" PRIu64, task->tid);
        root = loom_trie_child(&folded->paths, root, key_of(folded, task->name, id ? number : ""));
    }
    loom_exporter_require(&folded->exporter, loom_map_set(&folded->roots, id, root));
    return root;
}

static void take_stacks(struct loom_exporter *exporter, const struct loom_facts *facts)
{
    (void)facts;
    struct folded *folded = (struct folded *)exporter;
    name_places(folded);
    LOOM_EACH(struct loom_stack_sample, sample, exporter->stacks.samples) {
        uint32_t path = loom_trie_add_stack(&folded->paths, root_of(folded, sample->task),
                                            sample->stack, &folded->keys);
        uint64_t *weight = loom_exporter_slot(exporter, &folded->weights, path, sizeof *weight);
        if (!weight)
            break;
        *weight += sample->weight;
    }
    loom_map_free(&folded->roots);
}

static const char *name_of(const struct folded *folded, uint32_t path)
{
    uint32_t key = loom_trie_at(&folded->paths, path).key;
    return LOOM_AT(struct loom_label, folded->names.labels, key)->text;
}

static int by_name(const void *first, const void *second, void *folded)
{
    return strcmp(name_of(folded, *(const uint32_t *)first),
                  name_of(folded, *(const uint32_t *)second));
}

struct links {
    uint32_t child;
    uint32_t sibling;
};

/* For each path, its first child and its next sibling by name. NULL if out of memory. */
static struct links *link_paths(struct folded *folded)
{
    size_t count = folded->paths.nodes.count;
    uint32_t *order = calloc(count + 1, sizeof *order);
    struct links *links = order ? calloc(count + 1, sizeof *links) : NULL;
    if (links) {
        for (uint32_t i = 0; i < count; i++)
            order[i] = i + 1;
        qsort_r(order, count, sizeof *order, by_name, folded);
        while (count--) {
            struct links *parent = &links[loom_trie_at(&folded->paths, order[count]).parent];
            links[order[count]].sibling = parent->child;
            parent->child = order[count];
        }
    }
    free(order);
    return links;
}

/* Adds the path's last name to the line so far, each name of which ends in a semicolon. */
static void enter(struct folded *folded, uint32_t path)
{
    struct loom_bytes *line = &folded->text;
    const char *name = name_of(folded, path);
    loom_bytes_append(line, name, strlen(name));
    uint64_t weight = path < folded->weights.count ? *LOOM_AT(uint64_t, folded->weights, path) : 0;
    if (weight) {
        char end[32];
        loom_bytes_append(&folded->sink.out, line->data, line->size);
        loom_bytes_append(&folded->sink.out, end,
                          (size_t)snprintf(end, sizeof end, " %" PRIu64 "\n", weight));
        loom_sink_flush_if_full(&folded->sink);
    }
    loom_bytes_append(line, ";", 1);
}

static void finish_lines(struct loom_exporter *exporter)
{
    struct folded *folded = (struct folded *)exporter;
    struct links *links = link_paths(folded);
    loom_exporter_require(exporter, links);
    folded->text.size = 0;
    for (uint32_t path = links ? links->child : 0; path && !exporter->error.code;) {
        enter(folded, path);
        loom_exporter_require(exporter, !folded->text.failed);
        uint32_t next = links[path].child;
        for (; path && !next; path = loom_trie_at(&folded->paths, path).parent) {
            folded->text.size -= strlen(name_of(folded, path)) + 1;
            next = links[path].sibling;
        }
        path = next;
    }
    free(links);
    loom_sink_flush(&folded->sink);
}

static void close_lines(struct loom_exporter *exporter)
{
    struct folded *folded = (struct folded *)exporter;
    loom_bytes_free(&folded->sink.out);
    loom_label_ids_free(&folded->names);
    loom_list_free(&folded->keys);
    loom_trie_free(&folded->paths);
    loom_list_free(&folded->weights);
    loom_map_free(&folded->roots);
    loom_bytes_free(&folded->escaped);
    loom_bytes_free(&folded->text);
}

struct loom_exporter *loom_exporter_open_folded(int fd, bool per_rank, bool per_thread,
                                                struct loom_error *error)
{
    struct folded *folded = malloc(sizeof *folded);
    if (!folded) {
        loom_fail_memory(error);
        return NULL;
    }
    *folded = (struct folded){
        {.take_stacks = take_stacks, .finish = finish_lines, .close = close_lines},
        .sink = {&folded->exporter, fd},
        .per_rank = per_rank,
        .per_thread = per_thread,
        .paths = {&folded->exporter},
    };
    return &folded->exporter;
}
