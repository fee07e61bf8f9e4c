#include "workload/analysis/mpi/matcher.h"

#include <stdlib.h>

#include "workload/analysis/marks/selection.h"
#include "workload/base/keyed.h"

struct wait {
    uint64_t until_ns;
    uint64_t late_ns;
    size_t pair; /* whose message was the latest so far */
};

static void *add(struct loom_matcher *matcher, struct loom_list *list, size_t size)
{
    void *item = loom_list_add(list, size);
    matcher->is_out_of_memory |= !item;
    return item;
}

static void *find(struct loom_matcher *matcher, struct loom_map *map, uint64_t key,
                  struct loom_list *list, size_t size)
{
    void *item = loom_keyed_item(map, key, list, size);
    matcher->is_out_of_memory |= !item;
    return item;
}

uint32_t loom_matcher_share_wait(struct loom_matcher *matcher)
{
    return add(matcher, &matcher->waits, sizeof(struct wait)) ? (uint32_t)matcher->waits.count : 0;
}

void loom_matcher_add(struct loom_matcher *matcher, const struct loom_end_point *end, uint32_t rank)
{
    if (matcher->is_out_of_memory)
        return;
    struct loom_list *heap =
        find(matcher, &matcher->heaps_by_rank, rank, &matcher->heaps, sizeof *heap);
    struct loom_end_point *place = heap ? add(matcher, heap, sizeof *end) : NULL;
    if (place)
        *place = *end;
}

#define COMPARE(one, other) (((one) > (other)) - ((one) < (other)))

static int compare_channels(const struct loom_end_point *one, const struct loom_end_point *other)
{
    int sign = COMPARE(one->sender, other->sender);
    sign = sign ? sign : COMPARE(one->receiver, other->receiver);
    sign = sign ? sign : COMPARE(one->communicator, other->communicator);
    return sign ? sign : COMPARE(one->tag, other->tag);
}

/* In each channel, the sends come first. */
static int compare_ends(const void *left, const void *right)
{
    const struct loom_end_point *one = left;
    const struct loom_end_point *other = right;
    int sign = compare_channels(one, other);
    sign = sign ? sign : (one->role != LOOM_ROLE_SEND) - (other->role != LOOM_ROLE_SEND);
    sign = sign ? sign : COMPARE(one->posted_ns, other->posted_ns);
    return sign ? sign : COMPARE(one->order, other->order);
}

static struct loom_mpi_account *account_of(struct loom_matcher *matcher,
                                           const struct loom_end_point *receive)
{
    return LOOM_AT(struct loom_mpi_account, matcher->flows.accounts, receive->account);
}

static void charge_wait(struct loom_matcher *matcher, struct loom_pair *pair,
                        const struct loom_end_point *receive, uint64_t sent_ns)
{
    uint64_t until = sent_ns < receive->end_ns ? sent_ns : receive->end_ns;
    uint64_t late_ns = loom_intervals_overlap(receive->intervals, receive->begin_ns, until);
    struct loom_pair *pairs = matcher->flows.pairs.items;
    struct wait alone = {0};
    struct wait *wait =
        receive->wait ? LOOM_AT(struct wait, matcher->waits, receive->wait - 1) : &alone;
    if (!late_ns || until <= wait->until_ns)
        return;
    account_of(matcher, receive)->late_ns += late_ns - wait->late_ns;
    pairs[wait->pair].late_ns -= wait->late_ns;
    pair->late_ns += late_ns;
    *wait = (struct wait){until, late_ns, (size_t)(pair - pairs)};
}

static void deliver(struct loom_matcher *matcher, struct loom_pair *pair,
                    const struct loom_end_point *send, const struct loom_end_point *receive)
{
    int64_t lead_ns = (int64_t)(send->posted_ns - receive->end_ns);
    if (lead_ns > pair->lead_ns)
        pair->lead_ns = lead_ns;
    charge_wait(matcher, pair, receive, send->posted_ns);
    if (receive->role == LOOM_ROLE_PEEK || send->is_unselected)
        return;
    pair->early += lead_ns > 0;
    struct loom_delivery *delivery =
        matcher->keeps_deliveries ? add(matcher, &matcher->flows.deliveries, sizeof *delivery)
                                  : NULL;
    if (delivery)
        *delivery =
            (struct loom_delivery){send->sender,    send->receiver,  send->tag, send->bytes,
                                   send->posted_ns, receive->end_ns, send->id,  receive->id};
}

