#include "workload/stacks/memory.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload/base/files.h"

#define COMPARED_BYTES 4096
#define MOST_SEGMENTS 64
#define MOST_DYNAMIC_ENTRIES 512

struct rebuilding {
    const struct loom_list *maps;
    const struct loom_mapped_file *head;
    int memory;
    int file;
    uint64_t bias;
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS];
};

static int open_memory(int tid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/mem", tid);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static bool read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
    return pread(fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

static bool write_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
    return pwrite(fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

enum loom_likeness loom_memory_compare(int tid, uint64_t address, int fd, uint64_t offset,
                                       uint64_t size)
{
    uint8_t stored[COMPARED_BYTES], loaded[COMPARED_BYTES];
    ssize_t got = pread(fd, stored, size < sizeof stored ? size : sizeof stored, (off_t)offset);
    if (got <= 0)
        return LOOM_LIKENESS_OTHER;
    int memory = open_memory(tid);
    bool is_read = read_at(memory, loaded, (size_t)got, address);
    loom_close(&memory);
    enum loom_likeness likeness = is_read ? LOOM_LIKENESS_SAME : LOOM_LIKENESS_UNKNOWN;
    for (ssize_t i = 0; is_read && i < got; i++) {
        if (loaded[i] != stored[i] && loaded[i])
            return LOOM_LIKENESS_OTHER;
        if (loaded[i] != stored[i])
            likeness = LOOM_LIKENESS_UNKNOWN;
    }
    return likeness;
}

/* The loader may be halfway, with a first mapping that only holds the place. */
static bool is_in_place(const struct rebuilding *it, const Elf64_Phdr *segment)
{
    uint64_t address = it->bias + segment->p_vaddr;
    const struct loom_mapped_file *mapped = loom_maps_find(it->maps, address);
    return mapped && mapped->inode == it->head->inode && mapped->device == it->head->device &&
           mapped->offset + (address - mapped->start) == segment->p_offset;
}

static bool copy_segment(const struct rebuilding *it, const Elf64_Phdr *segment)
{
    uint8_t bytes[64 << 10];
    bool is_whole = is_in_place(it, segment);
    for (uint64_t at = 0; is_whole && at < segment->p_filesz; at += sizeof bytes) {
        size_t size = segment->p_filesz - at < sizeof bytes ? segment->p_filesz - at : sizeof bytes;
        is_whole = read_at(it->memory, bytes, size, it->bias + segment->p_vaddr + at) &&
                   write_at(it->file, bytes, size, segment->p_offset + at);
    }
    return is_whole;
}

/* Only what leads to the symbols is kept. glibc has added the bias to those addresses. */
static bool copy_dynamic(const struct rebuilding *it, const Elf64_Phdr *segment)
{
    Elf64_Dyn entries[MOST_DYNAMIC_ENTRIES];
    size_t size = segment->p_filesz < sizeof entries ? segment->p_filesz : sizeof entries;
    if (!is_in_place(it, segment) ||
        !read_at(it->memory, entries, size, it->bias + segment->p_vaddr))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < size / sizeof *entries; i++) {
        Elf64_Sxword tag = entries[i].d_tag;
        bool is_address =
            tag == DT_SYMTAB || tag == DT_STRTAB || tag == DT_HASH || tag == DT_GNU_HASH;
        if (is_address && entries[i].d_un.d_ptr >= it->bias)
            entries[i].d_un.d_ptr -= it->bias;
        if (is_address || tag == DT_STRSZ || tag == DT_SYMENT)
            entries[kept++] = entries[i];
    }
    return write_at(it->file, entries, kept * sizeof *entries, segment->p_offset);
}

/* Reading a page brings it into the process, so a segment that has nothing but code stays out. */
static bool is_needed(const struct rebuilding *it, const Elf64_Phdr *load)
{
    for (const Elf64_Phdr *part = it->segments; part < it->segments + it->header.e_phnum; part++)
        if ((part->p_type == PT_GNU_EH_FRAME || part->p_type == PT_NOTE) &&
            part->p_vaddr - load->p_vaddr < load->p_filesz)
            return true;
    return !load->p_offset || !(load->p_flags & (PF_X | PF_W));
}

static bool copy_all(struct rebuilding *it)
{
    Elf64_Ehdr *header = &it->header;
    if (!read_at(it->memory, header, sizeof *header, it->head->start) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_phnum > MOST_SEGMENTS ||
        !read_at(it->memory, it->segments, header->e_phnum * sizeof *it->segments,
                 it->head->start + header->e_phoff))
        return false;
    uint64_t size = 0;
    for (const Elf64_Phdr *part = it->segments; part < it->segments + header->e_phnum; part++) {
        if (part->p_type != PT_LOAD)
            continue;
        if (!size)
            it->bias = it->head->start - (part->p_vaddr - part->p_offset);
        if (is_needed(it, part) && !copy_segment(it, part))
            return false;
        if (part->p_offset + part->p_filesz > size)
            size = part->p_offset + part->p_filesz;
    }
    for (const Elf64_Phdr *part = it->segments; part < it->segments + header->e_phnum; part++)
        if (part->p_type == PT_DYNAMIC && !copy_dynamic(it, part))
            return false;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    return size && ftruncate(it->file, (off_t)size) == 0 &&
           write_at(it->file, header, sizeof *header, 0);
}

/* Meanwhile the library may have been closed, and another have taken its place. */
static bool is_still_there(const struct loom_mapped_file *head)
{
    struct loom_list maps = {0};
    loom_maps_read(&maps, head->pid, head->tid);
    const struct loom_mapped_file *now = loom_maps_find(&maps, head->start);
    bool is_there = now && now->inode == head->inode && now->device == head->device;
    loom_maps_free(&maps);
    return is_there;
}

int loom_memory_rebuild(const struct loom_list *maps, const struct loom_mapped_file *mapped)
{
    struct rebuilding it = {maps, loom_maps_head(maps, mapped), open_memory(mapped->tid),
                            memfd_create("image", MFD_CLOEXEC)};
    if (!it.head || !copy_all(&it) || !is_still_there(it.head))
        loom_close(&it.file);
    loom_close(&it.memory);
    return it.file;
}
