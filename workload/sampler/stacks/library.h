/* Finds the file behind a mapping, and opens each version of a file once. That happens when it is
 * mapped, so that it can still be read after it has been removed or replaced. */
#ifndef LOOM_SAMPLER_STACKS_LIBRARY_H
#define LOOM_SAMPLER_STACKS_LIBRARY_H

#include "workload/sampler/stacks/image.h"

/* What the kernel tells of a mapping. */
struct loom_mapped_file {
    int pid;
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t inode;
    uint64_t generation; /* 0 if unknown */
    const char *path;
};

/* Ready for use when zeroed. It keeps its images for good. */
struct loom_library {
    struct loom_map images;
};

/* NULL for code that has no file, or if out of memory. */
struct loom_image *loom_library_find(struct loom_library *library,
                                     const struct loom_mapped_file *mapped);

#endif
