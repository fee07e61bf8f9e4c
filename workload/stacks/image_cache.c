#include "workload/stacks/image_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>
#include <zlib.h>

#include "workload/base/files.h"
#include "workload/base/text.h"
#include "workload/stacks/mapped_file.h"
#include "workload/stacks/memory.h"
#include "workload/symbols/elf_file.h"

#define MOST_COPIED_BYTES (64 << 20)

/* Takes over `fd`, which may be -errno. `root` may be NULL. */
static struct loom_image *add(struct loom_image_cache *cache, uint64_t key, const char *path,
                              const char *root, int fd)
{
    struct loom_image *image = malloc(sizeof *image);
    char *plain = strndup(path, loom_path_length(path));
    if (!image || !plain || !loom_map_set_pointer(&cache->images, key, image)) {
        free(image);
        free(plain);
        loom_close(&fd);
        return NULL;
    }
    struct stat file = {0};
    if (fd >= 0)
        fstat(fd, &file);
    *image = (struct loom_image){plain,
                                 root ? strdup(root) : NULL,
                                 fd < 0 ? -1 : fd,
                                 fd < 0 ? -fd : 0,
                                 loom_file_version(&file),
                                 .is_elf = fd >= 0};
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

static struct loom_image *find_vdso(struct loom_image_cache *cache, bool is_ours)
{
    uint64_t key = loom_hash_text(is_ours, "[vdso]");
    struct loom_image *image = loom_map_get_pointer(&cache->images, key);
    return image ? image : add(cache, key, "[vdso]", NULL, is_ours ? copy_vdso() : -ENOENT);
}

/* A copy of a program's text starts with its header too, and lacks the table of sections. */
static bool is_whole_elf(int fd)
{
    Elf64_Ehdr head;
    Elf64_Shdr names;
    if (pread(fd, &head, sizeof head, 0) != sizeof head ||
        memcmp(head.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    off_t place = (off_t)(head.e_shoff + head.e_shstrndx * sizeof names);
    return head.e_ident[EI_CLASS] != ELFCLASS64 || !head.e_shnum ||
           (pread(fd, &names, sizeof names, place) == sizeof names && names.sh_type == SHT_STRTAB);
}

/* What the target has mounted, it is likely to unmount, and an open file would make that fail.
 * Returns whether the descriptor is now that of a copy. */
static bool let_go_of_mount(struct loom_image_cache *cache, const struct loom_mapped_file *mapped,
                            struct loom_opened_file *found)
{
    uint64_t size = (uint64_t)found->file.st_size;
    if (!mapped->wall_ns || loom_after_prefix(mapped->path, "/memfd:") ||
        cache->copied_bytes + size > MOST_COPIED_BYTES ||
        !loom_mounts_is_new(&cache->mounts, found->fd))
        return false;
    struct stat after;
    int copy = memfd_create("image", MFD_CLOEXEC);
    if (copy < 0 || sendfile(copy, found->fd, &(off_t){0}, size) != (ssize_t)size ||
        fstat(found->fd, &after) < 0 ||
        loom_file_version(&after) != loom_file_version(&found->file)) {
        loom_close(&copy);
        return false;
    }
    cache->copied_bytes += size;
    close(found->fd);
    found->fd = copy;
    return true;
}

static uint64_t key_of_inode(const struct loom_mapped_file *mapped)
{
    return loom_blend(loom_blend(mapped->device, mapped->inode), mapped->generation);
}

static bool is_nameless(const struct loom_mapped_file *mapped)
{
    return mapped->path[loom_path_length(mapped->path)] != '\0';
}

static bool have_same_bytes(int one, int other)
{
    Elf *files[] = {loom_elf_adopt(dup(one)), loom_elf_adopt(dup(other))};
    size_t sizes[2] = {0};
    const char *first = files[0] ? elf_rawfile(files[0], &sizes[0]) : NULL;
    const char *second = files[1] ? elf_rawfile(files[1], &sizes[1]) : NULL;
    bool are_same = first && second && sizes[0] == sizes[1] && memcmp(first, second, sizes[0]) == 0;
    elf_end(files[0]);
    elf_end(files[1]);
    return are_same;
}

static struct loom_image *adopt(struct loom_image_cache *cache,
                                const struct loom_mapped_file *mapped,
                                struct loom_opened_file found, bool is_same_inode)
{
    uint64_t key = loom_file_version(&found.file);
    struct loom_image *image = loom_map_get_pointer(&cache->images, key);
    bool is_elf = image ? image->is_elf : is_whole_elf(found.fd);
    if (image || (!is_elf && (mapped->is_data || is_nameless(mapped)))) {
        close(found.fd);
        if (!image && !mapped->is_data)
            loom_map_set(&cache->fileless, key_of_inode(mapped), 0);
        return image;
    }
    /* A program that runs from a new copy each time, as runc does, would fill the memory. */
    uint64_t size_key = loom_hash_text((uint64_t)found.file.st_size, mapped->path);
    image = loom_map_get_pointer(&cache->by_size, size_key);
    if (image && loom_image_is_intact(image) && have_same_bytes(image->fd, found.fd)) {
        close(found.fd);
        return image;
    }
    const char *root = found.root ? found.root : loom_mounts_visit(&cache->mounts, mapped->tid);
    bool is_copy = let_go_of_mount(cache, mapped, &found);
    image = add(cache, key, mapped->path, root, found.fd);
    if (image)
        image->is_elf = is_elf;
    if (image && (is_copy || is_nameless(mapped)))
        loom_map_set_pointer(&cache->by_size, size_key, image);
    /* While the file is open, no other can get its inode. */
    if (image && is_same_inode && !is_copy)
        loom_map_set_pointer(&cache->by_inode, key_of_inode(mapped), image);
    return image;
}

static bool is_anonymous(const char *path)
{
    return path[0] != '/' || loom_after_prefix(path, "//anon") ||
           loom_after_prefix(path, "/dev/zero") || loom_after_prefix(path, "/anon_hugepage") ||
           loom_after_prefix(path, "/SYSV");
}

struct loom_image *loom_image_cache_find(struct loom_image_cache *cache,
                                         const struct loom_mapped_file *mapped)
{
    if (strcmp(mapped->path, "[vdso]") == 0)
        return find_vdso(cache, mapped->start > UINT32_MAX);
    uint64_t inode = key_of_inode(mapped);
    if (is_anonymous(mapped->path) ||
        (is_nameless(mapped) && loom_map_get(&cache->fileless, inode) != LOOM_ABSENT))
        return NULL;
    const struct loom_image *held = loom_map_get_pointer(&cache->by_inode, inode);
    struct loom_opened_file found =
        loom_mapped_file_open(&cache->mounts, mapped, held ? held->fd : -1);
    if (found.fd >= 0)
        return adopt(cache, mapped, found, true);
    /* A loader maps privately. A JIT compiler shares, to write its code through another mapping. */
    if (mapped->is_shared && is_nameless(mapped)) {
        loom_map_set(&cache->fileless, inode, 0);
        return NULL;
    }
    uint64_t key = loom_hash_text(0, mapped->path);
    struct loom_image *image = loom_map_get_pointer(&cache->images, key);
    return image ? image : add(cache, key, mapped->path, NULL, -found.code);
}

/* Many processes may have the same file, as after an upgrade of a library. */
static struct loom_image *adopt_rebuilt(struct loom_image_cache *cache,
                                        const struct loom_mapped_file *mapped, int fd)
{
    size_t size = 0;
    Elf *elf = loom_elf_adopt(dup(fd));
    const void *bytes = elf ? elf_rawfile(elf, &size) : NULL;
    uint64_t key = loom_blend(loom_blend(mapped->device, mapped->inode), crc32_z(0, bytes, size));
    key = loom_hash_text(key, mapped->path);
    struct loom_image *image = loom_map_get_pointer(&cache->images, key);
    struct loom_opened_file twin = elf && !image ? loom_mapped_file_open_same_build(mapped, elf)
                                                 : (struct loom_opened_file){-1};
    elf_end(elf);
    if (image || twin.fd >= 0) {
        close(fd);
        return image ? image : adopt(cache, mapped, twin, false);
    }
    image = add(cache, key, mapped->path, loom_mounts_visit(&cache->mounts, mapped->tid), fd);
    if (image)
        image->is_from_memory = true;
    return image;
}

struct loom_image *loom_image_cache_recover(struct loom_image_cache *cache,
                                            const struct loom_mapped_file *mapped)
{
    struct loom_list maps = {0};
    struct loom_image *image = NULL;
    loom_maps_read(&maps, mapped->pid, mapped->tid);
    const struct loom_mapped_file *now = loom_maps_find(&maps, mapped->start);
    if (now && now->inode == mapped->inode) {
        /* The list follows a file that has been renamed. */
        struct loom_mapped_file again = *now;
        again.generation = mapped->generation;
        again.wall_ns = mapped->wall_ns;
        image = loom_image_cache_find(cache, &again);
        int fd = image && image->fd < 0 ? loom_memory_rebuild(&maps, now) : -1;
        if (fd >= 0)
            image = adopt_rebuilt(cache, now, fd);
    }
    loom_maps_free(&maps);
    return image && image->fd >= 0 ? image : NULL;
}
