#include "workload/export/html/traced.h"

#include <string.h>

#define MOST_RANKS_DRAWN 1024

/* What a label of the label_ids is, in its id. */
enum role { REGION, FUNCTION, MPI_CALL, MPI_START_OR_END };

struct frame {
    struct loom_visit visit;
    uint32_t path;
    enum role role;
    bool is_outermost;            /* of its label. Only then does it have the rest. */
    size_t outer;                 /* the depth of the next such frame, from 1, or 0 */
    struct loom_instant totalled; /* up to when */
};

/* A thread's regions, or its calls. */
struct nest {
    struct loom_bytes frames;
    struct loom_map open;  /* by label, how many frames have it */
    size_t last_outermost; /* as `outer` of a frame */
    struct loom_instant charged;
};

struct thread {
    uint32_t tid;
    struct nest regions;
    struct nest calls;
    struct loom_instant latest;
    uint64_t step_end_ns; /* of the axis's step that has `latest` */
    uint64_t settled_overhead_ns;
    size_t mpi_depth;
    bool has_asked[LOOM_LANE_KINDS];
    size_t lanes[LOOM_LANE_KINDS];
};

void loom_traced_init(struct loom_traced *traced, struct loom_ledger *ledger, bool has_calls)
{
    struct loom_exporter *exporter = ledger->exporter;
    *traced = (struct loom_traced){
        ledger,
        has_calls,
        .paths = {exporter},
        .lanes = {[LOOM_LANES_REGIONS] = {exporter, ledger->axis, 64, 8, 20000},
                  [LOOM_LANES_CALLS] = {exporter, ledger->axis, 32, LOOM_MOST_DEPTH, 50000},
                  [LOOM_LANES_MPI] = {exporter, ledger->axis, 2048, 1, 80000}},
    };
}

void loom_traced_begin_process(struct loom_traced *traced, const struct loom_header *header,
                               const struct loom_run *run)
{
    const struct loom_exporter *exporter = traced->ledger->exporter;
    int32_t place = loom_exporter_rank_of(exporter, header);
    place = place >= 0 ? place : exporter->folder_rank;
    traced->rank_place = place >= 0 ? (uint32_t)place : 0;
    traced->owner = (struct loom_lane_owner){exporter->launched_rank, header->pid};
    if (place >= 0)
        traced->owner.rank = (int32_t)loom_exporter_rank_at(exporter, traced->rank_place);
    traced->ledger->is_timeless = run->probe.calls.is_folded;
}

static enum role role_of(const struct loom_label *label)
{
    static const char *const bounds[] = {"MPI_Init", "MPI_Init_thread", "MPI_Finalize"};
    if (label->kind != LOOM_LABEL_MPI)
        return FUNCTION;
    for (size_t i = 0; i < LOOM_COUNT(bounds); i++)
        if (strcmp(label->text, bounds[i]) == 0)
            return MPI_START_OR_END;
    return MPI_CALL;
}

/* Regions are one if their names are, and functions if their sources are too. LOOM_ABSENT after a
 * failure. */
static size_t place_of(struct loom_traced *traced, const struct loom_moment *moment, bool is_call)
{
    struct loom_exporter *exporter = traced->ledger->exporter;
    uint32_t *known = loom_exporter_slot(exporter, &traced->places,
                                         2 * moment->label_index + is_call, sizeof *known);
    if (!known || *known)
        return known ? *known - 1 : LOOM_ABSENT;
    const struct loom_label *given = moment->label;
    enum role role = is_call ? role_of(given) : REGION;
    struct loom_label label = {0, given->text};
    if (is_call)
        label = (struct loom_label){0, given->text, given->file, given->line,
                                    role == FUNCTION ? LOOM_LABEL_NATIVE : LOOM_LABEL_MPI};
    size_t place = loom_label_ids_add(&traced->label_ids, &label);
    if (!loom_exporter_require(exporter, place != LOOM_ABSENT))
        return LOOM_ABSENT;
    LOOM_AT(struct loom_label, traced->label_ids.labels, place)->id = role;
    *known = (uint32_t)place + 1;
    return place;
}

static struct frame *innermost(const struct nest *nest)
{
    const struct loom_bytes *frames = &nest->frames;
    return frames->size ? (struct frame *)(void *)(frames->data + frames->size) - 1 : NULL;
}

