/* Finds the file behind a mapping, and opens each version of a file once. That happens when it is
 * mapped, so that it can still be read after it has been removed or replaced. */
#ifndef LOOM_STACKS_IMAGE_CACHE_H
#define LOOM_STACKS_IMAGE_CACHE_H

#include "workload/stacks/image.h"
#include "workload/stacks/mounts.h"

/* Ready for use when zeroed. It keeps its images for good. */
struct loom_image_cache {
    struct loom_map images;
    struct loom_map by_inode; /* those of them that were found for a device and an inode */
    struct loom_map by_size;  /* those that only we keep in being, by their paths and sizes */
    struct loom_map fileless; /* the inodes that are only memory, such as a JIT compiler's */
    struct loom_mounts mounts;
    uint64_t copied_bytes;
};

/* NULL for code that has no file, for data that is no part of an ELF file, or if out of memory. If
 * the file is out of reach, the image has no descriptor. */
struct loom_image *loom_image_cache_find(struct loom_image_cache *cache,
                                         const struct loom_mapped_file *mapped);

/* For a file that is out of reach, an image from the process's memory, or NULL. Of `mapped` it
 * needs the ids, the start, the inode and the generation. */
struct loom_image *loom_image_cache_recover(struct loom_image_cache *cache,
                                            const struct loom_mapped_file *mapped);

#endif
