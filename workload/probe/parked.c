#include "workload/probe/parked.h"

#include <stdlib.h>

/* How many are looked at, on each side of an address. */
#define NEIGHBOURS 3

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* struct loom_parked, by `sp`. One that is taken out leaves its place empty, since it will most
 * likely come back there. */
static struct loom_list places;
static atomic_size_t parked_count;

bool loom_has_parked(void)
{
    return atomic_load_explicit(&parked_count, memory_order_relaxed);
}

void loom_parked_inherit(void)
{
    if (pthread_mutex_trylock(&lock) != 0) {
        places = (struct loom_list){0};
        parked_count = 0;
    }
    pthread_mutex_init(&lock, NULL);
}

/* NULL beyond either end. */
static struct loom_parked *place_at(size_t index)
{
    return index < places.count ? LOOM_AT(struct loom_parked, places, index) : NULL;
}

static size_t first_above(uintptr_t sp)
{
    size_t low = 0;
    for (size_t high = places.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (place_at(middle)->sp <= sp)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void vacate(struct loom_parked *place)
{
    *place = (struct loom_parked){place->sp};
    parked_count--;
}

/* Its outermost call lies where this one's does, so it was given up, and its memory used again. */
static void drop_predecessors(size_t index, const struct loom_call *outermost)
{
    for (size_t i = index - NEIGHBOURS; i != index + NEIGHBOURS; i++) {
        struct loom_parked *place = place_at(i);
        if (place && place->calls && place->calls[0].sp == outermost->sp) {
            free(place->calls);
            vacate(place);
        }
    }
}

static struct loom_parked *make_place(size_t index)
{
    for (size_t i = index - 1; i != index + 1; i++)
        if (place_at(i) && !place_at(i)->calls)
            return place_at(i);
    if (!loom_list_add(&places, sizeof(struct loom_parked)))
        return NULL;
    struct loom_parked *place = LOOM_AT(struct loom_parked, places, index);
    memmove(place + 1, place, (places.count - 1 - index) * sizeof *place);
    return place;
}

void loom_park(uintptr_t sp, const struct loom_call *calls, size_t count)
{
    struct loom_call *copy = reallocarray(NULL, count, sizeof *copy);
    if (!copy)
        return;
    memcpy(copy, calls, count * sizeof *copy);
    pthread_mutex_lock(&lock);
    size_t index = first_above(sp);
    drop_predecessors(index, calls);
    struct loom_parked *place = make_place(index);
    if (place) {
        *place = (struct loom_parked){sp, copy, count, atomic_load(&loom_tag_epoch)};
        parked_count++;
    } else {
        free(copy);
    }
    pthread_mutex_unlock(&lock);
}

static uintptr_t distance(const struct loom_parked *place, uintptr_t sp)
{
    return place->sp > sp ? place->sp - sp : sp - place->sp;
}

size_t loom_unpark(uintptr_t sp,
                   size_t (*depth)(const struct loom_parked *stack, const void *context),
                   const void *context, struct loom_parked *found)
{
    if (!loom_has_parked())
        return 0;
    pthread_mutex_lock(&lock);
    struct loom_parked *best = NULL;
    size_t best_depth = 0;
    size_t index = first_above(sp);
    for (size_t i = index - NEIGHBOURS; i != index + NEIGHBOURS; i++) {
        struct loom_parked *place = place_at(i);
        if (place && place->calls && place->epoch != atomic_load(&loom_tag_epoch)) {
            free(place->calls);
            vacate(place);
        }
        size_t kept = place && place->calls && (!best || distance(place, sp) < distance(best, sp))
                          ? depth(place, context)
                          : 0;
        if (kept) {
            best = place;
            best_depth = kept;
        }
    }
    if (best) {
        *found = *best;
        vacate(best);
    }
    pthread_mutex_unlock(&lock);
    return best_depth;
}
