/* The small text files and folders of /proc, /sys and tracefs. */
#ifndef LOOM_BASE_FILES_H
#define LOOM_BASE_FILES_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

#include "workload/base/containers.h"

/* Reads the start of the file whose path is `format`, relative to `folder` (a descriptor, or
 * AT_FDCWD), without trailing white space. Returns 0 or -errno, and then `text` is empty. */
int loom_read_text(int folder, char *text, size_t size, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Appends the names in a folder to `names`, in natural order, leaving out those that start with a
 * dot. Returns 0 or -errno. */
int loom_read_folder(int folder, struct loom_list *names, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Closes every descriptor but the standard three and those that are `kept`. */
void loom_close_all_but(const int *kept, size_t count);

/* To the hard one. */
void loom_raise_descriptor_limit(void);

/* Moves a descriptor inside a measured program out of the way. The program then gets the numbers
 * that it would get without us, and we never take its last ones. Returns 0 or -errno. */
int loom_move_high(int *fd);

/* Whether the descriptor is open, and on that file. A measured program may have closed it. */
bool loom_is_same_file(int fd, const struct stat *identity);

/* Closes `*fd` unless it is negative, and sets it to -1. */
void loom_close(int *fd);

#endif
