#include "workload/export/html/digest.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "workload/export/html/rates.h"
#include "workload/export/html/sampled.h"
#include "workload/export/html/traced.h"

#define MOST_LISTED 2000
#define MOST_PATHS 15000
#define MOST_CELLS 150000
#define LONGEST_STEP_NS (UINT64_C(1) << 46)

struct digest {
    struct loom_exporter exporter;
    struct loom_sink sink;
    struct loom_rates rates;
    struct loom_ledger ledger;
    struct loom_traced traced;
    struct loom_sampled sampled;
};

static void begin_process(struct loom_visitor *visitor, const struct loom_header *header,
                          const struct loom_run *run, struct loom_table *table)
{
    (void)table;
    loom_traced_begin_process(&((struct digest *)visitor)->traced, header, run);
}

static void visit(struct loom_visitor *visitor, const struct loom_moment *moment)
{
    loom_traced_take(&((struct digest *)visitor)->traced, moment);
}

static void end_process(struct loom_visitor *visitor)
{
    loom_traced_end_process(&((struct digest *)visitor)->traced);
}

static void begin_folder(struct loom_exporter *exporter, const struct loom_facts *facts)
{
    loom_rates_begin_folder(&((struct digest *)exporter)->rates, facts);
}

static void put_count(struct loom_exporter *exporter, const struct loom_facts *facts, size_t column,
                      uint64_t time_ns, int64_t count)
{
    loom_rates_take(&((struct digest *)exporter)->rates, facts, column, time_ns, count);
}

static void take_stacks(struct loom_exporter *exporter, const struct loom_facts *facts)
{
    (void)facts;
    loom_sampled_take(&((struct digest *)exporter)->sampled);
}

/* The parent and the key of each node that is left, in the order of the book's entries. */
static void write_paths(struct digest *digest, enum loom_book book, const struct loom_trie *paths)
{
    const struct loom_list *entries = &digest->ledger.entries[book];
    size_t count = 0;
    for (uint32_t id = 0; id < entries->count; id++)
        count += LOOM_AT(struct loom_entry, *entries, id)->heir == id;
    loom_put_shape(&digest->sink, count, 2);
    for (uint32_t id = 0; id < entries->count; id++) {
        struct loom_trie_node node = loom_trie_at(paths, id);
        if (LOOM_AT(struct loom_entry, *entries, id)->heir == id)
            LOOM_PUT_ROW(&digest->sink, node.parent, node.key == LOOM_OTHERS ? -1.0 : node.key);
    }
}

static void put_text(struct loom_sink *sink, const char *text)
{
    loom_bytes_append(&sink->out, text ? text : "", text ? strlen(text) + 1 : 1);
    loom_sink_flush_if_full(sink);
}

/* A table of the labels and one of the sampled functions. Then each one's name, file and module. */
static void write_names(struct digest *digest)
{
    struct loom_sink *sink = &digest->sink;
    const struct loom_stack_table *table = digest->exporter.stacks.table;
    struct loom_list labels = digest->traced.label_ids.labels;
    struct loom_list functions = table ? table->names.functions : (struct loom_list){0};
    loom_put_shape(sink, labels.count, 2);
    LOOM_EACH(struct loom_label, label, labels)
        LOOM_PUT_ROW(sink, (double)label->line, (double)label->kind);
    loom_put_shape(sink, functions.count, 2);
    LOOM_EACH(struct loom_function, function, functions)
        LOOM_PUT_ROW(sink, (double)function->line, (double)function->code);
    LOOM_EACH(struct loom_label, label, labels) {
        put_text(sink, label->text);
        put_text(sink, label->file);
        put_text(sink, NULL);
    }
    LOOM_EACH(struct loom_function, function, functions) {
        put_text(sink, loom_name_or_lost(function));
        put_text(sink, LOOM_NAMED(loom_source_file, table, files, function->file)->path);
        put_text(sink, LOOM_NAMED(loom_module, table, modules, function->module)->path);
    }
}

static void finish(struct loom_exporter *exporter)
{
    struct digest *digest = (struct digest *)exporter;
    struct loom_ledger *ledger = &digest->ledger;
    struct loom_sink *sink = &digest->sink;
    loom_prune_list(ledger, LOOM_BOOK_REGIONS, MOST_LISTED);
    loom_prune_list(ledger, LOOM_BOOK_FUNCTIONS, MOST_LISTED);
    loom_prune_list(ledger, LOOM_BOOK_MPI_CALLS, MOST_LISTED);
    loom_prune_list(ledger, LOOM_BOOK_SAMPLED_FUNCTIONS, MOST_LISTED);
    loom_prune_paths(ledger, LOOM_BOOK_CALL_PATHS, &digest->traced.paths, MOST_PATHS);
    loom_prune_paths(ledger, LOOM_BOOK_SAMPLED_PATHS, &digest->sampled.paths, MOST_PATHS);
    if (exporter->error.code)
        return;
    loom_ledger_settle(ledger, MOST_CELLS);

    loom_put_shape(sink, 1, 2);
    LOOM_PUT_ROW(sink, (double)exporter->rows, (double)loom_ledger_slice_ns(ledger));
    loom_rates_write(&digest->rates, sink);
    for (size_t kind = 0; kind < LOOM_LANE_KINDS; kind++)
        loom_lanes_write(&digest->traced.lanes[kind], sink);
    for (enum loom_book book = 0; book < LOOM_BOOKS; book++)
        loom_ledger_write(ledger, book, sink);
    write_paths(digest, LOOM_BOOK_CALL_PATHS, &digest->traced.paths);
    write_paths(digest, LOOM_BOOK_SAMPLED_PATHS, &digest->sampled.paths);
    write_names(digest);
    loom_sink_flush(sink);
}

static void close_digest(struct loom_exporter *exporter)
{
    struct digest *digest = (struct digest *)exporter;
    loom_bytes_free(&digest->sink.out);
    loom_rates_free(&digest->rates);
    loom_traced_free(&digest->traced);
    loom_sampled_free(&digest->sampled);
    loom_ledger_free(&digest->ledger);
}

struct loom_exporter *loom_exporter_open_digest(int fd, uint64_t start_ns, uint64_t length_ns,
                                                uint64_t step_ns, unsigned bin_shift,
                                                unsigned most_series, bool has_calls,
                                                struct loom_error *error)
{
    if (!step_ns || step_ns > LONGEST_STEP_NS || length_ns / step_ns >= LOOM_MOST_STEPS ||
        bin_shift > 16) {
        loom_fail(error, LOOM_FAULT_ARGUMENT, EINVAL,
                  "The recording's times fit on no axis, so it must be damaged. Record it again, "
                  "or read the report without --html.");
        return NULL;
    }
    struct digest *digest = malloc(sizeof *digest);
    if (!digest) {
        loom_fail_memory(error);
        return NULL;
    }
    struct loom_exporter *exporter = &digest->exporter;
    struct loom_axis axis = {start_ns, step_ns, length_ns};
    *digest = (struct digest){
        {{begin_process, visit, end_process},
         .begin_folder = begin_folder,
         .put_count = put_count,
         .finish = finish,
         .close = close_digest,
         .take_stacks = take_stacks},
        .sink = {exporter, fd},
        .rates = {exporter, axis, step_ns << bin_shift, most_series},
        .ledger = {exporter, axis},
        .sampled = {&digest->ledger, {exporter}},
    };
    loom_traced_init(&digest->traced, &digest->ledger, has_calls);
    return exporter;
}
