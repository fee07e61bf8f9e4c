#include "workload/record/shared.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "workload/base/files.h"
#include "workload/record/folder.h"

#define OLD_PATH_SIZE (PATH_MAX + sizeof LOOM_OLD_SUFFIX)

static void copy_parent(char parent[PATH_MAX], const char *path)
{
    const char *slash = strrchr(path, '/');
    snprintf(parent, PATH_MAX, "%.*s", slash ? (int)(slash - path) : 0, path);
}

static const char *old_path(const struct loom_shared *shared, char path[OLD_PATH_SIZE])
{
    snprintf(path, OLD_PATH_SIZE, "%s" LOOM_OLD_SUFFIX, shared->top_path);
    return path;
}

static int open_folder(struct loom_shared *shared, const char *path)
{
    bool exists = mkdir(path, LOOM_FOLDER_MODE) == 0 || errno == EEXIST;
    int folder = exists ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW) : -1;
    shared->code = errno;
    return folder;
}

/* False if another rank has made it. */
static bool make_file(const struct loom_shared *shared, const char *name, const char *text)
{
    int file =
        openat(shared->launch, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, LOOM_FILE_MODE);
    if (file < 0)
        return false;
    dprintf(file, "%s", text);
    close(file);
    return true;
}

/* Not flock(), which can only be tested by taking it: ranks would then see each other's tests. */
static bool is_being_written(int top, const char *name)
{
    struct flock lock = {.l_type = F_WRLCK};
    int folder = openat(top, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool is_held = folder >= 0 && fcntl(folder, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    loom_close(&folder);
    return is_held;
}

/* Lists what NAME.loom holds apart from this launch. */
static void list_others(const struct loom_shared *shared, struct loom_list *others)
{
    struct loom_list names = {0};
    loom_read_folder(shared->top, &names, ".");
    LOOM_EACH(char *, name, names)
        if (strcmp(*name, strrchr(shared->launch_path, '/') + 1) != 0)
            loom_strings_add(others, *name, strlen(*name));
    loom_strings_free(&names);
}

int loom_shared_join(struct loom_shared *shared, const char *rank_path, struct loom_error *error)
{
    char old[OLD_PATH_SIZE];
    copy_parent(shared->launch_path, rank_path);
    copy_parent(shared->top_path, shared->launch_path);
    if (loom_folder_glance(shared->top_path, error) < 0)
        return -error->code;
    loom_close(&shared->top);
    loom_close(&shared->launch);
    shared->top = open_folder(shared, shared->top_path);
    if (shared->top < 0)
        return 0;

    struct loom_list others = {0};
    list_others(shared, &others);
    bool is_busy = loom_folder_is_busy(shared->top, LOCK_SH);
    LOOM_EACH(char *, name, others)
        is_busy |= is_being_written(shared->top, *name);
    int status = is_busy        ? loom_fail_busy(shared->top_path, error)
                 : others.count ? loom_folder_glance(old_path(shared, old), error)
                                : 0;
    loom_strings_free(&others);
    if (status == 0 && (shared->launch = open_folder(shared, shared->launch_path)) >= 0)
        fcntl(shared->launch, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK});
    return status;
}

/* What can't be moved stays where it is. Readers take the launch that started last. */
void loom_shared_start(struct loom_shared *shared)
{
    if (shared->host[0])
        make_file(shared, shared->host, shared->signature);
    if (!make_file(shared, LOOM_STARTED_NAME, ""))
        return;
    char path[OLD_PATH_SIZE];
    struct loom_error ignored;
    struct loom_list others = {0};
    list_others(shared, &others);
    int old = others.count && loom_folder_remove(old_path(shared, path), &ignored) == 0
                  ? open_folder(shared, path)
                  : -1;
    LOOM_EACH(char *, name, others)
        if (old >= 0 && !is_being_written(shared->top, *name))
            renameat(shared->top, *name, old, *name);
    loom_close(&old);
    loom_strings_free(&others);
}

void loom_shared_leave(struct loom_shared *shared, bool is_owner)
{
    /* Closing would not be enough while a fork holds the descriptors too. */
    if (is_owner && shared->launch >= 0) {
        fcntl(shared->launch, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
        rmdir(shared->launch_path);
    }
    if (is_owner && shared->top >= 0) {
        flock(shared->top, LOCK_UN);
        rmdir(shared->top_path);
    }
    loom_close(&shared->launch);
    loom_close(&shared->top);
}
