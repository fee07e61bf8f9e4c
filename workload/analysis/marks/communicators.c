#include "workload/analysis/marks/communicators.h"

#include <errno.h>
#include <stdlib.h>

static bool is_rank(int64_t rank)
{
    return rank >= LOOM_MPI_NOBODY && rank < LOOM_MAX_RANKS;
}

static bool measure(const struct loom_list *ranges, uint32_t *size)
{
    LOOM_EACH(const struct loom_rank_range, range, *ranges) {
        if (!range->count || range->count > LOOM_MAX_RANKS - *size || !is_rank(range->first) ||
            range->step < -LOOM_MAX_RANKS || range->step > LOOM_MAX_RANKS ||
            !is_rank(range->first + (int64_t)(range->count - 1) * range->step))
            return false;
        *size += (uint32_t)range->count;
    }
    return true;
}

static const struct loom_list *peers_of(const struct loom_known_communicator *communicator)
{
    return communicator->remote_size ? &communicator->record.remote : &communicator->record.members;
}

static int prepare(struct loom_known_communicator *known)
{
    if (!measure(&known->record.members, &known->size) ||
        !measure(&known->record.remote, &known->remote_size) || known->record.rank >= known->size)
        return -EBADMSG;
    const struct loom_list *ranges = peers_of(known);
    known->starts = calloc(ranges->count, sizeof *known->starts);
    if (!known->starts)
        return -ENOMEM;
    for (size_t i = 1; i < ranges->count; i++)
        known->starts[i] =
            known->starts[i - 1] + (uint32_t)LOOM_AT(struct loom_rank_range, *ranges, i - 1)->count;
    return 0;
}

static void clear(struct loom_known_communicator *known)
{
    loom_schema_clear(&loom_communicator_schema, &known->record);
    free(known->starts);
}

int loom_communicators_take(struct loom_communicators *all, const struct loom_frame *frame)
{
    struct loom_error error;
    struct loom_known_communicator known = {0};
    int status = loom_get_record(frame, &loom_communicator_schema, &known.record, &error);
    /* Each part of a stream repeats them. */
    bool is_new = status == 0 && !loom_communicators_find(all, known.record.index);
    if (is_new)
        status = prepare(&known);
    struct loom_known_communicator *place =
        is_new && status == 0 ? loom_list_add(&all->list, sizeof known) : NULL;
    if (!place) {
        clear(&known);
        return is_new && status == 0 ? -ENOMEM : status;
    }
    *place = known;
    return loom_map_set(&all->by_index, known.record.index, all->list.count - 1) ? 0 : -ENOMEM;
}

const struct loom_known_communicator *loom_communicators_find(const struct loom_communicators *all,
                                                              uint64_t index)
{
    size_t place = loom_map_get(&all->by_index, index);
    return place == LOOM_ABSENT ? NULL : LOOM_AT(struct loom_known_communicator, all->list, place);
}

int32_t loom_communicator_peer(const struct loom_known_communicator *communicator, int32_t peer)
{
    const struct loom_list *ranges = peers_of(communicator);
    uint32_t size = communicator->remote_size ? communicator->remote_size : communicator->size;
    if (peer < 0 || (uint32_t)peer >= size)
        return LOOM_MPI_NOBODY;
    size_t low = 0;
    for (size_t high = ranges->count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        *(communicator->starts[middle] <= (uint32_t)peer ? &low : &high) = middle;
    }
    const struct loom_rank_range *range = LOOM_AT(struct loom_rank_range, *ranges, low);
    return (int32_t)(range->first + ((uint32_t)peer - communicator->starts[low]) * range->step);
}

int32_t loom_communicators_rank(const struct loom_communicators *all)
{
    const struct loom_known_communicator *world = loom_communicators_find(all, LOOM_MPI_WORLD);
    return world ? (int32_t)world->record.rank : LOOM_MPI_NOBODY;
}

void loom_communicators_free(struct loom_communicators *all)
{
    LOOM_EACH(struct loom_known_communicator, known, all->list)
        clear(known);
    loom_list_free(&all->list);
    loom_map_free(&all->by_index);
}
