#include "workload/analysis/mpi/cut_operations.h"

#include <stdlib.h>

#include "workload/analysis/mpi/traffic.h"

enum { INSIDE = 1, OUTSIDE = 2 };

/* A part is what one rank does of an operation. */
struct loom_cut_operations {
    struct loom_visitor visitor;
    struct loom_traffic *traffic;
    struct loom_map operations;  /* by part. One that is absent is its own operation. */
    struct loom_map sides;       /* by operation: where its notes lie */
    struct loom_map collectives; /* how many the process has begun on each communicator */
    bool is_out_of_memory;
};

/* The notes of one request are one part. Never 0. */
static uint64_t part_of(const struct loom_moment *moment, const struct loom_message *message)
{
    uint64_t rank = (uint32_t)loom_communicators_rank(moment->communicators);
    if (message->request)
        return loom_blend(rank, message->request) | 1;
    return loom_blend(loom_blend(loom_blend(rank, moment->tid), *moment->now), message->kind) | 1;
}

static uint64_t operation_of(const struct loom_cut_operations *cut, uint64_t part)
{
    size_t operation = loom_map_get(&cut->operations, part);
    return operation == LOOM_ABSENT ? part : operation;
}

static size_t number_at(const struct loom_map *map, uint64_t key)
{
    size_t number = loom_map_get(map, key);
    return number == LOOM_ABSENT ? 0 : number;
}

static void add_sides(struct loom_cut_operations *cut, uint64_t operation, size_t sides)
{
    sides |= number_at(&cut->sides, operation);
    cut->is_out_of_memory |= !loom_map_set(&cut->sides, operation, sides);
}

static void join(struct loom_cut_operations *cut, uint64_t part, uint64_t operation)
{
    add_sides(cut, operation, number_at(&cut->sides, part));
    cut->is_out_of_memory |= !loom_map_set(&cut->operations, part, operation);
}

/* All ranks of a communicator begin its collectives in the same order. */
static void join_collective(struct loom_cut_operations *cut, const struct loom_moment *moment,
                            const struct loom_message *message)
{
    const struct loom_known_communicator *among =
        loom_communicators_find(moment->communicators, message->communicator);
    if (!among)
        return;
    uint64_t identity = among->record.identity;
    size_t number = number_at(&cut->collectives, identity);
    cut->is_out_of_memory |= !loom_map_set(&cut->collectives, identity, number + 1);
    join(cut, part_of(moment, message), loom_blend(identity, number) & ~UINT64_C(1));
}

static void visit(struct loom_visitor *visitor, const struct loom_moment *moment)
{
    struct loom_cut_operations *cut = (struct loom_cut_operations *)visitor;
    struct loom_message message;
    uint64_t part = 0;
    if (moment->step->kind == LOOM_MARK_MESSAGE && loom_message_get(moment->step, &message)) {
        part = part_of(moment, &message);
        if (message.kind == LOOM_MPI_COLLECTIVE)
            join_collective(cut, moment, &message);
        add_sides(cut, operation_of(cut, part), moment->is_unselected ? OUTSIDE : INSIDE);
    }
    /* A selection would make the traffic keep back the very deliveries that are cut. */
    struct loom_moment whole = *moment;
    whole.is_unselected = false;
    loom_traffic_take(cut->traffic, &whole, part);
}

static void join_messages(struct loom_cut_operations *cut, struct loom_flows *flows, int status)
{
    cut->is_out_of_memory |= status < 0;
    LOOM_EACH(struct loom_delivery, delivery, flows->deliveries)
        join(cut, delivery->receive_id, delivery->send_id);
    loom_schema_clear(&loom_flows_schema, flows);
}

static void end_process(struct loom_visitor *visitor)
{
    struct loom_cut_operations *cut = (struct loom_cut_operations *)visitor;
    struct loom_flows flows = {0};
    struct loom_error error;
    loom_map_free(&cut->collectives);
    loom_traffic_end_process(cut->traffic, visitor->has_ended);
    join_messages(cut, &flows, loom_traffic_deliver(cut->traffic, &flows, &error));
}

struct loom_cut_operations *loom_cut_operations_new(struct loom_error *error)
{
    struct loom_cut_operations *cut = calloc(1, sizeof *cut);
    if (!cut) {
        loom_fail_memory(error);
        return NULL;
    }
    cut->visitor =
        (struct loom_visitor){.visit = visit, .end_process = end_process, .wants_unselected = true};
    cut->traffic = loom_traffic_open(true, false, error);
    if (cut->traffic)
        return cut;
    free(cut);
    return NULL;
}

void loom_cut_operations_watch(struct loom_cut_operations *cut, struct loom_mark_reader *reader)
{
    loom_mark_reader_visit(reader, &cut->visitor);
}

int loom_cut_operations_finish(struct loom_cut_operations *cut, struct loom_error *error)
{
    struct loom_flows flows = {0};
    join_messages(cut, &flows, loom_traffic_finish(cut->traffic, &flows, error));
    return cut->is_out_of_memory ? loom_fail_memory(error) : 0;
}

bool loom_cut_operations_have(const struct loom_cut_operations *cut,
                              const struct loom_moment *moment)
{
    struct loom_message message;
    return loom_message_get(moment->step, &message) &&
           number_at(&cut->sides, operation_of(cut, part_of(moment, &message))) & OUTSIDE;
}

void loom_cut_operations_free(struct loom_cut_operations *cut)
{
    if (!cut)
        return;
    loom_traffic_free(cut->traffic);
    loom_map_free(&cut->operations);
    loom_map_free(&cut->sides);
    loom_map_free(&cut->collectives);
    free(cut);
}