static enum loom_book book_of(const struct frame *frame)
{
    if (frame->role >= MPI_CALL)
        return LOOM_BOOK_MPI_CALLS;
    return frame->role == REGION ? LOOM_BOOK_REGIONS : LOOM_BOOK_FUNCTIONS;
}

/* Gives the time since the last change to the innermost frame. */
static void charge(struct loom_traced *traced, struct nest *nest, struct loom_instant now)
{
    const struct frame *frame = innermost(nest);
    struct loom_ledger *ledger = traced->ledger;
    struct loom_instant since = nest->charged;
    nest->charged = now;
    if (!frame)
        return;
    loom_ledger_spend(ledger, book_of(frame), frame->visit.label, LOOM_OWN, since, now);
    if (frame->path)
        loom_ledger_spend(ledger, LOOM_BOOK_CALL_PATHS, frame->path, LOOM_OWN, since, now);
    if (frame->role == MPI_CALL)
        loom_ledger_spend(ledger, LOOM_BOOK_RANKS, traced->rank_place, LOOM_OWN, since, now);
}

static void add_total(struct loom_traced *traced, struct frame *frame, struct loom_instant now)
{
    loom_ledger_spend(traced->ledger, book_of(frame), frame->visit.label, LOOM_TOTAL,
                      frame->totalled, now);
    frame->totalled = now;
}

static void settle(struct loom_traced *traced, struct nest *nest, struct loom_instant now)
{
    charge(traced, nest, now);
    struct frame *frames = (struct frame *)(void *)nest->frames.data;
    for (size_t depth = nest->last_outermost; depth; depth = frames[depth - 1].outer)
        add_total(traced, &frames[depth - 1], now);
}

/* The overhead within a long call is not spread evenly, so what is open is booked at each step. */
static void advance(struct loom_traced *traced, struct thread *thread, struct loom_instant now)
{
    if (now.ns >= thread->step_end_ns && now.overhead_ns != thread->settled_overhead_ns) {
        const struct loom_axis *axis = &traced->ledger->axis;
        settle(traced, &thread->regions, thread->latest);
        settle(traced, &thread->calls, thread->latest);
        settle(traced, &thread->regions, now);
        settle(traced, &thread->calls, now);
        uint64_t offset = loom_axis_clamp(axis, now.ns);
        uint64_t step_end = offset - offset % axis->step_ns + axis->step_ns;
        thread->step_end_ns = offset < axis->length_ns ? axis->start_ns + step_end : UINT64_MAX;
        thread->settled_overhead_ns = now.overhead_ns;
    }
    thread->latest = now;
}

static void count(struct loom_traced *traced, const struct frame *frame, uint64_t times)
{
    struct loom_ledger *ledger = traced->ledger;
    if (!frame)
        return;
    uint64_t time_ns = frame->visit.begin_ns;
    loom_ledger_add(ledger, book_of(frame), frame->visit.label, LOOM_TIMES, time_ns, times);
    if (frame->path)
        loom_ledger_add(ledger, LOOM_BOOK_CALL_PATHS, frame->path, LOOM_TIMES, time_ns, times);
}

static void enter(struct loom_traced *traced, struct thread *thread,
                  const struct loom_moment *moment, bool is_resumed)
{
    bool is_call = loom_is_of_call(moment->step->kind);
    struct nest *nest = is_call ? &thread->calls : &thread->regions;
    size_t place = place_of(traced, moment, is_call);
    if (place == LOOM_ABSENT)
        return;
    charge(traced, nest, thread->latest);
    size_t open = loom_map_get(&nest->open, place);
    open = open == LOOM_ABSENT ? 0 : open;
    struct frame frame = {
        {moment->now[0], (uint32_t)place, is_resumed},
        .role = (enum role)LOOM_AT(struct loom_label, traced->label_ids.labels, place)->id,
        .is_outermost = open == 0,
        .outer = nest->last_outermost,
        .totalled = thread->latest,
    };
    if (is_call && traced->has_calls) {
        const struct frame *caller = innermost(nest);
        frame.path = loom_bounded_child(&traced->paths, caller ? caller->path : 0, (uint32_t)place);
    }
    thread->mpi_depth += frame.role >= MPI_CALL;
    count(traced, &frame, !is_resumed);
    loom_bytes_append(&nest->frames, &frame, sizeof frame);
    if (frame.is_outermost && !nest->frames.failed)
        nest->last_outermost = nest->frames.size / sizeof frame;
    loom_exporter_require(traced->ledger->exporter,
                          !nest->frames.failed && loom_map_set(&nest->open, place, open + 1));
}

