/* The code that one process has mapped. */
#ifndef LOOM_STACKS_ADDRESS_SPACE_H
#define LOOM_STACKS_ADDRESS_SPACE_H

#include "workload/stacks/moved_text.h"

struct loom_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    struct loom_image *image; /* NULL for code that was made while running */

    /* What is left to its first sample, at which the code is sure to be in place. */
    uint64_t missing_inode; /* of a file that was out of reach, or 0 */
    uint64_t generation;
    struct loom_origin origin; /* whose text this may be instead */
};

/* Ready for use when zeroed. The kernel tells of no unmapping, so a mapping stays until another
 * takes its place. */
struct loom_address_space {
    struct loom_bytes mappings; /* in order */
    struct loom_image *program; /* or NULL */
};

void loom_address_space_map(struct loom_address_space *space, struct loom_image_cache *cache,
                            const struct loom_mapped_file *mapped);

/* Adds what /proc shows. Returns 0 or -errno, which is ESRCH if the thread has ended. */
int loom_address_space_read(struct loom_address_space *space, struct loom_image_cache *cache,
                            int pid, int tid);

struct loom_mapping *loom_address_space_find(const struct loom_address_space *space,
                                             uint64_t address);

static inline bool loom_mapping_is_settled(const struct loom_mapping *mapping)
{
    return !mapping->missing_inode && !mapping->origin.image;
}

/* Decides what it is, now that a thread has been at `address` in it. */
void loom_mapping_settle(struct loom_mapping *mapping, struct loom_image_cache *cache, int pid,
                         int tid, uint64_t address);

#endif
