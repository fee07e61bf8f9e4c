/* Names the functions of the calling process. It reads the symbol tables itself, because a library
 * for that would have to be loaded into every program that is traced. */
#ifndef LOOM_PROBE_SYMBOLS_H
#define LOOM_PROBE_SYMBOLS_H

#include <limits.h>

#include "workload/probe/objects.h"
#include "workload/probe/probe.h"

struct loom_symbol {
    char name[LOOM_MAX_REGION_NAME + 2]; /* in a stripped file, FILE+OFFSET */
    char file[PATH_MAX];
};

void loom_symbol_find(uintptr_t function, struct loom_symbol *symbol);

/* Whether clang has compiled some of it. */
bool loom_is_by_clang(const struct loom_object *object);

/* Changes before a library's code runs where another's may have been. */
__attribute__((visibility("hidden"))) extern atomic_uint loom_library_epoch;

/* Around dlclose(). */
void loom_unloading_begin(void);
void loom_unloading_end(void);

/* Whether what is found out about a library now holds until the epoch changes. It does not while
 * another thread unloads one, as the next may be loaded before that thread has said so. */
bool loom_libraries_are_settled(void);

/* For the child of a fork, in which the other threads are gone. */
void loom_unloading_forget_others(void);

#endif
