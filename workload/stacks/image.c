#include "workload/stacks/image.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>
#include <stdlib.h>

#include "workload/symbols/elf_file.h"
#include "workload/symbols/plt.h"

/* The loader's entry code has no call frame information, and is no longer than this. */
#define ENTRY_BYTES 128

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

static void add_segment(struct loom_image *image, const GElf_Phdr *header)
{
    struct loom_segment *segment = loom_list_add(&image->segments, sizeof *segment);
    if (segment)
        *segment = (struct loom_segment){header->p_offset, header->p_filesz, header->p_vaddr,
                                         header->p_flags & PF_X};
}

static const struct loom_segment *find_segment(const struct loom_image *image, uint64_t offset)
{
    LOOM_EACH(const struct loom_segment, segment, image->segments)
        if (offset - segment->offset < segment->size)
            return segment;
    return NULL;
}

static void read_file(struct loom_image *image)
{
    GElf_Ehdr head;
    image->is_read = true;
    Elf *elf = image->fd < 0 ? NULL : elf_begin(image->fd, ELF_C_READ_MMAP, NULL);
    if (!elf || !gelf_getehdr(elf, &head)) {
        elf_end(elf);
        return;
    }
    elf_cntl(elf, ELF_C_FDREAD);
    image->elf = elf;
    image->entry = head.e_entry;
    image->is_foreign = head.e_machine != LOOM_ELF_MACHINE || gelf_getclass(elf) != ELFCLASS64;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            add_segment(image, &segment);
    image->starts = loom_starts_read(elf);
    image->has_debug_frame =
        loom_elf_section(elf, ".debug_frame") || loom_elf_section(elf, ".zdebug_frame");
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
    for (ssize_t i = 0; i < size && 2 * (size_t)i + 2 < sizeof image->build_id; i++)
        snprintf(image->build_id + 2 * i, 3, "%02x", ((const uint8_t *)id)[i]);
    image->eh_frame = dwarf_getcfi_elf(elf);
}

const struct loom_list *loom_image_segments(struct loom_image *image)
{
    if (!image->is_read)
        read_file(image);
    return &image->segments;
}

/* `offset` lies just before a return address. */
static bool is_sigreturn(const struct loom_image *image, uint64_t offset)
{
    static const uint32_t code[] = {0xd2801168, 0xd4000001}; /* mov x8, #139; svc #0 */
    const void *found =
        LOOM_HAS_LINK_REGISTER ? loom_elf_bytes(image->elf, offset + 1, sizeof code) : NULL;
    return found && memcmp(found, code, sizeof code) == 0;
}

static void find_rule(struct loom_image *image, struct loom_code_address *code_address,
                      uint64_t offset)
{
    if (is_sigreturn(image, offset)) {
        code_address->rule = loom_unwind_rule_of_sigreturn();
        return;
    }
    code_address->rule = loom_unwind_rule_at(image->eh_frame, code_address->address);
    if (code_address->rule) {
        code_address->function_start = loom_starts_last(&image->starts, code_address->address);
        return;
    }
    if (image->has_debug_frame) {
        image->has_debug_frame = false;
        image->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
    }
    code_address->rule = loom_unwind_rule_at(dwarf_getcfi(image->dwarf), code_address->address);
    if (!code_address->rule && loom_plt_holds(image->elf, code_address->address))
        code_address->rule = loom_unwind_rule_at_entry();
}

struct loom_code_address *loom_image_code_at(struct loom_image *image, uint64_t offset)
{
    struct loom_code_address *code_address = loom_map_get_pointer(&image->code_addresses, offset);
    if (code_address)
        return code_address;
    if (!image->is_read)
        read_file(image);
    code_address = malloc(sizeof *code_address);
    if (!code_address || !loom_map_set_pointer(&image->code_addresses, offset, code_address)) {
        free(code_address);
        return NULL;
    }
    const struct loom_segment *segment = find_segment(image, offset);
    uint64_t address = segment ? offset - segment->offset + segment->address : offset;
    *code_address = (struct loom_code_address){LOOM_CODE_NATIVE, image, address, address};
    if (!segment || image->is_foreign)
        return code_address;
    find_rule(image, code_address, offset);
    code_address->is_outermost = code_address->rule
                                     ? code_address->rule->is_outermost
                                     : image->entry && address - image->entry < ENTRY_BYTES;
    /* A handler returns to the very start of the signal's code, which is what has the name. */
    if (code_address->rule && code_address->rule->is_signal &&
        address == code_address->function_start)
        code_address->function_start = ++code_address->address;
    return code_address;
}
