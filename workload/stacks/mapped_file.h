/* The ways to the file behind a mapping, whose path may be in another root, or gone. Whatever way
 * leads there, a file is taken only if it is the one that the kernel told of. */
#ifndef LOOM_STACKS_MAPPED_FILE_H
#define LOOM_STACKS_MAPPED_FILE_H

#include <libelf.h>
#include <sys/stat.h>

#include "workload/stacks/mounts.h"

struct loom_opened_file {
    int fd;   /* or -1 */
    int code; /* why not */
    struct stat file;
    const char *root; /* one of the mounts' roots, if it was found there */
};

/* `held` is a descriptor that was found for the same inode before, or -1. */
struct loom_opened_file loom_mapped_file_open(struct loom_mounts *mounts,
                                              const struct loom_mapped_file *mapped, int held);

/* Opens another file of the same build as `image`, which is from the memory of `mapped`: one that
 * has been installed again, or the library that it was copied from. */
struct loom_opened_file loom_mapped_file_open_same_build(const struct loom_mapped_file *mapped,
                                                         Elf *image);

#endif
