#include "workload/probe/mirror.h"

#include <stdlib.h>

#include "workload/probe/aside.h"

static void grow(void *argument)
{
    struct loom_marker *marker = argument;
    size_t room = 2 * marker->room + 64;
    struct loom_call *calls = reallocarray(marker->calls, room, sizeof *calls);
    if (calls) {
        marker->calls = calls;
        marker->room = room;
    }
}

bool loom_mirror_grow(struct loom_marker *marker)
{
    loom_aside(grow, marker);
    return marker->depth < marker->room;
}

void loom_mirror_push(struct loom_marker *marker, const struct loom_call *call, enum loom_mark kind)
{
    if (marker->depth == marker->room && !loom_mirror_grow(marker))
        return;
    marker->calls[marker->depth] = *call;
    loom_mirror_add(marker, kind);
}

void loom_mirror_cut(struct loom_marker *marker, size_t depth)
{
    while (marker->depth > depth)
        loom_mirror_pop(marker);
}
