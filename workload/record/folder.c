#include "workload/record/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "workload/base/files.h"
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

bool loom_is_probe_stem(const char *text)
{
    const char *numbers = loom_after_prefix(text, LOOM_PROBE_PREFIX);
    return numbers && !numbers[strspn(numbers, "0123456789-")] &&
           strlen(text) < LOOM_PROBE_STEM_SIZE;
}

bool loom_is_keeper_name(const char *name)
{
    return strcmp(name, LOOM_KEEPER_NAME) == 0 || strcmp(name, LOOM_TRACING_KEEPER_NAME) == 0;
}

/* The pid alone would not do: an exec keeps it. */
void loom_name_stem(char stem[LOOM_PROBE_STEM_SIZE], int pid, uint64_t time)
{
    snprintf(stem, LOOM_PROBE_STEM_SIZE, LOOM_PROBE_PREFIX "%d-%" PRIu64, pid, time);
}

long loom_pid_of_stem(const char *stem)
{
    const char *pid = loom_after_prefix(stem, LOOM_PROBE_PREFIX);
    return pid ? strtol(pid, NULL, 10) : 0;
}

uint64_t loom_time_of_stem(const char *stem)
{
    const char *dash = strrchr(stem, '-');
    return dash ? strtoull(dash + 1, NULL, 10) : 0;
}

const char *loom_name_probe_part(char name[LOOM_PROBE_NAME_SIZE], const char *stem, uint64_t part)
{
    snprintf(name, LOOM_PROBE_NAME_SIZE, "%.255s.%06" PRIu64 LOOM_STREAM_SUFFIX, stem, part);
    return name;
}

const char *loom_name_tail(char name[LOOM_PROBE_NAME_SIZE], const char *stem)
{
    snprintf(name, LOOM_PROBE_NAME_SIZE, "%.255s" LOOM_TAIL_SUFFIX, stem);
    return name;
}

enum level { IN_RECORDING, IN_LAUNCH, IN_RANK_OR_RUN };

enum errand { GLANCE, CHECK, REMOVE };

/* A crash may have left less than the whole magic. */
static bool is_stream(int folder, const char *name)
{
    if (!loom_is_stream_name(name) && !loom_is_probe_name(name))
        return false;
    char start[sizeof LOOM_MAGIC - 1];
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return errno == ENOENT;
    ssize_t size = read(fd, start, sizeof start);
    close(fd);
    if (size == 0)
        return loom_is_part_name(name) || loom_is_probe_name(name) ||
               strcmp(name, LOOM_STACKS_NAME) == 0;
    return size > 0 && memcmp(start, LOOM_MAGIC, (size_t)size) == 0;
}

/* Whether `name` is `prefix`, a number and `suffix`. */
static bool is_numbered(const char *name, const char *prefix, const char *suffix)
{
    const char *number = loom_after_prefix(name, prefix);
    size_t digits = number ? strspn(number, "0123456789") : 0;
    return digits && strcmp(number + digits, suffix) == 0;
}

static bool is_run(const char *name)
{
    return is_numbered(name, LOOM_RUN_PREFIX, LOOM_RUN_SUFFIX) ||
           is_numbered(name, LOOM_RUN_PREFIX, LOOM_RUN_SUFFIX LOOM_NEW_SUFFIX);
}

static bool is_ours(int folder, const char *name, const struct stat *file, enum level level)
{
    if (S_ISDIR(file->st_mode) && level == IN_LAUNCH)
        return loom_after_prefix(name, LOOM_RANK_PREFIX) ||
               loom_after_prefix(name, LOOM_PRESENT_PREFIX);
    if (S_ISDIR(file->st_mode))
        return level == IN_RECORDING &&
               (loom_after_prefix(name, LOOM_LAUNCH_PREFIX) || is_run(name));
    if (!S_ISREG(file->st_mode))
        return false;
    if (is_numbered(name, LOOM_PLANNED_PREFIX, "") ||
        is_numbered(name, LOOM_INTERRUPTED_PREFIX, ""))
        return level == IN_RECORDING && !file->st_size;
    if (level != IN_LAUNCH)
        return is_stream(folder, name);
    const char *host = loom_after_prefix(name, LOOM_HOST_PREFIX);
    if (host)
        return loom_parse_number(host, &(uint64_t){0});
    return !file->st_size &&
           (strcmp(name, LOOM_STARTED_NAME) == 0 || loom_after_prefix(name, LOOM_PRESENT_PREFIX));
}

