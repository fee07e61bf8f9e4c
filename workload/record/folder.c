#include "workload/record/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "workload/base/text.h"
#include "workload/record/frame.h"

bool loom_is_stream_name(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && strcmp(dot, LOOM_STREAM_SUFFIX) == 0;
}

bool loom_is_part_name(const char *name)
{
    return loom_after_prefix(name, LOOM_PART_PREFIX) && loom_is_stream_name(name);
}

bool loom_is_probe_name(const char *name)
{
    const char *dot = strrchr(name, '.');
    return loom_after_prefix(name, LOOM_PROBE_PREFIX) &&
           (loom_is_stream_name(name) || (dot && strcmp(dot, LOOM_TAIL_SUFFIX) == 0));
}

static bool may_be_ours(const char *name)
{
    return loom_is_stream_name(name) || loom_is_probe_name(name);
}

/* A crash may have left less than the whole magic. */
static bool is_stream(int folder, const char *name)
{
    struct stat file;
    if (!may_be_ours(name) || fstatat(folder, name, &file, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISREG(file.st_mode))
        return false;
    char start[sizeof LOOM_MAGIC - 1];
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    ssize_t size = fd < 0 ? -1 : read(fd, start, sizeof start);
    if (fd >= 0)
        close(fd);
    return size == 0 ? loom_is_part_name(name) || loom_is_probe_name(name)
                     : size > 0 && memcmp(start, LOOM_MAGIC, (size_t)size) == 0;
}

static const char *next_name(DIR *listing)
{
    for (struct dirent *entry; (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    return NULL;
}

static int inspect(DIR *listing, const char *path, struct loom_error *error)
{
    if (flock(dirfd(listing), LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return loom_fail(error, LOOM_FAULT_RECORDING, EBUSY,
                         "Another measurement is recording to %s. Choose another name, or wait "
                         "for it to end.",
                         path);
    for (const char *name; (name = next_name(listing));)
        if (!is_stream(dirfd(listing), name))
            return loom_fail(error, LOOM_FAULT_RECORDING, EEXIST,
                             "%s is in the way, and holds '%s', which perfloom did not write. Move "
                             "that away, or choose another name.",
                             path, name);
    return 0;
}

static int visit(const char *path, bool removes, struct loom_error *error)
{
    struct stat file;
    if (lstat(path, &file) < 0)
        return 0;
    DIR *listing = S_ISDIR(file.st_mode) ? opendir(path) : NULL;
    if (!listing)
        return loom_fail(error, LOOM_FAULT_RECORDING, EEXIST,
                         "%s is in the way, and is not a recording that this user can read. Move "
                         "it away, or choose another name.",
                         path);
    int status = inspect(listing, path, error);
    if (status == 0 && removes) {
        rewinddir(listing);
        for (const char *name; (name = next_name(listing));)
            if (may_be_ours(name))
                unlinkat(dirfd(listing), name, 0);
    }
    closedir(listing);
    if (status == 0 && removes && rmdir(path) < 0)
        return loom_fail(error, LOOM_FAULT_RECORDING, errno,
                         "Cannot remove %s: %s. Move it away, or choose another name.", path,
                         strerror(errno));
    return status;
}

int loom_folder_check(const char *path, struct loom_error *error)
{
    return visit(path, false, error);
}

int loom_folder_remove(const char *path, struct loom_error *error)
{
    return visit(path, true, error);
}
