#include "workload/sampler/stacks/library.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "workload/base/files.h"
#include "workload/base/text.h"

#define DELETED " (deleted)"

static size_t plain_length(const char *path)
{
    size_t length = strlen(path);
    size_t shorter = length - strlen(DELETED);
    return length > strlen(DELETED) && strcmp(path + shorter, DELETED) == 0 ? shorter : length;
}

/* Takes over `fd`, which may be -errno. */
static struct loom_image *add(struct loom_library *library, uint64_t key,
                              const struct loom_mapped_file *mapped, int fd)
{
    struct loom_image *image = malloc(sizeof *image);
    char *path = strndup(mapped->path, plain_length(mapped->path));
    if (!image || !path || !loom_map_set_pointer(&library->images, key, image)) {
        free(image);
        free(path);
        loom_close(&fd);
        return NULL;
    }
    long generation = 0;
    struct stat file = {0};
    if (fd >= 0 && fstat(fd, &file) == 0)
        ioctl(fd, FS_IOC_GETVERSION, &generation);
    *image = (struct loom_image){path,
                                 mapped->pid,
                                 (uint32_t)generation,
                                 fd < 0 ? -1 : fd,
                                 fd < 0 ? -fd : 0,
                                 loom_file_version(&file)};
    return image;
}

/* Every 64-bit process has the same one as we. */
static int copy_vdso(void)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): that is how the kernel passes it. */
    const Elf64_Ehdr *head = (const void *)getauxval(AT_SYSINFO_EHDR);
    int fd = head ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (fd >= 0 && write(fd, head, head->e_shoff + head->e_shnum * sizeof(Elf64_Shdr)) < 0)
        loom_close(&fd);
    return fd < 0 ? -ENOENT : fd;
}

/* Some kernels tell the inode of an overlay's layer, which nobody can look at. */
static bool may_be_it(const struct loom_mapped_file *mapped, const char *path,
                      const struct stat *file)
{
    struct statfs system;
    return S_ISREG(file->st_mode) &&
           (file->st_ino == mapped->inode ||
            (!mapped->path[plain_length(mapped->path)] && !strstr(path, "/exe") &&
             statfs(path, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC));
}

static struct loom_image *try_path(struct loom_library *library,
                                   const struct loom_mapped_file *mapped, const char *path,
                                   int *code)
{
    struct stat file;
    if (stat(path, &file) < 0 || !may_be_it(mapped, path, &file))
        return NULL;
    uint64_t key = loom_file_version(&file);
    struct loom_image *image = loom_map_get_pointer(&library->images, key);
    if (!image) {
        int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        *code = fd < 0 ? errno : *code;
        image = fd < 0 ? NULL : add(library, key, mapped, fd);
    }
    /* A file that was built again often gets the number of the inode that it replaces. */
    bool is_other = image && image->generation && mapped->generation &&
                    image->generation != (uint32_t)mapped->generation;
    return is_other ? NULL : image;
}

static struct loom_image *find_file(struct loom_library *library,
                                    const struct loom_mapped_file *mapped, int *code)
{
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "/proc/%d/root%s", mapped->pid, mapped->path);
    struct loom_image *image = try_path(library, mapped, path, code);
    if (!image)
        image = try_path(library, mapped, mapped->path, code);
    snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, mapped->pid,
             mapped->start, mapped->end);
    if (!image)
        image = try_path(library, mapped, path, code);
    snprintf(path, sizeof path, "/proc/%d/exe", mapped->pid);
    return image ? image : try_path(library, mapped, path, code);
}

struct loom_image *loom_library_find(struct loom_library *library,
                                     const struct loom_mapped_file *mapped)
{
    const char *path = mapped->path;
    bool is_vdso = strcmp(path, "[vdso]") == 0;
    if (!is_vdso && (path[0] != '/' || loom_after_prefix(path, "//anon") ||
                     loom_after_prefix(path, "/dev/zero") || loom_after_prefix(path, "/memfd:") ||
                     loom_after_prefix(path, "/anon_hugepage") || loom_after_prefix(path, "/SYSV")))
        return NULL;
    int code = ENOENT;
    struct loom_image *image = is_vdso ? NULL : find_file(library, mapped, &code);
    if (image)
        return image;
    bool is_ours = is_vdso && mapped->start > UINT32_MAX;
    uint64_t key = loom_hash_text(is_ours, path);
    image = loom_map_get_pointer(&library->images, key);
    return image ? image : add(library, key, mapped, is_ours ? copy_vdso() : -code);
}
