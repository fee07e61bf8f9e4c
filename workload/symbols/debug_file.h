/* Finds the files into which a binary's debug information was moved. Only a file of the same build
 * is ever returned. */
#ifndef LOOM_SYMBOLS_DEBUG_FILE_H
#define LOOM_SYMBOLS_DEBUG_FILE_H

#include <elfutils/libdw.h>
#include <limits.h>
#include <stdbool.h>

/* Where one binary's debug information is looked for, and what kept it from being read. */
struct loom_debug_source {
    char *path; /* these two as for loom_binary_open() */
    char *root;
    char *debug_path; /* of its separate debug file, once that is found */
    char *problem;    /* the first one, or NULL */
};

/* Sets `problem` to a sentence that goes on from "cannot be read: ", unless there is one. */
void loom_debug_complain(struct loom_debug_source *source, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void loom_debug_source_free(struct loom_debug_source *source);

/* By build id, and then by .gnu_debuglink. */
Elf *loom_debug_file_find(struct loom_debug_source *source, Elf *binary);

/* The file in which dwz put what `dwarf` shares with others. */
Elf *loom_debug_file_find_shared(struct loom_debug_source *source, Dwarf *dwarf);

/* The package or the .dwo file of a unit that the compiler, in `folder`, split off as `name`.
 * `folder` may be NULL. Each candidate is shown to `holds_unit`, until that takes one. */
Elf *loom_debug_file_find_split(struct loom_debug_source *source, const char *folder,
                                const char *name,
                                bool (*holds_unit)(void *context, Elf *elf, const char *path),
                                void *context);

#endif
