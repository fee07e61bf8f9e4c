#include "workload/stacks/mapped_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "workload/base/clock.h"
#include "workload/base/files.h"
#include "workload/base/process.h"
#include "workload/stacks/memory.h"
#include "workload/symbols/elf_file.h"

#define BCACHEFS_MAGIC 0xca451a4e
#define MOST_TWINS_TRIED 64

/* How much a way itself says about what is at its end. */
enum trust {
    GUESS,
    OWN_PATH, /* the mapping's path, in the process's own root */
    CERTAIN,
};

struct search {
    const struct loom_mapped_file *mapped;
    int tid;
    struct loom_opened_file result;
};

static bool has_identity(const struct search *search, const char *path, enum trust trust)
{
    const struct loom_mapped_file *mapped = search->mapped;
    const struct stat *file = &search->result.file;
    bool is_same_inode = file->st_ino == mapped->inode;
    if (trust == CERTAIN || (is_same_inode && file->st_dev == mapped->device))
        return true;
    struct statfs system;
    if ((!is_same_inode && trust == GUESS) || statfs(path, &system) < 0)
        return false;
    /* Some kernels tell the inode of an overlay's layer, which nobody can look at. And these file
     * systems give stat() another device than the one that the kernel tells. */
    uint32_t type = (uint32_t)system.f_type;
    if (!is_same_inode)
        return type == OVERLAYFS_SUPER_MAGIC && !mapped->path[loom_path_length(mapped->path)];
    return trust == OWN_PATH || type == OVERLAYFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC ||
           type == BCACHEFS_MAGIC;
}

static bool has_changed(const struct search *search, int fd, enum trust trust)
{
    const struct loom_mapped_file *mapped = search->mapped;
    const struct stat *file = &search->result.file;
    /* A file that was built again often gets the number of the inode that it replaces. */
    long generation = 0;
    if (mapped->generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 && generation &&
        (uint32_t)generation != (uint32_t)mapped->generation)
        return true;
    uint64_t written_ns = (uint64_t)file->st_mtime * LOOM_SECOND + (uint64_t)file->st_mtim.tv_nsec;
    if (mapped->wall_ns && written_ns > mapped->wall_ns && written_ns <= loom_clock(CLOCK_REALTIME))
        return true;
    return trust != CERTAIN && file->st_ino != mapped->inode && !mapped->is_data &&
           loom_memory_compare(search->tid, mapped->start, fd, mapped->offset,
                               mapped->end - mapped->start) == LOOM_LIKENESS_OTHER;
}

