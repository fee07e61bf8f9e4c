/* A unit that the compiler split off with -gsplit-dwarf, from its .dwo file, its object file or a
 * .dwp package. libdw links one to its skeleton only if it finds the file itself, which it seldom
 * does once anything has moved. So the unit is opened alone, and its addresses are read here. */
#ifndef LOOM_SYMBOLS_SPLIT_H
#define LOOM_SYMBOLS_SPLIT_H

#include "workload/base/containers.h"
#include "workload/symbols/cursor.h"
#include "workload/symbols/debug_file.h"

struct loom_split {
    Elf *elf;
    Dwarf *dwarf;
    Dwarf_Die unit;
    Dwarf_Half version;
    uint8_t address_size;
    uint8_t offset_size;
    uint64_t base;                      /* the unit's first address */
    struct loom_dwarf_cursor addresses; /* its part of the binary's .debug_addr */
    struct loom_dwarf_cursor ranges;    /* of the binary's .debug_ranges, or its .debug_rnglists */
};

/* The file that a skeleton names, or NULL for any other unit. */
const char *loom_split_name(Dwarf_Die *skeleton);

/* It borrows from the skeleton's file. NULL, with a complaint, if the unit can't be read. */
struct loom_split *loom_split_open(struct loom_debug_source *source, Dwarf_Die *skeleton);

/* Adds a span for each range of `die` that is in `code`, which is from loom_elf_code(). */
void loom_split_add_ranges(const struct loom_split *split, Dwarf_Die *die,
                           const struct loom_list *code, struct loom_list *spans, size_t value);

/* Accepts NULL. */
void loom_split_close(struct loom_split *split);

#endif
