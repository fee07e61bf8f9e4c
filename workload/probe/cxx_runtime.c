#include "workload/probe/cxx_runtime.h"

#include <stdatomic.h>
#include <string.h>

#include "workload/base/map.h"
#include "workload/probe/objects.h"

#define WANTED "__cxa_begin_catch"
#define PERSONALITY "__gxx_personality_v0"

/* Where an object's import of the personality routine was found last. Each is checked when used. */
static atomic_size_t hints[256];

static bool is_personality(const struct loom_import *import)
{
    return strcmp(import->name, PERSONALITY) == 0;
}

/* Code that catches has a pointer to that routine, which the loader has filled in by the rules that
 * hold for that code. */
static uintptr_t personality_of(const struct loom_object *object)
{
    atomic_size_t *hint = &hints[loom_map_home(object->base) % (sizeof hints / sizeof *hints)];
    struct loom_import import;
    if (loom_object_import(object, *hint, &import) && is_personality(&import))
        return (uintptr_t)*import.slot;
    for (size_t index = 0; loom_object_import(object, index, &import); index++)
        if (is_personality(&import)) {
            *hint = index;
            return (uintptr_t)*import.slot;
        }
    return 0;
}

struct search {
    bool is_behind_us;
    void *found;
};

/* The first behind this library, or else the last before it. */
static bool try_next(const struct loom_object *object, void *argument)
{
    struct search *search = argument;
    struct loom_object own;
    if (loom_object_find((uintptr_t)try_next, &own) && own.base == object->base) {
        search->is_behind_us = true;
        return false;
    }
    void *function = loom_object_export(object, WANTED);
    search->found = function ? function : search->found;
    return function && search->is_behind_us;
}

void *loom_find_begin_catch(uintptr_t address)
{
    static _Atomic(void *) for_program;
    struct loom_object caller;
    struct loom_object runtime;
    bool is_known = loom_object_find(address, &caller);
    bool is_program = is_known && !caller.name[0];
    if (is_program && for_program)
        return for_program;
    struct search search = {0};
    if (is_known && loom_object_find(personality_of(&caller), &runtime))
        search.found = loom_object_export(&runtime, WANTED);
    if (!search.found)
        loom_objects_visit(try_next, &search);
    if (is_program)
        for_program = search.found;
    return search.found;
}
