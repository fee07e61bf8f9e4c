#include "workload/export/html/traced.h"

#include <string.h>

#define MOST_RANKS_DRAWN 1024
#define MOST_SAMPLES_IN_MEMORY (1 << 18)

/* clang-format off */
LOOM_SCHEMA(loom_traced,
    LOOM_STRUCT(1, loom_lanes, loom_traced, region_lanes),
    LOOM_STRUCT(2, loom_lanes, loom_traced, call_lanes),
    LOOM_STRUCT(3, loom_lanes, loom_traced, mpi_lanes));
/* clang-format on */

/* Where a thread is in one kind of lanes. */
struct position {
    bool has_asked;
    size_t lane;
    size_t depth;
};

struct thread {
    struct position regions;
    struct position calls;
    struct position mpi;
};

static void follow_slices(const struct loom_slices *slices, struct loom_nest *nest)
{
    loom_call_paths_slice(nest->paths, slices->axis.start_ns, slices->length_ns,
                          loom_slices_count(slices));
}

static void open_nest(struct loom_slices *slices, struct loom_nest *nest, bool is_of_regions)
{
    nest->profile = loom_profile_new();
    if (loom_exporter_require(slices->exporter, nest->profile))
        nest->paths = loom_call_paths_new(nest->profile, is_of_regions, &slices->exporter->error);
    if (!nest->paths)
        return;
    if (is_of_regions)
        loom_call_paths_hide_calls(nest->paths);
    follow_slices(slices, nest);
}

void loom_traced_init(struct loom_traced *traced, struct loom_slices *slices, bool has_calls)
{
    struct loom_exporter *exporter = slices->exporter;
    *traced = (struct loom_traced){
        slices,
        .regions = {&slices->regions},
        .calls = {&slices->calls, has_calls},
        .region_lanes = {exporter, slices->axis, 64, 8, 20000},
        .call_lanes = {exporter, slices->axis, 32, 24, 50000},
        .mpi_lanes = {exporter, slices->axis, 2048, 1, 80000},
    };
    open_nest(slices, &traced->regions, true);
    open_nest(slices, &traced->calls, false);
}

static bool is_time_in_mpi(const struct loom_function *function)
{
    static const char *const bounds[] = {"MPI_Init", "MPI_Init_thread", "MPI_Finalize"};
    if (function->code != LOOM_CODE_MPI)
        return false;
    for (size_t i = 0; i < LOOM_COUNT(bounds); i++)
        if (strcmp(function->name, bounds[i]) == 0)
            return false;
    return true;
}

static uint64_t function_of(const struct loom_stack_table *table, uint32_t stack)
{
    uint32_t place = LOOM_AT(struct loom_stack, table->stacks, stack)->place;
    return LOOM_NAMED(loom_place, table, places, place)->function;
}

static void add_ranks(struct loom_slices *slices, const struct loom_profile *profile)
{
    const struct loom_stack_table *table = loom_profile_table(profile);
    struct loom_list samples = loom_profile_samples(profile);
    LOOM_EACH(struct loom_stack_sample, sample, samples) {
        uint64_t function = function_of(table, sample->stack);
        uint64_t place = LOOM_NAMED(loom_task, table, tasks, sample->task)->rank;
        if (is_time_in_mpi(LOOM_NAMED(loom_function, table, functions, function)))
            loom_sums_add(&slices->ranks, (struct loom_cell){place,
                                                             loom_slice_at(slices, sample->time_ns),
                                                             {sample->weight}});
    }
}

/* Moves its samples into the slices, so that memory does not grow with them or with their paths. */
static void flush(struct loom_traced *traced, struct loom_nest *nest)
{
    struct loom_slices *slices = traced->slices;
    if (slices->exporter->error.code ||
        loom_call_paths_check(nest->paths, &slices->exporter->error) < 0)
        return;
    if (traced->has_times)
        add_ranks(slices, nest->profile);
    loom_slices_take(slices, nest->sums, nest->profile, traced->has_times, nest->with_paths);
    loom_call_paths_forget(nest->paths);
    follow_slices(slices, nest);
}

void loom_traced_begin_process(struct loom_traced *traced, const struct loom_header *header,
                               const struct loom_run *run)
{
    const struct loom_exporter *exporter = traced->slices->exporter;
    int32_t place = loom_exporter_rank_of(exporter, header);
    place = place >= 0 ? place : exporter->folder_rank;
    traced->rank_place = place >= 0 ? (uint32_t)place : 0;
    traced->owner = (struct loom_lane_owner){exporter->launched_rank, header->pid};
    if (place >= 0)
        traced->owner.rank = loom_exporter_rank_at(exporter, traced->rank_place);

    bool has_times = !run->probe.calls.is_folded;
    struct loom_nest *nests[] = {&traced->regions, &traced->calls};
    for (size_t i = 0; i < LOOM_COUNT(nests); i++) {
        if (has_times != traced->has_times)
            flush(traced, nests[i]);
        nests[i]->visitor = loom_call_paths_visitor(nests[i]->paths, traced->rank_place);
        nests[i]->visitor->begin_process(nests[i]->visitor, header, run, NULL);
    }
    traced->has_times = has_times;
}

