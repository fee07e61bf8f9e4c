/* From a linker's name for a function to the one in its source. */
#ifndef LOOM_SYMBOLS_DEMANGLE_H
#define LOOM_SYMBOLS_DEMANGLE_H

#include "workload/symbols/binary.h"

/* The length of `symbol` without its @VERSION, and without the suffixes that compilers give to the
 * clones and parts of a function, such as .isra.0 and .cold. */
size_t loom_symbol_stem(const char *symbol);

/* Writes the readable form of the stem of a C++, Rust or Fortran symbol, and returns true. Of any
 * other symbol it writes the stem itself. */
bool loom_demangle(const char *symbol, char name[LOOM_MAX_FUNCTION_NAME]);

#endif
