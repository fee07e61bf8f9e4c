/* The compilation units of a file's DWARF, and their line tables. */
#ifndef LOOM_SYMBOLS_UNITS_H
#define LOOM_SYMBOLS_UNITS_H

#include "workload/symbols/debug_file.h"
#include "workload/symbols/dies.h"
#include "workload/symbols/lines.h"

/* Ready for use when zeroed, and then it has no units. */
struct loom_units {
    struct loom_dies *dies;
    struct loom_debug_source *source;
    Dwarf *dwarf;
    struct loom_line_sections sections;
    Elf *shared_elf; /* dwz's file */
    Dwarf *shared;
    struct loom_line_sections shared_sections;

    struct loom_list units;
    struct loom_list spans;  /* their values are indexes of units */
    struct loom_list tables; /* of struct loom_lines */
    struct loom_map by_unit; /* from a Dwarf_CU to the index of its table */
};

/* `elf` is the source's debug file, or else its binary. All three have to outlast `units`. */
void loom_units_open(struct loom_units *units, struct loom_dies *dies, Elf *elf,
                     struct loom_debug_source *source);

/* Sets `die` to the unit that holds `address`. That of split DWARF is the split one, if that can be
 * found. */
bool loom_units_find(struct loom_units *units, uint64_t address, Dwarf_Die *die);

/* The line table of the unit that `die` is in, or NULL. Borrowed until the next call. */
struct loom_lines *loom_units_lines(struct loom_units *units, Dwarf_Die *die);

/* The file that an attribute of `die` itself refers to, or NULL. It lasts as long as `units`. */
const char *loom_units_file(struct loom_units *units, Dwarf_Die *die, unsigned name);

void loom_units_close(struct loom_units *units);

#endif