static const char *next_name(DIR *listing)
{
    for (struct dirent *entry; (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    return NULL;
}

static DIR *open_listing(int parent, const char *name)
{
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
    DIR *listing = folder < 0 ? NULL : fdopendir(folder);
    if (!listing)
        loom_close(&folder);
    return listing;
}

/* The first thing that is not ours, or could not be looked at. */
struct stranger {
    char name[NAME_MAX + 1];
    int code; /* why not, or 0 */
};

// NOLINTNEXTLINE(misc-no-recursion): there are three levels.
static void walk(DIR *listing, enum level level, enum errand errand, struct stranger *stranger)
{
    int folder = dirfd(listing);
    rewinddir(listing);
    for (const char *name; !stranger->name[0] && (name = next_name(listing));) {
        struct stat file;
        /* Another rank may just have moved it away. */
        bool exists = fstatat(folder, name, &file, AT_SYMLINK_NOFOLLOW) == 0;
        if (!exists && errno == ENOENT)
            continue;
        errno = 0;
        bool is_known = exists && is_ours(folder, name, &file, level);
        bool enters = is_known && S_ISDIR(file.st_mode) && errand != GLANCE;
        DIR *inner = enters ? open_listing(folder, name) : NULL;
        if (inner) {
            walk(inner, is_run(name) ? IN_RANK_OR_RUN : level + 1, errand, stranger);
            closedir(inner);
        }
        if (!is_known || (enters && !inner)) {
            stranger->code = errno;
            snprintf(stranger->name, sizeof stranger->name, "%s", name);
        } else if (errand == REMOVE) {
            unlinkat(folder, name, enters ? AT_REMOVEDIR : 0);
        }
    }
}

int loom_fail_busy(const char *path, struct loom_error *error)
{
    return loom_fail(error, LOOM_FAULT_RECORDING, EBUSY,
                     "Another measurement is recording to %s. Choose another name, or wait for it "
                     "to end.",
                     path);
}

int loom_fail_writing(const char *path, int code, bool is_kept, struct loom_error *error)
{
    bool is_full = code == ENOSPC || code == EDQUOT;
    const char *remedy = is_full ? "Free some space, or record elsewhere."
                                 : "Record into a folder that exists and that this user may write.";
    if (code == EFBIG)
        remedy = "Raise `ulimit -f`, or record in smaller parts.";
    if (code == ENAMETOOLONG)
        remedy = "Choose a shorter name.";
    return loom_fail(error, LOOM_FAULT_RECORDING, code, "Cannot write %s: %s.%s %s", path,
                     strerror(code), is_kept ? " What was written so far still opens." : "",
                     loom_remedy(code, remedy));
}

bool loom_folder_is_busy(int folder, int lock)
{
    return flock(folder, lock | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

static int visit(const char *path, enum errand errand, struct loom_error *error)
{
    DIR *listing = open_listing(AT_FDCWD, path);
    struct stat file;
    if (!listing && (errno == ENOENT || lstat(path, &file) < 0))
        return 0;
    if (!listing && loom_is_exhaustion(errno))
        return loom_fail_writing(path, errno, false, error);
    if (!listing)
        return loom_fail(error, LOOM_FAULT_RECORDING, EEXIST,
                         "%s is in the way, and is not a recording that this user can read. Move "
                         "it away, or choose another name.",
                         path);
    struct stranger stranger = {""};
    bool is_busy = errand != GLANCE && loom_folder_is_busy(dirfd(listing), LOCK_EX);
    if (!is_busy)
        walk(listing, IN_RECORDING, errand == GLANCE ? GLANCE : CHECK, &stranger);
    if (!is_busy && errand == REMOVE)
        walk(listing, IN_RECORDING, REMOVE, &stranger);
    closedir(listing);
    if (is_busy)
        return loom_fail_busy(path, error);
    if (loom_is_exhaustion(stranger.code))
        return loom_fail_writing(path, stranger.code, false, error);
    if (stranger.name[0])
        return loom_fail(error, LOOM_FAULT_RECORDING, EEXIST,
                         "%s is in the way, and holds '%s', which perfloom did not write. Move "
                         "that away, or choose another name.",
                         path, stranger.name);
    if (errand == REMOVE && rmdir(path) < 0)
        return loom_fail(error, LOOM_FAULT_RECORDING, errno,
                         "Cannot remove %s: %s. Move it away, or choose another name.", path,
                         strerror(errno));
    return 0;
}

int loom_folder_glance(const char *path, struct loom_error *error)
{
    return visit(path, GLANCE, error);
}

int loom_folder_remove(const char *path, struct loom_error *error)
{
    return visit(path, REMOVE, error);
}

struct neighbours {
    char new_path[PATH_MAX];
    char old_path[PATH_MAX];
};

static int name_neighbours(const char *path, struct neighbours *names, struct loom_error *error)
{
    if (snprintf(names->new_path, PATH_MAX, "%s" LOOM_NEW_SUFFIX, path) >= PATH_MAX ||
        snprintf(names->old_path, PATH_MAX, "%s" LOOM_OLD_SUFFIX, path) >= PATH_MAX)
        return loom_fail_writing(path, ENAMETOOLONG, false, error);
    return 0;
}

int loom_folder_make_way(const char *path, struct loom_error *error)
{
    struct neighbours names;
    if (name_neighbours(path, &names, error) < 0 || visit(path, CHECK, error) < 0 ||
        (access(path, F_OK) == 0 && visit(names.old_path, CHECK, error) < 0))
        return -error->code;
    return loom_folder_remove(names.new_path, error);
}

int loom_folder_put_in_place(const char *path, struct loom_error *error)
{
    struct neighbours names;
    if (name_neighbours(path, &names, error) < 0 || visit(path, CHECK, error) < 0)
        return -error->code;
    /* An empty folder is not worth the place of the recording before it. */
    bool has_earlier = rmdir(path) < 0 && errno != ENOENT;
    if (has_earlier && loom_folder_remove(names.old_path, error) < 0)
        return -error->code;
    if ((has_earlier && rename(path, names.old_path) < 0) || rename(names.new_path, path) < 0)
        return loom_fail_writing(path, errno, false, error);
    return 0;
}
