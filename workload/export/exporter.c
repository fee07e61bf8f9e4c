#include "workload/export/exporter.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "workload/export/format.h"

struct loom_exporter *loom_exporter_open_otf2(const char *library, const char *folder,
                                              struct loom_error *error)
{
    /* It is never unloaded, because libotf2 keeps its error handler. */
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    void *symbol = handle ? dlsym(handle, "loom_otf2_open") : NULL;
    if (!symbol) {
        loom_fail(error, LOOM_FAULT_SYSTEM, ELIBACC,
                  "Cannot load the OTF2 writer: %s. Install libotf2-trace-dev (Debian, Ubuntu) or "
                  "otf2-devel (Fedora, RHEL), and then build perfloom again: give pip install the "
                  "options --force-reinstall --no-cache-dir.",
                  dlerror());
        return NULL;
    }
    loom_otf2_opener *open_trace;
    memcpy((void *)&open_trace, (const void *)&symbol, sizeof symbol);
    return open_trace(folder, error);
}

struct loom_exporter *loom_exporter_open_null(struct loom_error *error)
{
    struct loom_exporter *exporter = calloc(1, sizeof *exporter);
    if (!exporter)
        loom_fail_memory(error);
    return exporter;
}

void loom_exporter_fail(struct loom_exporter *exporter, int code, const char *cause)
{
    const char *remedy = "Free some space, or give another path.";
    if (code == EFBIG)
        remedy = "Raise `ulimit -f`, or give another path.";
    else if (code == EMFILE)
        remedy = "Raise `ulimit -n`.";
    if (!exporter->error.code)
        loom_fail(&exporter->error, LOOM_FAULT_SYSTEM, code, "Cannot write the export: %s. %s",
                  cause ? cause : strerror(code), remedy);
}

bool loom_exporter_require(struct loom_exporter *exporter, bool has_memory)
{
    if (!has_memory && !exporter->error.code)
        loom_fail_memory(&exporter->error);
    return has_memory;
}

void loom_exporter_expect_ranks(struct loom_exporter *exporter, unsigned count)
{
    exporter->rank_count = count < LOOM_MAX_RANKS ? count : LOOM_MAX_RANKS;
}

void loom_exporter_renumber_rank(struct loom_exporter *exporter, unsigned rank)
{
    uint32_t *slot = loom_list_add(&exporter->rank_numbers, sizeof *slot);
    if (loom_exporter_require(exporter, slot))
        *slot = rank;
}

void loom_exporter_leave_out(struct loom_exporter *exporter, const struct loom_cut_operations *cut)
{
    exporter->cut_operations = cut;
}

void loom_exporter_begin_folder(struct loom_exporter *exporter, struct loom_mark_reader *reader,
                                struct loom_timeline *timeline, int rank)
{
    const struct loom_facts *facts = loom_timeline_facts(timeline);
    loom_mark_reader_visit(reader, &exporter->visitor);
    loom_map_free(&exporter->ranks);
    loom_map_free(&exporter->local_ranks);
    exporter->folder_rank = (unsigned)rank < exporter->rank_count ? rank : LOOM_NO_RANK;
    bool is_alone = exporter->folder_rank < 0 && facts->header.rank_count > 1 &&
                    facts->header.rank < LOOM_MAX_RANKS;
    exporter->launched_rank = is_alone ? (int32_t)facts->header.rank : exporter->folder_rank;
    exporter->alignment = loom_mark_reader_alignment(reader, facts->header.clock);
    exporter->row_ns = 0;
    if (exporter->folders++ == 0) {
        exporter->monotonic_ns = loom_align(&exporter->alignment, facts->header.monotonic_ns);
        exporter->realtime_ns = facts->header.realtime_ns;
    }
    if (exporter->begin_folder && !exporter->error.code)
        exporter->begin_folder(exporter, facts);
}

void loom_exporter_name_rank(struct loom_exporter *exporter, uint64_t pid, uint64_t monotonic_ns,
                             unsigned rank, bool is_local)
{
    if (rank >= exporter->rank_count)
        return;
    loom_exporter_require(exporter,
                          loom_map_set(&exporter->ranks, loom_blend(pid, monotonic_ns), rank) &&
                              (!is_local || loom_map_set(&exporter->local_ranks, pid, rank)));
}

int32_t loom_exporter_rank_of(const struct loom_exporter *exporter,
                              const struct loom_header *header)
{
    size_t rank = loom_map_get(&exporter->ranks, loom_blend(header->pid, header->monotonic_ns));
    return rank == LOOM_ABSENT ? LOOM_NO_RANK : (int32_t)rank;
}

int32_t loom_exporter_rank_with(const struct loom_exporter *exporter, uint64_t pid)
{
    size_t rank = loom_map_get(&exporter->local_ranks, pid);
    return rank == LOOM_ABSENT ? LOOM_NO_RANK : (int32_t)rank;
}

int32_t loom_exporter_rank_around(const struct loom_exporter *exporter, uint64_t pid)
{
    int32_t rank = loom_exporter_rank_with(exporter, pid);
    return rank >= 0 ? rank : exporter->launched_rank;
}

