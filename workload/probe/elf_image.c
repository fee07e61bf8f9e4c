#include "workload/probe/elf_image.h"

#include <elf.h>
#include <string.h>

const void *loom_elf_part(const struct loom_elf_image *image, uint64_t offset, uint64_t size)
{
    return offset <= image->size && size <= image->size - offset ? image->bytes + offset : NULL;
}

/* In a program that is no PIE, a library's function may have the address of its stub. */
static void read_table(struct loom_elf_image *image, const Elf64_Shdr *table,
                       const Elf64_Shdr *texts)
{
    const Elf64_Sym *symbols = loom_elf_part(image, table->sh_offset, table->sh_size);
    const char *names = loom_elf_part(image, texts->sh_offset, texts->sh_size);
    if (!symbols || table->sh_offset % 8 || !names || !texts->sh_size || names[texts->sh_size - 1])
        return;
    for (const Elf64_Sym *at = symbols; at < symbols + table->sh_size / sizeof *at; at++)
        if (ELF64_ST_TYPE(at->st_info) == STT_FUNC && at->st_value && at->st_name < texts->sh_size)
            loom_map_set(&image->names, at->st_value, texts->sh_offset + at->st_name);
}

static bool mentions_clang(const struct loom_elf_image *image, const Elf64_Shdr *section)
{
    /* Compilers sign in .comment, which is a short list of strings that is not loaded. */
    const char *text = loom_elf_part(image, section->sh_offset, section->sh_size);
    return text && section->sh_flags == (SHF_MERGE | SHF_STRINGS) && section->sh_size < 65536 &&
           memmem(text, section->sh_size, "clang", strlen("clang"));
}

void loom_elf_read(struct loom_elf_image *image)
{
    const Elf64_Ehdr *head = loom_elf_part(image, 0, sizeof *head);
    const Elf64_Shdr *sections =
        head && head->e_shoff % 8 == 0
            ? loom_elf_part(image, head->e_shoff, head->e_shnum * sizeof *sections)
            : NULL;
    for (size_t i = 0; sections && i < head->e_shnum; i++) {
        if ((sections[i].sh_type == SHT_SYMTAB || sections[i].sh_type == SHT_DYNSYM) &&
            sections[i].sh_link < head->e_shnum)
            read_table(image, &sections[i], &sections[sections[i].sh_link]);
        image->is_by_clang |= mentions_clang(image, &sections[i]);
    }
}
