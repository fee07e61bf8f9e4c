/* The program and its libraries, as they lie in memory. Nothing here allocates, or waits for a
 * library that is being loaded, as dladdr() and dlsym() do. */
#ifndef LOOM_PROBE_OBJECTS_H
#define LOOM_PROBE_OBJECTS_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

struct loom_object {
    const char *name; /* as the loader found it; empty for the program */
    uintptr_t base;   /* what is added to the addresses in its file */
    const Elf64_Phdr *segments;
    size_t segment_count;
};

/* False if `address` is in none. */
bool loom_object_find(uintptr_t address, struct loom_object *object);

/* Calls `visit` for each, in the order of their loading, until it returns true. */
void loom_objects_visit(bool (*visit)(const struct loom_object *object, void *context),
                        void *context);

/* Its first segment of that type, or NULL. */
const Elf64_Phdr *loom_object_segment(const struct loom_object *object, uint32_t type);

static inline void *loom_object_at(const struct loom_object *object, uintptr_t address_in_file)
{
    return (void *)(object->base + address_in_file); /* NOLINT(performance-no-int-to-ptr) */
}

/* The function of that name that it exports, or NULL. */
void *loom_object_export(const struct loom_object *object, const char *name);

/* The name under which it exports `function`, or NULL. */
const char *loom_object_export_name(const struct loom_object *object, uintptr_t function);

/* A place where the loader puts a symbol's address. */
struct loom_import {
    const char *name; /* empty if there is no symbol */
    void **slot;
    bool is_function;
};

/* False if it has no more than `index` relocations. */
bool loom_object_import(const struct loom_object *object, size_t index, struct loom_import *import);

/* Where the function starts that has the code at `address`, by the tables for unwinding. 0 if
 * there are none. */
uintptr_t loom_object_function_start(const struct loom_object *object, uintptr_t address);

/* Whether the two return addresses are in the same function. */
bool loom_is_one_function(uintptr_t left, uintptr_t right);

#endif
