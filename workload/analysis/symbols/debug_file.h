/* Finds the files into which a binary's debug information was moved. Only a file of the same build
 * is ever returned. */
#ifndef LOOM_ANALYSIS_SYMBOLS_DEBUG_FILE_H
#define LOOM_ANALYSIS_SYMBOLS_DEBUG_FILE_H

#include <elfutils/libdw.h>
#include <limits.h>

/* By build id, and then by .gnu_debuglink. `path` and `root` are as for loom_binary_open(). Sets
 * `found` to the file's path, if there is a file. */
Elf *loom_debug_file_find(Elf *binary, const char *path, const char *root, char found[PATH_MAX]);

/* The file in which dwz put what `dwarf`, from `path`, shares with others. */
Elf *loom_debug_file_find_shared(Dwarf *dwarf, const char *path, const char *root);

#endif