/* Returns whether the file has been found, now or before. */
__attribute__((format(printf, 3, 4))) static bool try_path(struct search *search, enum trust trust,
                                                           const char *format, ...)
{
    struct loom_opened_file *result = &search->result;
    if (result->fd >= 0)
        return true;
    char path[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    if (stat(path, &result->file) < 0 || !S_ISREG(result->file.st_mode) ||
        !has_identity(search, path, trust))
        return false;
    struct stat seen = result->file;
    result->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (result->fd < 0 && errno != ESRCH && (errno != EACCES || access(path, F_OK) == 0))
        result->code = errno;
    if (result->fd >= 0 &&
        (fstat(result->fd, &result->file) < 0 || result->file.st_ino != seen.st_ino ||
         result->file.st_dev != seen.st_dev || has_changed(search, result->fd, trust)))
        loom_close(&result->fd);
    return result->fd >= 0;
}

static bool try_process(struct search *search)
{
    const struct loom_mapped_file *mapped = search->mapped;
    /* Ours first, which keeps none of the process's own mounts busy. */
    return try_path(search, GUESS, "%s", mapped->path) ||
           try_path(search, OWN_PATH, "/proc/%d/root%s", search->tid, mapped->path) ||
           try_path(search, GUESS, "/proc/%d/exe", search->tid) ||
           try_path(search, GUESS, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, search->tid,
                    mapped->start, mapped->end);
}

static bool try_roots(struct search *search, const struct loom_mounts *mounts)
{
    const struct loom_mapped_file *mapped = search->mapped;
    for (size_t i = 0; i < LOOM_MOST_ROOTS; i++) {
        if (mounts->roots[i] && try_path(search, GUESS, "%s%s", mounts->roots[i], mapped->path)) {
            search->result.root = mounts->roots[i];
            return true;
        }
    }
    return false;
}

static bool try_descriptors(struct search *search, int pid)
{
    struct loom_list names = {0};
    loom_read_folder(AT_FDCWD, &names, "/proc/%d/fd", pid);
    /* The latest are the likeliest, and may be about to be closed. */
    for (size_t i = names.count; i-- && search->result.fd < 0;) {
        char path[64], target[PATH_MAX] = "";
        snprintf(path, sizeof path, "/proc/%d/fd/%s", pid, *LOOM_AT(char *, names, i));
        /* A look at any other file could hang, on a server that is down. */
        size_t length = loom_path_length(search->mapped->path);
        if (readlink(path, target, sizeof target - 1) > 0 &&
            (target[loom_path_length(target)] ||
             strncmp(target, search->mapped->path, length) == 0))
            try_path(search, GUESS, "%s", path);
    }
    loom_strings_free(&names);
    return search->result.fd >= 0;
}

static bool try_inode(struct search *search, const struct loom_mounts *mounts)
{
    int fd = loom_mounts_open_inode(mounts, search->mapped);
    bool is_found = fd >= 0 && try_path(search, GUESS, "/proc/self/fd/%d", fd);
    loom_close(&fd);
    return is_found;
}

struct loom_opened_file loom_mapped_file_open(struct loom_mounts *mounts,
                                              const struct loom_mapped_file *mapped, int held)
{
    struct search search = {mapped, mapped->tid, {-1, ENOENT}};
    if (try_process(&search) ||
        (held >= 0 && try_path(&search, CERTAIN, "/proc/self/fd/%d", held)) ||
        try_descriptors(&search, search.tid))
        return search.result;
    search.tid = loom_living_thread(mapped->pid, mapped->tid);
    if (search.tid != mapped->tid && (try_process(&search) || try_descriptors(&search, search.tid)))
        return search.result;
    /* The process may be gone. Its parent is likely to share its root, and its descriptors. */
    int parent = mapped->parent > 0 ? loom_living_thread(mapped->parent, mapped->parent) : 0;
    if (parent)
        loom_mounts_visit(mounts, parent);
    if (!try_roots(&search, mounts) && !try_inode(&search, mounts) && parent)
        try_descriptors(&search, parent);
    return search.result;
}

/* A tool such as patchelf moves the segments, and leaves the build id alone. */
static bool is_twin(Elf *one, Elf *other)
{
    const void *ids[2];
    ssize_t size = dwelf_elf_gnu_build_id(one, &ids[0]);
    if (size <= 0 || dwelf_elf_gnu_build_id(other, &ids[1]) != size ||
        memcmp(ids[0], ids[1], (size_t)size) != 0)
        return false;
    GElf_Phdr a, b;
    for (int i = 0; gelf_getphdr(one, i, &a); i++)
        if (!gelf_getphdr(other, i, &b) || memcmp(&a, &b, sizeof a) != 0)
            return false;
    return true;
}

static void try_twin(struct loom_opened_file *result, Elf *image, const char *folder,
                     const char *name)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%.*s", folder, (int)loom_path_length(name), name);
    if (result->fd >= 0 || stat(path, &result->file) < 0 || !S_ISREG(result->file.st_mode))
        return;
    result->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    Elf *elf = result->fd < 0 ? NULL : loom_elf_adopt(dup(result->fd));
    if (!elf || !is_twin(image, elf) || fstat(result->fd, &result->file) < 0)
        loom_close(&result->fd);
    elf_end(elf);
}

struct loom_opened_file loom_mapped_file_open_same_build(const struct loom_mapped_file *mapped,
                                                         Elf *image)
{
    struct loom_opened_file result = {-1, ENOENT};
    char folder[32];
    snprintf(folder, sizeof folder, "/proc/%d/root", mapped->tid);
    try_twin(&result, image, folder, mapped->path);
    snprintf(folder, sizeof folder, "/proc/%d/cwd", mapped->tid);
    struct loom_list names = {0};
    loom_read_folder(AT_FDCWD, &names, "%s", folder);
    unsigned tried = 0;
    LOOM_EACH(char *, name, names)
        if (strstr(*name, ".so") && tried++ < MOST_TWINS_TRIED)
            try_twin(&result, image, folder, *name);
    loom_strings_free(&names);
    return result;
}
