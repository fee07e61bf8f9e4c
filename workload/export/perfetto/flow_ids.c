#include "workload/export/perfetto/flow_ids.h"

#include <stdlib.h>

#include "workload/export/format.h"

uint64_t loom_arrow_channel(uint64_t communicator, int32_t sender, int32_t receiver, int32_t tag)
{
    uint64_t pair = (uint64_t)(uint32_t)sender << 32 | (uint32_t)receiver;
    return loom_blend(loom_blend(communicator, pair), (uint32_t)tag);
}

struct loom_arrow_end *loom_arrows_add(struct loom_arrows *arrows, struct loom_arrow_end end)
{
    struct loom_map *counts = &arrows->counts[end.is_send];
    size_t before = loom_map_get(counts, end.channel);
    before = before == LOOM_ABSENT ? 0 : before;
    end.id = loom_blend(end.channel, before);
    struct loom_arrow_end *copy = loom_map_set(counts, end.channel, before + 1)
                                      ? loom_list_add(&arrows->ends, sizeof end)
                                      : NULL;
    if (copy)
        *copy = end;
    return copy;
}

bool loom_arrows_post(struct loom_arrows *arrows, uint64_t request, uint64_t time_ns)
{
    return loom_map_set(&arrows->posts, request, time_ns);
}

bool loom_arrows_cancel(struct loom_arrows *arrows, uint64_t request)
{
    return loom_map_set(&arrows->cancelled, request, 0);
}

static int compare(const void *first, const void *second)
{
    const struct loom_arrow_end *a = first;
    const struct loom_arrow_end *b = second;
    const uint64_t keys[][2] = {{a->channel, b->channel},
                                {a->is_send, b->is_send},
                                {a->posted_ns, b->posted_ns},
                                {a->request, b->request},
                                {a->place, b->place}};
    for (size_t i = 0; i < LOOM_COUNT(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

void loom_arrows_correct(struct loom_arrows *arrows)
{
    LOOM_EACH(struct loom_arrow_end, end, arrows->ends) {
        size_t posted = loom_map_get(&arrows->posts, end->request);
        if (!end->is_send && posted != LOOM_ABSENT)
            end->posted_ns = posted;
        end->is_cancelled =
            end->is_send && loom_map_get(&arrows->cancelled, end->request) != LOOM_ABSENT;
    }
    struct loom_arrow_end *ends = arrows->ends.items;
    if (ends)
        qsort(ends, arrows->ends.count, sizeof *ends, compare);
    size_t wrong = 0;
    uint64_t number = 0;
    struct loom_arrow_end last = {0};
    for (size_t i = 0; ends && i < arrows->ends.count; i++) {
        if (ends[i].channel != last.channel || ends[i].is_send != last.is_send)
            number = 0;
        last = ends[i];
        /* No receive has a cancelled send's id. */
        last.id = loom_blend(last.channel, last.is_cancelled ? ~last.request : number++);
        if (last.id != ends[i].id)
            ends[wrong++] = last;
    }
    arrows->ends.count = wrong;
}

void loom_arrows_free(struct loom_arrows *arrows)
{
    loom_list_free(&arrows->ends);
    loom_map_free(&arrows->counts[0]);
    loom_map_free(&arrows->counts[1]);
    loom_map_free(&arrows->posts);
    loom_map_free(&arrows->cancelled);
}
