#include "workload/symbols/symtab.h"

#include <stdlib.h>
#include <string.h>

#include "workload/symbols/demangle.h"
#include "workload/symbols/elf_file.h"
#include "workload/symbols/spans.h"
#include "workload/symbols/starts.h"

#define OLD_VERSION 0x8000 /* in .gnu.version: no new program links to this symbol */

struct symbol {
    uint64_t start;
    uint64_t size;
    const char *name;
    const char *public_name; /* set for those in `aliases` */
    unsigned char binding;
    bool is_old;
};

struct reading {
    struct loom_symtab *symtab;
    const struct loom_list *code;
    uint64_t address_mask;
};

static void add_symbol(const struct reading *reading, const GElf_Sym *entry, const char *name,
                       bool is_old)
{
    int type = GELF_ST_TYPE(entry->st_info);
    uint64_t start = entry->st_value & reading->address_mask;
    if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
        entry->st_shndx == SHN_UNDEF || entry->st_shndx == SHN_ABS || !name ||
        !loom_spans_find(reading->code, start))
        return;
    /* Marks of assemblers and of the annobin plugin, such as $x, .L5 and .annobin_f.start. */
    if (type == STT_NOTYPE && (name[0] == '$' || name[0] == '.'))
        return;
    struct symbol *symbol = loom_list_add(&reading->symtab->symbols, sizeof *symbol);
    if (symbol)
        *symbol = (struct symbol){start, entry->st_size, name, NULL, GELF_ST_BIND(entry->st_info),
                                  is_old};
}

static bool add_table(const struct reading *reading, Elf *elf, GElf_Word type)
{
    GElf_Shdr header;
    const char *name;
    Elf_Scn *section = NULL;
    while ((section = loom_elf_next(elf, section, &header, &name)) && header.sh_type != type) {}
    Elf_Data *table = loom_elf_contents(section);
    if (!table)
        return false;
    Elf_Data *versions =
        type == SHT_DYNSYM ? loom_elf_contents(loom_elf_section(elf, ".gnu.version")) : NULL;
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(table, i, &entry); i++) {
        GElf_Versym version;
        bool is_old = versions && gelf_getversym(versions, i, &version) && version & OLD_VERSION;
        add_symbol(reading, &entry, elf_strptr(elf, header.sh_link, entry.st_name), is_old);
    }
    return true;
}

static int lend_elf(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
                    char **path, Elf **elf)
{
    (void)module, (void)name, (void)base, (void)path;
    *elf = elf_begin(-1, ELF_C_READ_MMAP, *user); /* another reference to the same */
    return -1;
}

static int find_nothing(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
                        const char *path, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)user, (void)name, (void)base, (void)path, (void)link, (void)checksum;
    (void)found;
    return -1;
}

/* libdwfl unpacks the xz of MiniDebugInfo, and finds the dynamic symbols of a file that has no
 * section headers. */
static void add_hidden_tables(const struct reading *reading, Elf *elf)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = lend_elf, .find_debuginfo = find_nothing};
    Dwfl *dwfl = reading->symtab->unpacker = dwfl_begin(&callbacks);
    Dwfl_Module *module = dwfl ? dwfl_report_module(dwfl, "", 0, UINT64_MAX) : NULL;
    if (!module || dwfl_report_end(dwfl, NULL, NULL) != 0)
        return;
    void **user;
    dwfl_module_info(module, &user, NULL, NULL, NULL, NULL, NULL, NULL);
    *user = elf;
    for (int i = 0, count = dwfl_module_getsymtab(module); i < count; i++) {
        GElf_Sym entry;
        GElf_Addr moved;
        const char *name = dwfl_module_getsym_info(module, i, &entry, &moved, NULL, NULL, NULL);
        if (name)
            add_symbol(reading, &entry, name, false);
    }
}

static int compare_starts(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->size < b->size) - (a->size > b->size);
}