/* Of very many ranks, evenly spaced ones stand for the rest. */
static size_t new_lane(struct loom_traced *traced, uint32_t tid, int kind)
{
    struct loom_lane_owner owner = {traced->owner.rank, traced->owner.pid, tid};
    uint32_t ranks = traced->ledger->exporter->rank_count;
    uint32_t stride = (ranks + MOST_RANKS_DRAWN - 1) / MOST_RANKS_DRAWN;
    if (kind != LOOM_LANES_MPI || stride < 2 || traced->rank_place % stride == 0)
        return loom_lanes_add(&traced->lanes[kind], owner);
    traced->lanes[kind].left_out++;
    return LOOM_ABSENT;
}

static void draw(struct loom_traced *traced, struct thread *thread, int kind, size_t depth,
                 const struct frame *frame, uint64_t now_ns)
{
    if (traced->ledger->is_timeless)
        return;
    if (!thread->has_asked[kind])
        thread->lanes[kind] = new_lane(traced, thread->tid, kind);
    thread->has_asked[kind] = true;
    loom_lanes_take(&traced->lanes[kind], thread->lanes[kind], depth, &frame->visit, now_ns);
}

static void leave(struct loom_traced *traced, struct thread *thread, struct nest *nest)
{
    struct frame *frame = innermost(nest);
    uint64_t now_ns = thread->latest.ns;
    if (!frame)
        return;
    charge(traced, nest, thread->latest);
    nest->frames.size -= sizeof *frame;
    loom_map_place(&nest->open, frame->visit.label)->value_plus_one--;
    if (frame->is_outermost) {
        add_total(traced, frame, thread->latest);
        nest->last_outermost = frame->outer;
    }
    size_t depth = nest->frames.size / sizeof *frame;
    if (frame->role == REGION)
        draw(traced, thread, LOOM_LANES_REGIONS, depth, frame, now_ns);
    else if (traced->has_calls)
        draw(traced, thread, LOOM_LANES_CALLS, depth, frame, now_ns);
    if (frame->role >= MPI_CALL && --thread->mpi_depth == 0)
        draw(traced, thread, LOOM_LANES_MPI, 0, frame, now_ns);
}

void loom_traced_take(struct loom_traced *traced, const struct loom_moment *moment)
{
    struct thread *thread = loom_exporter_slot(traced->ledger->exporter, &traced->threads,
                                               moment->thread_index, sizeof *thread);
    if (!thread)
        return;
    thread->tid = moment->tid;
    advance(traced, thread, (struct loom_instant){moment->now[0], moment->overhead_ns});
    switch (moment->step->kind) {
    case LOOM_MARK_BEGIN:
    case LOOM_MARK_CALL:
        enter(traced, thread, moment, false);
        break;
    case LOOM_MARK_RESUME:
    case LOOM_MARK_RESUMED_CALL:
        enter(traced, thread, moment, true);
        break;
    case LOOM_MARK_END:
        leave(traced, thread, &thread->regions);
        break;
    case LOOM_MARK_RETURN:
        leave(traced, thread, &thread->calls);
        break;
    case LOOM_MARK_MORE_ENTRIES:
        count(traced, innermost(&thread->regions), moment->step->value);
        break;
    case LOOM_MARK_MORE_CALLS:
        count(traced, innermost(&thread->calls), moment->step->value);
        break;
    default:
        break;
    }
}

static void free_nest(struct nest *nest)
{
    loom_bytes_free(&nest->frames);
    loom_map_free(&nest->open);
}

void loom_traced_end_process(struct loom_traced *traced)
{
    LOOM_EACH(struct thread, thread, traced->threads) {
        free_nest(&thread->regions);
        free_nest(&thread->calls);
    }
    loom_list_free(&traced->threads);
    loom_list_free(&traced->places);
    traced->ledger->is_timeless = false;
}

void loom_traced_free(struct loom_traced *traced)
{
    loom_traced_end_process(traced);
    loom_label_ids_free(&traced->label_ids);
    loom_trie_free(&traced->paths);
    for (size_t kind = 0; kind < LOOM_LANE_KINDS; kind++)
        loom_lanes_free(&traced->lanes[kind]);
}
