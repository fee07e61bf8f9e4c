#include "workload/stacks/mounts.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "workload/base/files.h"
#include "workload/base/process.h"

#define MOST_ANCESTORS 32

struct mount {
    long id;
    dev_t device;
    char *folder;
};

/* What decides which files a thread sees. */
struct view {
    ino_t mounts;
    dev_t device;
    ino_t inode;
};

/* ID PARENT MAJOR:MINOR ROOT FOLDER ... */
static void add_mount(struct loom_mounts *mounts, char *line)
{
    char *words[5];
    for (size_t i = 0; i < LOOM_COUNT(words); i++)
        if (!(words[i] = strsep(&line, " ")))
            return;
    char *low;
    unsigned high = (unsigned)strtoul(words[2], &low, 10);
    struct mount *mount = *low ? loom_list_add(&mounts->first, sizeof *mount) : NULL;
    if (mount)
        *mount =
            (struct mount){strtol(words[0], NULL, 10),
                           makedev(high, (unsigned)strtoul(low + 1, NULL, 10)), strdup(words[4])};
}

void loom_mounts_read(struct loom_mounts *mounts)
{
    FILE *file = fopen("/proc/self/mountinfo", "re");
    if (!file)
        return;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;)
        add_mount(mounts, line);
    free(line);
    fclose(file);
}

bool loom_mounts_is_new(const struct loom_mounts *mounts, int fd)
{
    char text[256];
    loom_read_text(AT_FDCWD, text, sizeof text, "/proc/self/fdinfo/%d", fd);
    const char *field = strstr(text, "mnt_id:");
    long id = field ? strtol(field + strlen("mnt_id:"), NULL, 10) : 0;
    LOOM_EACH(const struct mount, mount, mounts->first)
        if (mount->id == id)
            return false;
    return field && mounts->first.count;
}

/* The folder's own handle shows the layout: the kernel's usual one, as in ext4, that with 64 bits
 * of inode, as in XFS, or that of tmpfs. */
static int open_by_handle(int folder, const struct loom_mapped_file *mapped)
{
    union {
        struct file_handle head;
        uint8_t room[sizeof(struct file_handle) + MAX_HANDLE_SZ];
    } handle = {.head.handle_bytes = MAX_HANDLE_SZ};
    if (name_to_handle_at(folder, "", &handle.head, &(int){0}, AT_EMPTY_PATH) < 0)
        return -1;
    uint32_t low = (uint32_t)mapped->inode, high = (uint32_t)(mapped->inode >> 32);
    uint32_t generation = (uint32_t)mapped->generation;
    int type = handle.head.handle_type;
    size_t size = handle.head.handle_bytes;
    const uint32_t *words = type == 1 && size == 8       ? (uint32_t[]){low, generation}
                            : type == 0x81 && size == 12 ? (uint32_t[]){low, high, generation}
                            : type == 1 && size == 12    ? (uint32_t[]){generation, low, high}
                                                         : NULL;
    if (!words)
        return -1;
    memcpy(handle.room + sizeof handle.head, words, size);
    return open_by_handle_at(folder, &handle.head, O_PATH | O_CLOEXEC);
}

int loom_mounts_open_inode(const struct loom_mounts *mounts, const struct loom_mapped_file *mapped)
{
    int fd = -1;
    LOOM_EACH(const struct mount, mount, mounts->first) {
        if (fd >= 0 || !mapped->generation || mount->device != mapped->device || !mount->folder)
            continue;
        int folder = open(mount->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        fd = folder < 0 ? -1 : open_by_handle(folder, mapped);
        loom_close(&folder);
    }
    return fd;
}

/* `folder` is a thread's in /proc. Its view is taken from `below` its root. */
static bool look(const char *folder, const char *below, struct view *view)
{
    char path[PATH_MAX + 64];
    struct stat mounts, root;
    snprintf(path, sizeof path, "%s/ns/mnt", folder);
    if (stat(path, &mounts) < 0)
        return false;
    snprintf(path, sizeof path, "%s/root%s", folder, below);
    if (stat(path, &root) < 0)
        return false;
    *view = (struct view){mounts.st_ino, root.st_dev, root.st_ino};
    return true;
}

static bool has_view(const char *folder, const char *below, const struct view *wanted)
{
    struct view view;
    return look(folder, below, &view) && view.mounts == wanted->mounts &&
           view.device == wanted->device && view.inode == wanted->inode;
}

static const char *remember(struct loom_mounts *mounts, const char *root)
{
    for (size_t i = 0; i < LOOM_MOST_ROOTS; i++)
        if (mounts->roots[i] && strcmp(mounts->roots[i], root) == 0)
            return mounts->roots[i];
    char **slot = &mounts->roots[mounts->next_root++ % LOOM_MOST_ROOTS];
    free(*slot);
    return *slot = strdup(root);
}

const char *loom_mounts_visit(struct loom_mounts *mounts, int tid)
{
    char folder[32], root[PATH_MAX + 64], below[PATH_MAX] = "";
    struct view view;
    snprintf(folder, sizeof folder, "/proc/%d", tid);
    if (!look(folder, "", &view) || has_view("/proc/self", "", &view))
        return NULL;
    /* After a chroot, this is the way to it from the top of the mount namespace. */
    snprintf(root, sizeof root, "%s/root", folder);
    if (readlink(root, below, sizeof below - 1) <= 1)
        below[0] = '\0';
    const char *plain = below[0] ? remember(mounts, below) : NULL;
    if (plain && has_view("/proc/self", below, &view))
        return plain;
    /* The eldest that has the same view, such as a container's first process. */
    int ancestor = tid;
    for (int i = 0; i < MOST_ANCESTORS && (ancestor = loom_read_parent(ancestor, NULL)) > 0; i++) {
        snprintf(folder, sizeof folder, "/proc/%d", ancestor);
        if (has_view(folder, "", &view))
            snprintf(root, sizeof root, "%s/root", folder);
        else if (below[0] && has_view(folder, below, &view))
            snprintf(root, sizeof root, "%s/root%s", folder, below);
        else
            break;
    }
    return remember(mounts, root);
}