/* Of very many ranks, evenly spaced ones stand for the rest. */
static size_t new_lane(struct loom_traced *traced, struct loom_lanes *lanes, uint32_t tid)
{
    struct loom_lane_owner owner = {traced->owner.rank, traced->owner.pid, tid};
    uint32_t ranks = traced->slices->exporter->rank_count;
    uint32_t stride = (ranks + MOST_RANKS_DRAWN - 1) / MOST_RANKS_DRAWN;
    if (lanes != &traced->mpi_lanes || stride < 2 || traced->rank_place % stride == 0)
        return loom_lanes_add(lanes, owner);
    lanes->left_out++;
    return LOOM_ABSENT;
}

/* Takes a moment that enters or leaves a frame of `nest`, which has seen it. */
static void draw(struct loom_traced *traced, struct loom_lanes *lanes, struct position *position,
                 const struct loom_nest *nest, const struct loom_moment *moment)
{
    enum loom_mark kind = moment->step->kind;
    bool leaves = kind == LOOM_MARK_END || kind == LOOM_MARK_RETURN;
    size_t depth = leaves ? --position->depth : position->depth++;
    /* An MPI call that a callback makes is part of the outer one's bar. */
    if (lanes == &traced->mpi_lanes && depth)
        return;
    if (!position->has_asked)
        position->lane = new_lane(traced, lanes, moment->tid);
    position->has_asked = true;
    if (leaves) {
        loom_lanes_leave(lanes, position->lane, depth, *moment->now);
        return;
    }
    uint32_t stack = loom_call_paths_stack(nest->paths, moment->thread_index);
    struct loom_visit visit = {*moment->now, function_of(loom_profile_table(nest->profile), stack),
                               kind == LOOM_MARK_RESUME || kind == LOOM_MARK_RESUMED_CALL};
    loom_lanes_enter(lanes, position->lane, depth, visit);
}

static void show(struct loom_traced *traced, struct loom_nest *nest,
                 const struct loom_moment *moment)
{
    nest->visitor->visit(nest->visitor, moment);
    if (loom_profile_samples(nest->profile).count >= MOST_SAMPLES_IN_MEMORY)
        flush(traced, nest);
}

void loom_traced_take(struct loom_traced *traced, const struct loom_moment *moment)
{
    struct thread *thread = loom_exporter_slot(traced->slices->exporter, &traced->threads,
                                               moment->thread_index, sizeof *thread);
    if (!thread)
        return;
    show(traced, &traced->regions, moment);
    show(traced, &traced->calls, moment);
    enum loom_mark kind = moment->step->kind;
    if (!traced->has_times)
        return;
    if (kind == LOOM_MARK_BEGIN || kind == LOOM_MARK_RESUME || kind == LOOM_MARK_END)
        draw(traced, &traced->region_lanes, &thread->regions, &traced->regions, moment);
    if (loom_is_of_call(kind) && traced->calls.with_paths)
        draw(traced, &traced->call_lanes, &thread->calls, &traced->calls, moment);
    if (loom_is_of_call(kind) && moment->label->kind == LOOM_LABEL_MPI)
        draw(traced, &traced->mpi_lanes, &thread->mpi, &traced->calls, moment);
}

void loom_traced_end_process(struct loom_traced *traced)
{
    traced->regions.visitor->end_process(traced->regions.visitor);
    traced->calls.visitor->end_process(traced->calls.visitor);
    loom_list_free(&traced->threads);
}

void loom_traced_finish(struct loom_traced *traced)
{
    flush(traced, &traced->regions);
    flush(traced, &traced->calls);
    loom_slices_prune(traced->slices, traced->regions.sums, traced->regions.profile);
    loom_slices_prune(traced->slices, traced->calls.sums, traced->calls.profile);
}

static void close_nest(struct loom_nest *nest)
{
    loom_call_paths_free(nest->paths);
    loom_profile_free(nest->profile);
}

void loom_traced_free(struct loom_traced *traced)
{
    close_nest(&traced->regions);
    close_nest(&traced->calls);
    loom_list_free(&traced->threads);
    loom_schema_clear(&loom_traced_schema, traced);
}
