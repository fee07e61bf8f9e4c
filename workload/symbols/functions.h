/* The source functions behind DWARF's entries. Every copy of one, be it inlined, cloned or in
 * another unit, gets the same name and place. */
#ifndef LOOM_SYMBOLS_FUNCTIONS_H
#define LOOM_SYMBOLS_FUNCTIONS_H

#include "workload/symbols/symtab.h"
#include "workload/symbols/units.h"

/* Its texts last as long as the functions and the units. */
struct loom_source_function {
    char *name; /* NULL if unknown, like the file */
    const char *file;
    unsigned line;
    unsigned column;
};

/* Ready for use when zeroed, but for the first three. */
struct loom_source_functions {
    struct loom_units *units;
    struct loom_dies *dies;
    const struct loom_symtab *symtab;
    struct loom_list known;
    struct loom_map by_entry;
};

/* `die` is a subprogram or an inlined subroutine. */
struct loom_source_function loom_source_function_of(struct loom_source_functions *functions,
                                                    Dwarf_Die die);

void loom_source_functions_free(struct loom_source_functions *functions);

#endif
