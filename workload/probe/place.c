#include "workload/probe/place.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "workload/base/clock.h"
#include "workload/base/files.h"
#include "workload/record/folder.h"

static uint64_t birth_of(int folder, const char *path)
{
    struct statx facts;
    if (statx(folder, path, AT_EMPTY_PATH, STATX_BTIME, &facts) < 0 ||
        !(facts.stx_mask & STATX_BTIME))
        return 0;
    return (uint64_t)facts.stx_btime.tv_sec * LOOM_SECOND + facts.stx_btime.tv_nsec;
}

bool loom_place_find(struct loom_journal_place *place, const char *path)
{
    if (stat(path, &place->folder) < 0)
        return false;
    snprintf(place->path, sizeof place->path, "%s", path);
    place->birth = birth_of(AT_FDCWD, path);
    return true;
}

static bool has_folder(const struct loom_journal_place *place)
{
    return place->path[0] == '/';
}

static bool is_replaced(const struct loom_journal_place *place, int folder)
{
    uint64_t birth = birth_of(folder, "");
    return !loom_is_same_file(folder, &place->folder) ||
           (birth && place->birth && birth != place->birth);
}

/* Where it can't tell, the recording counts as running. */
bool loom_place_is_live(const struct loom_journal_place *place)
{
    if (place->keeper)
        return kill(place->keeper, 0) == 0 || errno != ESRCH;
    if (!has_folder(place))
        return !loom_broker_is_gone(&place->broker);
    int folder = open(place->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool has_ended =
        folder >= 0 && (is_replaced(place, folder) || flock(folder, LOCK_SH | LOCK_NB) == 0);
    loom_close(&folder);
    return !has_ended;
}

static int open_folder(const struct loom_journal_place *place)
{
    if (!has_folder(place))
        return -EACCES;
    int folder = open(place->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return -errno;
    if (loom_is_same_file(folder, &place->folder))
        return folder;
    close(folder);
    return -ENOENT;
}

/* The folder's owner may have linked any file there, and another user must not write to that. */
static int open_existing(int folder, const char *name)
{
    struct stat parent;
    struct stat facts;
    int file = openat(folder, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (file < 0)
        return -errno;
    if (fstat(folder, &parent) == 0 && fstat(file, &facts) == 0 &&
        (geteuid() == parent.st_uid || facts.st_uid == parent.st_uid))
        return file;
    close(file);
    return -EACCES;
}

/* The file is the recording's owner's, whatever the program's user and umask. */
static int create(const struct loom_journal_place *place, int folder, const char *name)
{
    int file = openat(folder, name, O_RDWR | O_CLOEXEC | O_CREAT | O_EXCL, LOOM_FILE_MODE);
    if (file < 0)
        return -errno;
    fchmod(file, LOOM_FILE_MODE);
    if (geteuid() != place->folder.st_uid)
        (void)!fchown(file, place->folder.st_uid, place->folder.st_gid);
    return file;
}

static int open_directly(const struct loom_journal_place *place, const char *name, bool creates)
{
    int folder = open_folder(place);
    if (folder < 0)
        return folder;
    int file = creates ? create(place, folder, name) : -EEXIST;
    if (file == -EEXIST)
        file = open_existing(folder, name);
    close(folder);
    return file;
}

/* `direct` is what the process itself got. The broker has the recorder's user and root. */
static int or_ask_broker(const struct loom_journal_place *place, int direct,
                         enum loom_errand errand, const char *name)
{
    if (direct >= 0 || loom_is_exhaustion(-direct))
        return direct;
    struct loom_broker_address broker = place->broker;
    int result = loom_broker_ask(&broker, errand, name);
    return result == -ECONNREFUSED ? direct : result;
}

int loom_place_open(const struct loom_journal_place *place, const char *name, bool creates)
{
    return or_ask_broker(place, open_directly(place, name, creates),
                         creates ? LOOM_ERRAND_CREATE : LOOM_ERRAND_OPEN, name);
}

int loom_place_remove(const struct loom_journal_place *place, const char *name)
{
    int folder = open_folder(place);
    int status = folder < 0 ? folder : unlinkat(folder, name, 0) < 0 ? -errno : 0;
    loom_close(&folder);
    return or_ask_broker(place, status, LOOM_ERRAND_REMOVE, name);
}

bool loom_place_report_loss(const struct loom_journal_place *place, int code)
{
    char text[LOOM_MAX_LOSS];
    loom_describe_unwritten(text, code);
    if (loom_broker_tell(&place->broker, LOOM_ERRAND_LOSS, text, -1) == 0)
        return true;
    snprintf(text, sizeof text, LOOM_SIGN_ERRNO "%d", code);
    loom_give_sign(text);
    return false;
}
