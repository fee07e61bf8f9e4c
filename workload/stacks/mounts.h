/* The file systems as we see them, and the roots under which other processes see theirs. Nothing
 * here is kept open, as that would make an unmount fail. */
#ifndef LOOM_STACKS_MOUNTS_H
#define LOOM_STACKS_MOUNTS_H

#include "workload/stacks/maps.h"

#define LOOM_MOST_ROOTS 16

/* Ready for use when zeroed, and then it knows none. */
struct loom_mounts {
    struct loom_list first;       /* those at the start */
    char *roots[LOOM_MOST_ROOTS]; /* the latest that were seen, or NULL */
    size_t next_root;
};

void loom_mounts_read(struct loom_mounts *mounts);

/* Whether the file is on a mount that we did not have at the start. */
bool loom_mounts_is_new(const struct loom_mounts *mounts, int fd);

/* Opens a file, with O_PATH, by its inode and its generation. That needs CAP_DAC_READ_SEARCH, and a
 * file system whose handles are made of those two. Returns -1 otherwise. */
int loom_mounts_open_inode(const struct loom_mounts *mounts, const struct loom_mapped_file *mapped);

/* Remembers a thread's root, by a path that is likely to outlast it. Returns that, borrowed until
 * the next call. NULL if the root is ours, or the thread can't be seen. */
const char *loom_mounts_visit(struct loom_mounts *mounts, int tid);

#endif
