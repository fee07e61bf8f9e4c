/* Indexes of DWARF's tree of entries, each part made when it is first needed. libdw itself can only
 * walk the tree, downwards. */
#ifndef LOOM_SYMBOLS_DIES_H
#define LOOM_SYMBOLS_DIES_H

#include <elfutils/libdw.h>

#include "workload/base/containers.h"
#include "workload/base/map.h"

/* Ready for use when zeroed, but for `code`. */
struct loom_dies {
    const struct loom_list *code; /* from loom_elf_code() */
    struct loom_list groups;
    struct loom_map contents; /* from where an entry is to the group of the functions in it */
    struct loom_map children; /* likewise, to the group of its children */
    struct loom_map splits;   /* from a Dwarf_CU to its struct loom_split, which is borrowed */
};

/* Adds a span for each range of `die` that the linker has kept. Returns whether there was any. */
bool loom_dies_add_ranges(const struct loom_dies *dies, Dwarf_Die *die, struct loom_list *spans,
                          size_t value);

/* Moves `die` from a unit to the function that holds `address`, or from a function to the one that
 * is inlined into it there. Returns false if there is none. */
bool loom_dies_descend(struct loom_dies *dies, Dwarf_Die *die, uint64_t address);

/* Returns false for an entry at the top of its unit. */
bool loom_dies_parent(struct loom_dies *dies, Dwarf_Die *die, Dwarf_Die *parent);

void loom_dies_free(struct loom_dies *dies);

/* An attribute of `die` itself, or 0. */
uint64_t loom_die_number(Dwarf_Die *die, unsigned name);

/* An attribute of `die` itself, or NULL. */
const char *loom_die_text(Dwarf_Die *die, unsigned name);

/* Moves `die` to the entry that an attribute refers to. Returns false if there is none. */
bool loom_die_follow(Dwarf_Die *die, unsigned name);

#endif
