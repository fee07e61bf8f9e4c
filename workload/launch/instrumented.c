#include "workload/launch/instrumented.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "workload/base/files.h"

#define HOOK "__cyg_profile_func_enter"
#define LARGEST_TABLE (64 << 20)

/* Not mapped, as the file may shrink meanwhile. It ends with a NUL. */
static char *read_part(int file, uint64_t offset, uint64_t size)
{
    char *part = size > LARGEST_TABLE ? NULL : calloc(size + 1, 1);
    if (part && pread(file, part, size, (off_t)offset) == (ssize_t)size)
        return part;
    free(part);
    return NULL;
}

static bool has_hook(int file, const Elf64_Shdr *table, const Elf64_Shdr *texts, bool is_program)
{
    char *names = read_part(file, texts->sh_offset, texts->sh_size);
    Elf64_Sym *symbols = names && memmem(names, texts->sh_size, HOOK, sizeof HOOK)
                             ? (void *)read_part(file, table->sh_offset, table->sh_size)
                             : NULL;
    bool is_found = false;
    for (size_t i = 0; symbols && i < table->sh_size / sizeof *symbols; i++)
        is_found |= (is_program || symbols[i].st_shndx == SHN_UNDEF) &&
                    symbols[i].st_name < texts->sh_size &&
                    strcmp(names + symbols[i].st_name, HOOK) == 0;
    free(symbols);
    free(names);
    return is_found;
}

bool loom_is_instrumented(const char *path, bool is_program)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    Elf64_Ehdr head;
    bool is_elf = pread(file, &head, sizeof head, 0) == sizeof head &&
                  memcmp(head.e_ident, ELFMAG, SELFMAG) == 0 &&
                  head.e_ident[EI_CLASS] == ELFCLASS64;
    Elf64_Shdr *sections =
        is_elf ? (void *)read_part(file, head.e_shoff, head.e_shnum * sizeof *sections) : NULL;
    bool is_found = false;
    for (size_t i = 0; sections && !is_found && i < head.e_shnum; i++) {
        const Elf64_Shdr *table = &sections[i];
        if ((table->sh_type == SHT_DYNSYM || (is_program && table->sh_type == SHT_SYMTAB)) &&
            table->sh_link < head.e_shnum)
            is_found = has_hook(file, table, &sections[table->sh_link], is_program);
    }
    free(sections);
    loom_close(&file);
    return is_found;
}
