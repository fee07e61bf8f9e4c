/* Text that a program has moved onto anonymous or huge pages. It keeps its addresses, so its file
 * still names it, but code that a JIT compiler has put in a closed library's place looks the same.
 * Only the bytes tell them apart. */
#ifndef LOOM_STACKS_MOVED_TEXT_H
#define LOOM_STACKS_MOVED_TEXT_H

#include "workload/stacks/image_cache.h"
#include "workload/stacks/memory.h"

/* A part of a file, at the addresses where it was loaded. */
struct loom_origin {
    struct loom_image *image; /* NULL for none */
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    bool is_loaded; /* the file is known to be in use there still, as the program always is */
};

/* The text of the program that a thread runs. */
struct loom_origin loom_moved_program(struct loom_image_cache *cache, int pid, int tid);

/* The text of the library in whose place `mapped`, one of `maps`, lies. */
struct loom_origin loom_moved_library(struct loom_image_cache *cache, const struct loom_list *maps,
                                      const struct loom_mapped_file *mapped);

/* Compares the memory around `address` with the file. */
enum loom_likeness loom_moved_compare(const struct loom_origin *origin, int tid, uint64_t address);

#endif
