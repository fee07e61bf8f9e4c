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

/* A member of the item at `index` of an array, in a file of 64 bits or of 32. */
#define FIELD(type, items, index, member)                                                          \
    (is_wide ? (uint64_t)((const Elf64_##type *)(items))[index].member                             \
             : (uint64_t)((const Elf32_##type *)(items))[index].member)
#define SIZE(type) (is_wide ? sizeof(Elf64_##type) : sizeof(Elf32_##type))

static bool has_hook(int file, bool is_wide, const void *sections, size_t table, bool is_program)
{
    size_t texts = FIELD(Shdr, sections, table, sh_link);
    uint64_t length = FIELD(Shdr, sections, texts, sh_size);
    uint64_t size = FIELD(Shdr, sections, table, sh_size);
    char *names = read_part(file, FIELD(Shdr, sections, texts, sh_offset), length);
    void *symbols = names && memmem(names, length, HOOK, sizeof HOOK)
                        ? read_part(file, FIELD(Shdr, sections, table, sh_offset), size)
                        : NULL;
    bool is_found = false;
    for (size_t i = 0; symbols && i < size / SIZE(Sym); i++)
        is_found |= (is_program || FIELD(Sym, symbols, i, st_shndx) == SHN_UNDEF) &&
                    FIELD(Sym, symbols, i, st_name) < length &&
                    strcmp(names + FIELD(Sym, symbols, i, st_name), HOOK) == 0;
    free(symbols);
    free(names);
    return is_found;
}

bool loom_is_instrumented(const char *path, bool is_program)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    void *head = read_part(file, 0, sizeof(Elf64_Ehdr));
    bool is_elf = head && memcmp(head, ELFMAG, SELFMAG) == 0;
    bool is_wide = is_elf && ((const char *)head)[EI_CLASS] == ELFCLASS64;
    size_t count = is_elf ? FIELD(Ehdr, head, 0, e_shnum) : 0;
    void *sections =
        is_elf ? read_part(file, FIELD(Ehdr, head, 0, e_shoff), count * SIZE(Shdr)) : NULL;
    bool is_found = false;
    for (size_t i = 0; sections && !is_found && i < count; i++) {
        uint64_t type = FIELD(Shdr, sections, i, sh_type);
        if ((type == SHT_DYNSYM || (is_program && type == SHT_SYMTAB)) &&
            FIELD(Shdr, sections, i, sh_link) < count)
            is_found = has_hook(file, is_wide, sections, i, is_program);
    }
    free(head);
    free(sections);
    loom_close(&file);
    return is_found;
}
