#include "workload/export/html/slices.h"

#include <stdlib.h>
#include <string.h>

#include "workload/analysis/stacks/hotspots.h"
#include "workload/export/html/pruning.h"

#define MOST_LISTED 2000
#define MOST_PATHS 15000
#define MOST_CELLS 150000
#define MOST_CELLS_IN_MEMORY (1 << 20)
#define MOST_BRANCHES (1 << 21)

/* clang-format off */
LOOM_SCHEMA(loom_function_name,
    LOOM_FIELD(1, TEXT, loom_function_name, name),
    LOOM_FIELD(2, TEXT, loom_function_name, file),
    LOOM_FIELD(3, TEXT, loom_function_name, module),
    LOOM_FIELD(4, UNSIGNED, loom_function_name, line),
    LOOM_FIELD(5, UNSIGNED, loom_function_name, code));

LOOM_SCHEMA(loom_profile_sums,
    LOOM_STRUCT(1, loom_sums, loom_profile_sums, functions),
    LOOM_STRUCT(2, loom_sums, loom_profile_sums, paths),
    LOOM_TABLE(3, loom_function_name, loom_profile_sums, names));

LOOM_SCHEMA(loom_slices,
    LOOM_FIELD(1, UNSIGNED, loom_slices, length_ns),
    LOOM_STRUCT(2, loom_profile_sums, loom_slices, regions),
    LOOM_STRUCT(3, loom_profile_sums, loom_slices, calls),
    LOOM_STRUCT(4, loom_profile_sums, loom_slices, samples),
    LOOM_STRUCT(5, loom_sums, loom_slices, ranks));
/* clang-format on */

/* NULL after the last. */
static struct loom_sums *sums_at(struct loom_slices *slices, size_t index)
{
    struct loom_sums *all[] = {&slices->regions.functions,
                               &slices->regions.paths,
                               &slices->calls.functions,
                               &slices->calls.paths,
                               &slices->samples.functions,
                               &slices->samples.paths,
                               &slices->ranks};
    return index < LOOM_COUNT(all) ? all[index] : NULL;
}

static void for_all(struct loom_slices *slices, void (*action)(struct loom_sums *sums))
{
    for (size_t i = 0; sums_at(slices, i); i++) {
        action(sums_at(slices, i));
        loom_exporter_require(slices->exporter, !sums_at(slices, i)->is_out_of_memory);
    }
}

static size_t cell_count(struct loom_slices *slices)
{
    size_t count = 0;
    for (size_t i = 0; sums_at(slices, i); i++)
        count += sums_at(slices, i)->cells.count;
    return count;
}

uint64_t loom_slices_count(const struct loom_slices *slices)
{
    return (slices->axis.length_ns + slices->length_ns - 1) / slices->length_ns;
}

uint64_t loom_slice_at(const struct loom_slices *slices, uint64_t time_ns)
{
    uint64_t slice = (time_ns - slices->axis.start_ns) / slices->length_ns;
    return time_ns >= slices->axis.start_ns && slice < loom_slices_count(slices) ? slice
                                                                                 : LOOM_NO_SLICE;
}

/* False if there is only one. */
static bool lengthen(struct loom_slices *slices)
{
    if (loom_slices_count(slices) < 2)
        return false;
    slices->length_ns *= 2;
    for_all(slices, loom_sums_coarsen);
    return true;
}

static void make_room(struct loom_slices *slices, size_t most_cells)
{
    while (cell_count(slices) > most_cells && lengthen(slices))
        continue;
}

/* Of the slices of one take, since it was last held against MOST_BRANCHES. */
struct work {
    size_t slices;
    size_t branches;
};

/* Each slice walks the whole depth of its stacks, though a deep recursion fills few cells. So once
 * that has been much work, the slices get long enough for the rest to be no more. */
static void limit_work(struct loom_slices *slices, struct work *work, uint64_t slice,
                       size_t branches)
{
    work->slices++;
    work->branches += branches;
    if (work->branches < MOST_BRANCHES || slice == LOOM_NO_SLICE)
        return;
    uint64_t ahead = work->branches / work->slices * (loom_slices_count(slices) - slice);
    while (ahead > MOST_BRANCHES && lengthen(slices))
        ahead /= 2;
    *work = (struct work){0};
}

static struct loom_figures figures_of(const struct loom_branch *branch)
{
    return (struct loom_figures){branch->own_weight, branch->total_weight, branch->own_count};
}

