/* The code that one process has mapped. */
#ifndef LOOM_SAMPLER_STACKS_SPACE_H
#define LOOM_SAMPLER_STACKS_SPACE_H

#include "workload/sampler/stacks/library.h"

struct loom_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    struct loom_image *image; /* NULL for code that was made while running */
};

/* Ready for use when zeroed. The kernel tells of no unmapping, so a mapping stays until another
 * takes its place. */
struct loom_space {
    struct loom_bytes mappings; /* in order */
};

void loom_space_map(struct loom_space *space, struct loom_library *library,
                    const struct loom_mapped_file *mapped);

/* A line of /proc/PID/maps, which it changes and `mapped` borrows. False unless it is of code. */
bool loom_parse_mapping(char *line, struct loom_mapped_file *mapped);

/* Adds what /proc shows. Returns 0 or -errno. */
int loom_space_read(struct loom_space *space, struct loom_library *library, int pid, int tid);

const struct loom_mapping *loom_space_find(const struct loom_space *space, uint64_t address);

#endif