/* A message is selected where it is sent, or else, if that is not recorded, where it arrives. */
static void count_message(struct loom_pair *pair, const struct loom_end_point *end)
{
    if (end->is_unselected)
        return;
    pair->messages++;
    pair->bytes += end->bytes;
}

static void match_channel(struct loom_matcher *matcher, const struct loom_end_point *first,
                          const struct loom_end_point *end)
{
    size_t known = matcher->flows.pairs.count;
    struct loom_pair *pair =
        find(matcher, &matcher->pairs, (uint64_t)first->sender << 32 | first->receiver,
             &matcher->flows.pairs, sizeof *pair);
    if (!pair)
        return;
    if (matcher->flows.pairs.count > known)
        *pair = (struct loom_pair){first->sender, first->receiver, .lead_ns = INT64_MIN};
    const struct loom_end_point *receives = first;
    for (; receives < end && receives->role == LOOM_ROLE_SEND; receives++)
        count_message(pair, receives);
    uint64_t sent = (uint64_t)(receives - first);
    uint64_t received = 0;
    for (const struct loom_end_point *receive = receives; receive < end; receive++)
        if (receive->role == LOOM_ROLE_RECEIVE && ++received > sent) {
            pair->lacks_sends = true;
            pair->unsent += !receive->is_unselected;
            count_message(pair, receive);
        }
    for (uint64_t i = received; i < sent; i++)
        pair->unreceived += !first[i].is_unselected;

    /* A rank that was killed lacks its last sends or receives. If one that finished lacks any, as
     * after a truncation, nothing says which. */
    uint32_t lacking = sent > received ? first->receiver : first->sender;
    bool is_unsure =
        loom_map_get(&matcher->states, first->sender) == LOOM_ABSENT ||
        (sent != received && loom_map_get(&matcher->states, lacking) == LOOM_RANK_HAS_FINALIZED);
    const struct loom_end_point *send = first;
    for (const struct loom_end_point *receive = receives; receive < end; receive++)
        if (is_unsure) {
            if (receive->is_unselected &&
                !loom_intervals_overlap(receive->intervals, receive->begin_ns, receive->end_ns))
                continue;
            account_of(matcher, receive)->is_unsure = true;
            pair->unsure += receive->role == LOOM_ROLE_RECEIVE;
        } else if (send < receives) {
            deliver(matcher, pair, send, receive);
            send += receive->role == LOOM_ROLE_RECEIVE;
        }
}

static void settle(struct loom_matcher *matcher, struct loom_list *heap)
{
    struct loom_end_point *ends = heap->items;
    if (heap->count)
        qsort(ends, heap->count, sizeof *ends, compare_ends);
    for (size_t first = 0, i = 1; i <= heap->count && !matcher->is_out_of_memory; i++)
        if (i == heap->count || compare_channels(&ends[first], &ends[i])) {
            match_channel(matcher, &ends[first], &ends[i]);
            first = i;
        }
    loom_list_free(heap);
}

void loom_matcher_settle(struct loom_matcher *matcher, uint32_t rank)
{
    size_t index = loom_map_get(&matcher->heaps_by_rank, rank);
    if (index < matcher->heaps.count)
        settle(matcher, LOOM_AT(struct loom_list, matcher->heaps, index));
}

bool loom_matcher_is_sure(const struct loom_matcher *matcher, uint64_t sender, uint64_t receiver)
{
    size_t index = loom_map_get(&matcher->pairs, sender << 32 | receiver);
    if (index == LOOM_ABSENT)
        return false;
    const struct loom_pair *pair = LOOM_AT(struct loom_pair, matcher->flows.pairs, index);
    bool was_killed = loom_map_get(&matcher->states, sender) == LOOM_RANK_IS_RECORDED;
    return !pair->unsure && (!pair->lacks_sends || was_killed);
}

void loom_matcher_settle_all(struct loom_matcher *matcher)
{
    LOOM_EACH(struct loom_list, heap, matcher->heaps)
        settle(matcher, heap);
}

void loom_matcher_free(struct loom_matcher *matcher)
{
    LOOM_EACH(struct loom_list, heap, matcher->heaps)
        loom_list_free(heap);
    loom_list_free(&matcher->heaps);
    loom_list_free(&matcher->waits);
    loom_map_free(&matcher->heaps_by_rank);
    loom_map_free(&matcher->pairs);
    loom_map_free(&matcher->states);
    loom_schema_clear(&loom_flows_schema, &matcher->flows);
}