/* A path that only leads to others gets no cell, since the page adds up a flame graph's frames. */
static void add_paths(struct loom_sums *paths, struct loom_list branches, uint64_t slice)
{
    uint64_t *ids = calloc(branches.count, sizeof *ids);
    paths->is_out_of_memory |= !ids;
    for (size_t i = 0; ids && i < branches.count; i++) {
        const struct loom_branch *branch = LOOM_AT(struct loom_branch, branches, i);
        if (i)
            ids[i] = loom_sums_bounded_path(paths, ids[branch->parent], (int64_t)branch->function);
        struct loom_cell cell = {ids[i], slice, figures_of(branch)};
        if (!cell.figures.own && !cell.figures.count)
            cell.slice = LOOM_NO_SLICE;
        /* Below a path of LOOM_OTHERS, whose total has this one's already. */
        if (i && ids[i] == ids[branch->parent])
            cell.figures.total = 0;
        loom_sums_add(paths, cell);
    }
    free(ids);
}

/* Returns the number of its branches. */
static size_t add_slice(struct loom_slices *slices, struct loom_profile_sums *sums,
                        const struct loom_subset *part, uint64_t slice, bool with_paths)
{
    struct loom_hotspots *hotspots = loom_hotspots_new(part, false, &slices->exporter->error);
    if (!hotspots)
        return 0;
    LOOM_EACH(struct loom_branch, sum, loom_hotspots_functions(hotspots)->items)
        loom_sums_add(&sums->functions, (struct loom_cell){sum->function, slice, figures_of(sum)});
    struct loom_list branches = loom_hotspots_tree(hotspots)->items;
    if (with_paths)
        add_paths(&sums->paths, branches, slice);
    loom_hotspots_free(hotspots);
    return branches.count;
}

void loom_slices_take(struct loom_slices *slices, struct loom_profile_sums *sums,
                      const struct loom_profile *profile, bool has_times, bool with_paths)
{
    struct loom_error *error = &slices->exporter->error;
    struct loom_subset *all = error->code ? NULL : loom_subset_new(profile, error);
    struct loom_list samples = all ? loom_subset_samples(all) : (struct loom_list){0};
    uint64_t start_ns = slices->axis.start_ns;
    struct work work = {0};
    for (size_t next = 0; next < samples.count && !error->code;) {
        uint64_t time_ns = (*LOOM_AT(const struct loom_stack_sample *, samples, next))->time_ns;
        uint64_t slice = has_times ? loom_slice_at(slices, time_ns) : LOOM_NO_SLICE;
        uint64_t end_ns = has_times && time_ns < start_ns ? start_ns : UINT64_MAX;
        if (slice != LOOM_NO_SLICE)
            end_ns = start_ns + (slice + 1) * slices->length_ns;
        struct loom_subset *part = loom_subset_between(all, time_ns, end_ns, error);
        size_t count = part ? loom_subset_samples(part).count : 0;
        if (count)
            limit_work(slices, &work, slice, add_slice(slices, sums, part, slice, with_paths));
        loom_subset_free(part);
        /* Only damage gives a time that is in no part. */
        next += count ? count : 1;
        make_room(slices, MOST_CELLS_IN_MEMORY);
    }
    loom_subset_free(all);
}

static char *copy(struct loom_slices *slices, const char *text)
{
    char *same = strdup(text ? text : "");
    loom_exporter_require(slices->exporter, same);
    return same;
}

void loom_slices_prune(struct loom_slices *slices, struct loom_profile_sums *sums,
                       const struct loom_profile *profile)
{
    const struct loom_stack_table *table = loom_profile_table(profile);
    loom_prune_list(&sums->functions, MOST_LISTED);
    loom_prune_paths(&sums->paths, MOST_PATHS);
    /* The table of MPI's functions has all. */
    LOOM_EACH(struct loom_sum, entry, sums->functions.entries)
        if (LOOM_NAMED(loom_function, table, functions, entry->id)->code == LOOM_CODE_MPI)
            entry->heir = entry->id;
    LOOM_EACH(struct loom_function, function, table->names.functions) {
        struct loom_function_name *name = loom_list_add(&sums->names, sizeof *name);
        if (!loom_exporter_require(slices->exporter, name))
            return;
        *name = (struct loom_function_name){
            copy(slices, sums == &slices->samples ? loom_name_or_lost(function) : function->name),
            copy(slices, LOOM_NAMED(loom_source_file, table, files, function->file)->path),
            copy(slices, LOOM_NAMED(loom_module, table, modules, function->module)->path),
            function->line, function->code};
    }
}

void loom_slices_finish(struct loom_slices *slices)
{
    for_all(slices, loom_sums_settle);
    make_room(slices, MOST_CELLS);
    for_all(slices, loom_sums_sort);
}

void loom_slices_free(struct loom_slices *slices)
{
    for_all(slices, loom_sums_free);
    loom_schema_clear(&loom_slices_schema, slices);
}