struct loom_sampled_thread *loom_exporter_sampled(const struct loom_exporter *exporter,
                                                  uint64_t pid, int32_t rank, uint32_t tid)
{
    return rank == loom_exporter_rank_with(exporter, pid)
               ? loom_sample_index_find(&exporter->stacks, pid, tid)
               : NULL;
}

int loom_exporter_take_stacks(struct loom_exporter *exporter, struct loom_profile *profile,
                              struct loom_timeline *timeline, struct loom_error *error)
{
    const struct loom_facts *facts = loom_timeline_facts(timeline);
    /* Where no process was named, the rank is the target itself. */
    if (exporter->folder_rank >= 0 && !exporter->ranks.count)
        loom_exporter_require(exporter, loom_map_set(&exporter->local_ranks, facts->started.pid,
                                                     (size_t)exporter->folder_rank));
    exporter->profile = profile;
    loom_sample_index_free(&exporter->stacks);
    /* The number only keeps apart the tasks of different folders. */
    if (!exporter->error.code &&
        loom_profile_end_folder(profile, exporter->folders, &exporter->alignment,
                                &exporter->error) == 0)
        loom_exporter_require(exporter, loom_sample_index_build(&exporter->stacks, profile));
    if (exporter->take_stacks && !exporter->error.code)
        exporter->take_stacks(exporter, facts);
    return loom_exporter_check(exporter, error);
}

void loom_exporter_remark(struct loom_exporter *exporter, const char *text)
{
    loom_exporter_require(exporter, loom_strings_add(&exporter->remarks, text, strlen(text)));
}

int loom_exporter_check(const struct loom_exporter *exporter, struct loom_error *error)
{
    if (exporter->error.code)
        *error = exporter->error;
    return -exporter->error.code;
}

static void put_row(struct loom_exporter *exporter, const struct loom_facts *facts,
                    struct loom_table *table, size_t row)
{
    double elapsed = ((const double *)(void *)table->times.data)[row] * 1e9 + 0.5;
    /* Only damage puts a time out of range, or out of order. */
    uint64_t time =
        facts->started.monotonic_ns + (elapsed > 0 && elapsed < 0x1p63 ? (uint64_t)elapsed : 0);
    time = loom_align(&exporter->alignment, time);
    if (!exporter->row_ns && facts->span.begin_ns)
        exporter->row_ns =
            loom_align(&exporter->alignment, facts->started.monotonic_ns + facts->span.begin_ns);
    exporter->rows++;
    exporter->row_before_ns = exporter->row_ns;
    if (time > exporter->row_ns)
        exporter->row_ns = time;
    const struct loom_cells *cells;
    for (size_t i = 0; !exporter->error.code && (cells = loom_table_cells(table, i)); i++) {
        const int64_t *counts = (const void *)cells->counts.data;
        if (row < cells->counts.size / sizeof *counts && counts[row] != LOOM_MISSING)
            exporter->put_count(exporter, facts, i, exporter->row_ns, counts[row]);
    }
}

int loom_exporter_take_rows(struct loom_exporter *exporter, struct loom_timeline *timeline,
                            struct loom_error *error)
{
    const struct loom_facts *facts = loom_timeline_facts(timeline);
    struct loom_table *table = loom_timeline_table(timeline);
    for (size_t row = 0; exporter->put_count && row < table->times.size / sizeof(double); row++)
        put_row(exporter, facts, table, row);
    loom_table_drop_rows(table);
    return loom_exporter_check(exporter, error);
}

int loom_exporter_end_folder(struct loom_exporter *exporter, struct loom_timeline *timeline,
                             struct loom_error *error)
{
    if (exporter->end_folder && !exporter->error.code)
        exporter->end_folder(exporter, loom_timeline_facts(timeline));
    if (exporter->profile) {
        loom_sample_index_free(&exporter->stacks);
        loom_profile_drop_samples(exporter->profile);
        exporter->stacks.table = loom_profile_table(exporter->profile);
    }
    return loom_exporter_check(exporter, error);
}

int loom_exporter_finish(struct loom_exporter *exporter, struct loom_error *error)
{
    if (exporter->finish && exporter->folders && !exporter->error.code)
        exporter->finish(exporter);
    return loom_exporter_check(exporter, error);
}

void loom_exporter_close(struct loom_exporter *exporter)
{
    /* As after any failure, nothing more is written. */
    loom_exporter_fail(exporter, EBADF, "it is closed");
    if (exporter->close)
        exporter->close(exporter);
    exporter->close = NULL;
    loom_list_free(&exporter->rank_numbers);
    loom_map_free(&exporter->ranks);
    loom_map_free(&exporter->local_ranks);
    loom_sample_index_free(&exporter->stacks);
    loom_strings_free(&exporter->remarks);
}

void loom_exporter_free(struct loom_exporter *exporter)
{
    if (!exporter)
        return;
    loom_exporter_close(exporter);
    if (exporter->free_result)
        exporter->free_result(exporter);
    free(exporter);
}