static bool is_mangled(const char *name)
{
    return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/* Lower is more public. */
static uint64_t obscurity(const struct symbol *symbol)
{
    const char *name = symbol->name, *version = strchr(name, '@');
    uint64_t rank = symbol->binding == STB_LOCAL;
    rank = rank << 1 | (symbol->is_old || (version && version[1] != '@'));
    rank = rank << 8 | (uint8_t)strspn(name, "_");
    rank = rank << 1 | (symbol->binding == STB_WEAK);
    return rank << 32 | (uint32_t)loom_symbol_stem(name);
}

static uint64_t hash_stem(const char *name)
{
    uint64_t hash = 0;
    for (size_t i = 0, length = loom_symbol_stem(name); i < length; i++)
        hash = loom_blend(hash, (uint8_t)name[i]);
    return hash;
}

/* Picks among the symbols from `first` to before `end`, which name the same code. */
static size_t choose_alias(struct loom_symtab *symtab, size_t first, size_t end)
{
    struct symbol *all = symtab->symbols.items;
    size_t best = first;
    for (size_t i = first + 1; i < end; i++) {
        uint64_t own = obscurity(&all[i]), other = obscurity(&all[best]);
        if (own < other || (own == other && strcmp(all[i].name, all[best].name) < 0))
            best = i;
    }
    /* Functions that merely have the same code share an address too, and keep their own names where
     * they are inlined. An internal name differs in that it starts with an underscore, and has more
     * of them or is not exported. */
    for (size_t i = first; i < end; i++) {
        if (all[i].name[0] == '_' && !is_mangled(all[i].name) &&
            (strspn(all[i].name, "_") > strspn(all[best].name, "_") ||
             (all[i].binding == STB_LOCAL && all[best].binding != STB_LOCAL))) {
            all[i].public_name = all[best].name;
            loom_map_set(&symtab->aliases, hash_stem(all[i].name), i);
        }
    }
    return best;
}

static void index_symbols(struct loom_symtab *symtab, Elf *elf, const struct loom_list *code)
{
    struct symbol *all = symtab->symbols.items;
    size_t count = symtab->symbols.count;
    if (count > 1)
        qsort(all, count, sizeof *all, compare_starts);
    struct loom_starts starts = loom_starts_read(elf);
    uint64_t covered = 0;
    for (size_t first = 0, next; first < count; first = next) {
        uint64_t start = all[first].start, end = start + all[first].size;
        for (next = first + 1; next < count && compare_starts(&all[first], &all[next]) == 0;)
            next++;
        /* Assembly often gives no size. Inside a function, such a symbol is only a label. Any other
         * lasts until something else is known to begin. */
        if (end == start && start >= covered) {
            uint64_t section_end = loom_spans_find(code, start)->end;
            end = loom_starts_next(&starts, start);
            if (end > section_end)
                end = section_end;
            if (next < count && end > all[next].start)
                end = all[next].start;
        }
        if (end > start)
            loom_spans_add(&symtab->spans, start, end, choose_alias(symtab, first, next));
        if (end > covered)
            covered = end;
    }
    loom_spans_sort(&symtab->spans);
}

void loom_symtab_read(struct loom_symtab *symtab, Elf *elf, Elf *debug,
                      const struct loom_list *code)
{
    GElf_Ehdr header;
    bool has_thumb_bit = gelf_getehdr(elf, &header) && header.e_machine == EM_ARM;
    struct reading reading = {symtab, code, ~(uint64_t)has_thumb_bit};
    bool has_all =
        (debug && add_table(&reading, debug, SHT_SYMTAB)) || add_table(&reading, elf, SHT_SYMTAB);
    bool has_dynamic = add_table(&reading, elf, SHT_DYNSYM);
    if (!has_all && (!has_dynamic || loom_elf_section(elf, ".gnu_debugdata")))
        add_hidden_tables(&reading, elf);
    index_symbols(symtab, elf, code);
}

const char *loom_symtab_find(const struct loom_symtab *symtab, uint64_t address)
{
    const struct loom_span *span = loom_spans_find(&symtab->spans, address);
    const char *name = span ? LOOM_AT(struct symbol, symtab->symbols, span->value)->name : NULL;
    return name && name[0] && name[0] != '@' ? name : NULL;
}

const char *loom_symtab_public_alias(const struct loom_symtab *symtab, const char *name)
{
    size_t index = name[0] == '_' ? loom_map_get(&symtab->aliases, hash_stem(name)) : LOOM_ABSENT;
    if (index == LOOM_ABSENT)
        return NULL;
    const struct symbol *symbol = LOOM_AT(struct symbol, symtab->symbols, index);
    return strncmp(symbol->name, name, loom_symbol_stem(name)) == 0 ? symbol->public_name : NULL;
}

void loom_symtab_free(struct loom_symtab *symtab)
{
    loom_list_free(&symtab->symbols);
    loom_list_free(&symtab->spans);
    loom_map_free(&symtab->aliases);
    dwfl_end(symtab->unpacker);
    symtab->unpacker = NULL;
}
