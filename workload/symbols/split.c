#include "workload/symbols/split.h"

#include <dwarf.h>
#include <stdlib.h>

#include "workload/symbols/dies.h"
#include "workload/symbols/dwarf_file.h"
#include "workload/symbols/elf_file.h"

struct wanted {
    struct loom_debug_source *source;
    uint64_t id;
    struct loom_split *split;
};

const char *loom_split_name(Dwarf_Die *skeleton)
{
    const char *name = loom_die_text(skeleton, DW_AT_dwo_name);
    return name ? name : loom_die_text(skeleton, DW_AT_GNU_dwo_name);
}

static uint64_t id_of(Dwarf_Die *unit)
{
    uint64_t id = loom_die_number(unit, DW_AT_GNU_dwo_id);
    if (!id)
        dwarf_cu_info(unit->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    return id;
}

static uint64_t number_at(struct loom_dwarf_cursor table, uint64_t index, size_t size)
{
    loom_dwarf_take(&table, index * size);
    return loom_dwarf_fixed(&table, size);
}

static void narrow_section(Elf *elf, const char *wanted, uint64_t offset, uint64_t size)
{
    GElf_Shdr header;
    const char *name;
    for (Elf_Scn *section = NULL; (section = loom_elf_next(elf, section, &header, &name));) {
        if (!loom_dwarf_section_is(name, wanted))
            continue;
        if (offset + size > header.sh_size) {
            loom_dwarf_hide(section);
        } else {
            header.sh_offset += offset;
            header.sh_size = size;
            gelf_update_shdr(section, &header);
        }
    }
}

/* Makes a package look like the .dwo file of one unit. Its index is a hash table of ids, their
 * rows, the sections that are the columns, and the tables of offsets and of sizes (DWARF 5, 7.3.5).
 * In GNU's version 2 of it, the column 8 is that of macros, and there are no range lists. */
static bool narrow_package(Elf *elf, struct loom_dwarf_cursor index, uint64_t id)
{
    static const char *const sections[] = {
        [1] = "info", [3] = "abbrev", [6] = "str_offsets", [8] = "rnglists"};
    loom_dwarf_take(&index, 4);
    uint64_t columns = loom_dwarf_fixed(&index, 4);
    uint64_t units = loom_dwarf_fixed(&index, 4);
    uint64_t slots = loom_dwarf_fixed(&index, 4);
    struct loom_dwarf_cursor ids = loom_dwarf_take(&index, 8 * slots);
    struct loom_dwarf_cursor rows = loom_dwarf_take(&index, 4 * slots);
    struct loom_dwarf_cursor kinds = loom_dwarf_take(&index, 4 * columns);
    uint64_t row = 0;
    for (uint64_t i = 0; i < slots && !index.failed && !row; i++) {
        uint64_t slot = (id + i * (id >> 32 | 1)) & (slots - 1);
        if (!number_at(rows, slot, 4))
            break;
        if (number_at(ids, slot, 8) == id)
            row = number_at(rows, slot, 4);
    }
    for (uint64_t column = 0; row && column < columns; column++) {
        uint64_t kind = number_at(kinds, column, 4);
        uint64_t cell = (row - 1) * columns + column;
        if (kind < LOOM_COUNT(sections) && sections[kind])
            narrow_section(elf, sections[kind], number_at(index, cell, 4),
                           number_at(index, units * columns + cell, 4));
    }
    return row != 0;
}

/* With -fdebug-types-section, gcc gives each type a section that is named like the unit's. */
static bool is_one_type(Elf_Scn *section)
{
    Elf_Data *data = loom_elf_contents(section);
    struct loom_dwarf_cursor head = {data ? data->d_buf : NULL, data ? data->d_size : 0};
    uint64_t length = loom_dwarf_fixed(&head, 4);
    return length == head.left && loom_dwarf_fixed(&head, 2) == 5 &&
           loom_dwarf_fixed(&head, 1) == DW_UT_split_type;
}

/* An object file has the skeleton too, which libdw would prefer. */
static void hide_others(Elf *elf, bool is_package)
{
    GElf_Shdr header;
    const char *name;
    for (Elf_Scn *section = NULL; (section = loom_elf_next(elf, section, &header, &name));) {
        const char *suffix = strrchr(name, '.');
        if (strstr(name, "debug_") &&
            (!suffix || strcmp(suffix, ".dwo") != 0 ||
             (is_package ? loom_dwarf_section_is(name, "types")
                         : loom_dwarf_section_is(name, "info") && is_one_type(section))))
            loom_dwarf_hide(section);
    }
}

static bool is_compressed(Elf *elf)
{
    GElf_Shdr header;
    const char *name;
    for (Elf_Scn *section = NULL; (section = loom_elf_next(elf, section, &header, &name));)
        if (header.sh_flags & SHF_COMPRESSED || strncmp(name, ".zdebug", 7) == 0)
            return true;
    return false;
}

static bool holds_unit(void *context, Elf *elf, const char *path)
{
    struct wanted *wanted = context;
    struct loom_split *split = wanted->split;
    struct loom_dwarf_cursor index = loom_dwarf_contents(elf, "cu_index");
    if (index.at && is_compressed(elf)) {
        loom_debug_complain(wanted->source,
                            "the package %s is compressed. Inflate it with `objcopy "
                            "--decompress-debug-sections`.",
                            path);
        return false;
    }
    if (index.at && !narrow_package(elf, index, wanted->id))
        return false;
    hide_others(elf, index.at != NULL);
    split->dwarf = loom_dwarf_open(wanted->source, elf, path);
    for (Dwarf_CU *at = NULL; split->dwarf && dwarf_get_units(split->dwarf, at, &at, NULL, NULL,
                                                              &split->unit, NULL) == 0;)
        if (dwarf_tag(&split->unit) == DW_TAG_compile_unit && id_of(&split->unit) == wanted->id)
            return true;
    dwarf_end(split->dwarf);
    split->dwarf = NULL;
    return false;
}

static void find_tables(struct loom_split *split, Dwarf_Die *skeleton)
{
    Elf *binary = dwarf_getelf(dwarf_cu_getdwarf(skeleton->cu));
    dwarf_cu_info(split->unit.cu, &split->version, NULL, NULL, NULL, NULL, &split->address_size,
                  &split->offset_size);
    Dwarf_Attribute first;
    dwarf_formaddr(dwarf_attr(skeleton, DW_AT_low_pc, &first), &split->base);
    split->addresses = loom_dwarf_contents(binary, "addr");
    loom_dwarf_take(&split->addresses, loom_die_number(skeleton, DW_AT_addr_base) +
                                           loom_die_number(skeleton, DW_AT_GNU_addr_base));
    if (split->version >= 5) {
        split->ranges = loom_dwarf_contents(split->elf, "rnglists");
    } else {
        split->ranges = loom_dwarf_contents(binary, "ranges");
        loom_dwarf_take(&split->ranges, loom_die_number(skeleton, DW_AT_GNU_ranges_base));
    }
}

struct loom_split *loom_split_open(struct loom_debug_source *source, Dwarf_Die *skeleton)
{
    struct loom_split *split = calloc(1, sizeof *split);
    if (!split)
        return NULL;
    struct wanted wanted = {source, id_of(skeleton), split};
    split->elf = loom_debug_file_find_split(source, loom_die_text(skeleton, DW_AT_comp_dir),
                                            loom_split_name(skeleton), holds_unit, &wanted);
    if (!split->elf) {
        free(split);
        return NULL;
    }
    find_tables(split, skeleton);
    return split;
}

void loom_split_close(struct loom_split *split)
{
    if (!split)
        return;
    dwarf_end(split->dwarf);
    elf_end(split->elf);
    free(split);
}
