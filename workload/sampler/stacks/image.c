#include "workload/sampler/stacks/image.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>

/* The loader's entry code has no call frame information, and is no longer than this. */
#define ENTRY_BYTES 128

struct range {
    uint64_t offset;
    uint64_t size;
    uint64_t address;
};

uint64_t loom_file_version(const struct stat *file)
{
    uint64_t key = loom_blend(loom_blend(file->st_dev, file->st_ino), (uint64_t)file->st_size);
    return loom_blend(loom_blend(key, (uint64_t)file->st_mtime), (uint64_t)file->st_mtim.tv_nsec);
}

bool loom_image_is_intact(const struct loom_image *image)
{
    struct stat file;
    return fstat(image->fd, &file) == 0 && loom_file_version(&file) == image->version;
}

static void add_range(struct loom_list *ranges, struct range range)
{
    struct range *slot = loom_list_add(ranges, sizeof *slot);
    if (slot)
        *slot = range;
}

static const struct range *find_range(const struct loom_list *ranges, uint64_t offset)
{
    LOOM_EACH(const struct range, range, *ranges)
        if (offset - range->offset < range->size)
            return range;
    return NULL;
}

static const void *bytes_at(const struct loom_image *image, uint64_t offset, uint64_t size)
{
    size_t whole = 0;
    const char *file = elf_rawfile(image->elf, &whole);
    return file && offset <= whole && size <= whole - offset ? file + offset : NULL;
}

/* The search table of .eh_frame_hdr, in the one encoding that linkers write. */
static void read_starts(struct loom_image *image, const GElf_Phdr *segment)
{
    struct {
        uint8_t version, pointer_encoding, count_encoding, table_encoding;
        uint32_t pointer, count;
    } head;
    const uint8_t *table = bytes_at(image, segment->p_offset, segment->p_filesz);
    if (!table || segment->p_filesz < sizeof head || segment->p_offset % sizeof(int32_t))
        return;
    memcpy(&head, table, sizeof head);
    if (head.version != 1 || (head.pointer_encoding & 7) != DW_EH_PE_udata4 ||
        head.count_encoding != DW_EH_PE_udata4 ||
        head.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        head.count > (segment->p_filesz - sizeof head) / 8)
        return;
    image->starts = (const void *)(table + sizeof head);
    image->start_count = head.count;
    image->starts_base = segment->p_vaddr;
}

static void read_sections(struct loom_image *image)
{
    size_t names;
    if (elf_getshdrstrndx(image->elf, &names) != 0)
        return;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        GElf_Shdr head;
        const char *name =
            gelf_getshdr(section, &head) ? elf_strptr(image->elf, names, head.sh_name) : NULL;
        if (name && (strncmp(name, ".plt", 4) == 0 || strcmp(name, ".iplt") == 0))
            add_range(&image->stubs, (struct range){head.sh_offset, head.sh_size});
        image->has_debug_frame |= name && strstr(name, "debug_frame");
    }
}

static void read_file(struct loom_image *image)
{
    GElf_Ehdr head;
    size_t count;
    image->is_read = true;
    Elf *elf = image->fd < 0 ? NULL : elf_begin(image->fd, ELF_C_READ_MMAP, NULL);
    if (!elf || !gelf_getehdr(elf, &head) || elf_getphdrnum(elf, &count) != 0) {
        elf_end(elf);
        return;
    }
    elf_cntl(elf, ELF_C_FDREAD);
    image->elf = elf;
    image->entry = head.e_entry;
    image->is_foreign = head.e_machine != LOOM_ELF_MACHINE || gelf_getclass(elf) != ELFCLASS64;
    GElf_Phdr segment;
    for (int i = 0; (size_t)i < count && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD)
            add_range(&image->segments,
                      (struct range){segment.p_offset, segment.p_filesz, segment.p_vaddr});
        else if (segment.p_type == PT_GNU_EH_FRAME)
            read_starts(image, &segment);
    }
    read_sections(image);
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
    for (ssize_t i = 0; i < size && 2 * (size_t)i + 2 < sizeof image->build_id; i++)
        snprintf(image->build_id + 2 * i, 3, "%02x", ((const uint8_t *)id)[i]);
    image->eh_frame = dwarf_getcfi_elf(elf);
}

static uint64_t start_of_function(const struct loom_image *image, uint64_t address)
{
    int64_t wanted = (int64_t)(address - image->starts_base);
    size_t low = 0;
    for (size_t high = image->start_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (image->starts[2 * middle] <= wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? image->starts_base + (uint64_t)(int64_t)image->starts[2 * (low - 1)] : address;
}

/* `offset` lies just before a return address. */
static bool is_sigreturn(const struct loom_image *image, uint64_t offset)
{
    static const uint32_t code[] = {0xd2801168, 0xd4000001}; /* mov x8, #139; svc #0 */
    const void *found = LOOM_HAS_LINK_REGISTER ? bytes_at(image, offset + 1, sizeof code) : NULL;
    return found && memcmp(found, code, sizeof code) == 0;
}

static void find_layout(struct loom_image *image, struct loom_spot *spot, uint64_t offset)
{
    if (is_sigreturn(image, offset)) {
        spot->layout = loom_layout_of_sigreturn();
        return;
    }
    spot->layout = loom_layout_at(image->eh_frame, spot->address);
    if (spot->layout) {
        spot->function_start = start_of_function(image, spot->address);
        return;
    }
    if (image->has_debug_frame) {
        image->has_debug_frame = false;
        image->debug_frame = dwarf_getcfi(dwarf_begin_elf(image->elf, DWARF_C_READ, NULL));
    }
    spot->layout = loom_layout_at(image->debug_frame, spot->address);
    if (!spot->layout && find_range(&image->stubs, offset))
        spot->layout = loom_layout_at_entry();
}

struct loom_spot *loom_image_spot(struct loom_image *image, uint64_t offset)
{
    struct loom_spot *spot = loom_map_get_pointer(&image->spots, offset);
    if (spot)
        return spot;
    if (!image->is_read)
        read_file(image);
    spot = malloc(sizeof *spot);
    if (!spot || !loom_map_set_pointer(&image->spots, offset, spot)) {
        free(spot);
        return NULL;
    }
    const struct range *segment = find_range(&image->segments, offset);
    uint64_t address = segment ? offset - segment->offset + segment->address : offset;
    *spot = (struct loom_spot){LOOM_CODE_NATIVE, image, address, address};
    if (!segment || image->is_foreign)
        return spot;
    find_layout(image, spot, offset);
    spot->is_outermost = spot->layout ? spot->layout->is_outermost
                                      : image->entry && address - image->entry < ENTRY_BYTES;
    /* A handler returns to the very start of the signal's code, which is what has the name. */
    if (spot->layout && spot->layout->is_signal && address == spot->function_start)
        spot->function_start = ++spot->address;
    return spot;
}
