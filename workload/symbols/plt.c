#include "workload/symbols/plt.h"

#include <string.h>

#include "workload/symbols/elf_file.h"
#include "workload/symbols/spans.h"

struct reading {
    struct loom_plt *plt;
    bool is_arm64;
    struct loom_map by_slot;  /* from an address in the GOT to the index of a name */
    struct loom_map by_place; /* from a place in .rela.plt to the same */
};

struct code {
    const uint8_t *bytes;
    size_t size;
    uint64_t address;
};

static bool is_plt(const char *name)
{
    return strcmp(name, ".plt") == 0 || strncmp(name, ".plt.", 5) == 0 ||
           strcmp(name, ".iplt") == 0;
}

bool loom_plt_holds(Elf *elf, uint64_t address)
{
    GElf_Shdr header;
    const char *name;
    for (Elf_Scn *section = NULL; (section = loom_elf_next(elf, section, &header, &name));)
        if (address - header.sh_addr < header.sh_size && is_plt(name))
            return true;
    return false;
}

static void add_relocations(struct reading *reading, Elf *elf, Elf_Scn *section, GElf_Word link,
                            bool is_for_plt, const struct loom_symtab *symtab)
{
    GElf_Shdr header;
    Elf_Scn *table = elf_getscn(elf, link);
    Elf_Data *symbols = table && gelf_getshdr(table, &header) ? loom_elf_contents(table) : NULL;
    Elf_Data *relocations = loom_elf_contents(section);
    GElf_Rela relocation;
    for (int i = 0; relocations && gelf_getrela(relocations, i, &relocation); i++) {
        const char *name = NULL;
        GElf_Sym symbol;
        int index = (int)GELF_R_SYM(relocation.r_info);
        if (GELF_R_TYPE(relocation.r_info) ==
            (reading->is_arm64 ? R_AARCH64_IRELATIVE : R_X86_64_IRELATIVE))
            name = loom_symtab_find(symtab, (uint64_t)relocation.r_addend);
        else if (index > 0 && symbols && gelf_getsym(symbols, index, &symbol))
            name = elf_strptr(elf, header.sh_link, symbol.st_name);
        struct loom_list *names = &reading->plt->names;
        const char **entry = name && name[0] ? loom_list_add(names, sizeof *entry) : NULL;
        if (!entry)
            continue;
        *entry = name;
        loom_map_set(&reading->by_slot, relocation.r_offset, names->count - 1);
        if (is_for_plt)
            loom_map_set(&reading->by_place, (uint64_t)i, names->count - 1);
    }
}

/* Little-endian, and 0 past the end. */
static uint32_t word_at(const struct code *code, size_t at)
{
    if (at + 4 > code->size)
        return 0;
    const uint8_t *bytes = code->bytes + at;
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static size_t decode_x86_64(const struct reading *reading, const struct code *code, size_t at)
{
    if (word_at(code, at) == 0xfa1e0ff3) { /* endbr64 */
        at += 4;
        if ((word_at(code, at) & 0xff) == 0x68) /* push: the half of a stub that binds it lazily */
            return loom_map_get(&reading->by_place, word_at(code, at + 1));
    }
    if ((word_at(code, at) & 0xffff) == 0xbb41) /* mov to r11d */
        at += 6;
    if ((word_at(code, at) & 0xff) == 0xf2) /* bnd */
        at++;
    if ((word_at(code, at) & 0xffff) != 0x25ff) /* jmp *offset(%rip) */
        return LOOM_ABSENT;
    int64_t offset = (int32_t)word_at(code, at + 2);
    return loom_map_get(&reading->by_slot, code->address + at + 6 + (uint64_t)offset);
}

static size_t decode_arm64(const struct reading *reading, const struct code *code, size_t at)
{
    if (word_at(code, at) == 0xd503245f) /* bti c */
        at += 4;
    uint32_t adrp = word_at(code, at), ldr = word_at(code, at + 4);
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
        return LOOM_ABSENT; /* not: adrp x16, page; ldr x17, [x16, offset] */
    uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
    pages = (pages ^ 0x100000) - 0x100000; /* it has a sign */
    uint64_t page = ((code->address + at) >> 12) + pages;
    return loom_map_get(&reading->by_slot, (page << 12) + (uint64_t)(ldr >> 10 & 0xfff) * 8);
}

/* Linkers differ in the size of a stub, and not all state it. So one is looked for every 8 bytes,
 * and lasts until the next. */
static void add_stubs(const struct reading *reading, const struct code *code)
{
    size_t longest = reading->is_arm64 ? 24 : 16;
    size_t end = code->size;
    for (size_t step = (code->size + 7) / 8; step-- > 0;) {
        size_t at = step * 8;
        size_t name = (reading->is_arm64 ? decode_arm64 : decode_x86_64)(reading, code, at);
        if (name == LOOM_ABSENT)
            continue;
        if (end > at + longest)
            end = at + longest;
        loom_spans_add(&reading->plt->spans, code->address + at, code->address + end, name);
        end = at;
    }
}

void loom_plt_read(struct loom_plt *plt, Elf *elf, const struct loom_symtab *symtab)
{
    GElf_Ehdr file;
    if (!gelf_getehdr(elf, &file) || (file.e_machine != EM_X86_64 && file.e_machine != EM_AARCH64))
        return;
    struct reading reading = {.plt = plt, .is_arm64 = file.e_machine == EM_AARCH64};
    GElf_Shdr header;
    const char *name;
    for (Elf_Scn *section = NULL; (section = loom_elf_next(elf, section, &header, &name));)
        if (header.sh_type == SHT_RELA && header.sh_flags & SHF_ALLOC)
            add_relocations(&reading, elf, section, header.sh_link, strcmp(name, ".rela.plt") == 0,
                            symtab);
    for (Elf_Scn *section = NULL; (section = loom_elf_next(elf, section, &header, &name));) {
        Elf_Data *data = is_plt(name) ? loom_elf_contents(section) : NULL;
        if (data)
            add_stubs(&reading, &(struct code){data->d_buf, data->d_size, header.sh_addr});
    }
    loom_spans_sort(&plt->spans);
    loom_map_free(&reading.by_slot);
    loom_map_free(&reading.by_place);
}

const char *loom_plt_find(const struct loom_plt *plt, uint64_t address)
{
    const struct loom_span *span = loom_spans_find(&plt->spans, address);
    return span ? *LOOM_AT(const char *, plt->names, span->value) : NULL;
}

void loom_plt_free(struct loom_plt *plt)
{
    loom_list_free(&plt->names);
    loom_list_free(&plt->spans);
}
