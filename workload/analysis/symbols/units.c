#include "workload/analysis/symbols/units.h"

#include <dwarf.h>
#include <stdio.h>
#include <sys/stat.h>

#include "workload/analysis/symbols/debug_file.h"
#include "workload/analysis/symbols/elf_file.h"
#include "workload/analysis/symbols/spans.h"

struct unit {
    Dwarf_Die die;
    bool is_skeleton; /* and its .dwo file has not been looked for */
};

/* "info" for .debug_info and .zdebug_info, or "". */
static const char *dwarf_name(const char *name)
{
    if (strncmp(name, ".debug_", 7) == 0)
        return name + 7;
    return strncmp(name, ".zdebug_", 8) == 0 ? name + 8 : "";
}

/* libdw inflates every section that it knows. This changes only libelf's copy of the headers. */
static void hide_unused_sections(Elf *elf)
{
    static const char *const unused[] = {"loc",   "loclists", "macro",    "macinfo",
                                         "frame", "aranges",  "pubnames", "pubtypes"};
    GElf_Shdr header;
    const char *name;
    for (Elf_Scn *section = NULL; (section = loom_elf_next(elf, section, &header, &name));) {
        for (size_t i = 0; i < LOOM_COUNT(unused); i++) {
            if (strcmp(dwarf_name(name), unused[i]) == 0) {
                header.sh_type = SHT_NOBITS;
                gelf_update_shdr(section, &header);
            }
        }
    }
}

static struct loom_dwarf_cursor contents_of(Elf_Scn *section)
{
    Elf_Data *data = loom_elf_contents(section);
    return (struct loom_dwarf_cursor){data ? data->d_buf : NULL, data ? data->d_size : 0, false};
}

static bool is_terminated(struct loom_dwarf_cursor strings)
{
    return !strings.at || strings.at[strings.left - 1] == '\0';
}

static Dwarf *open_dwarf(Elf *elf, struct loom_line_sections *sections)
{
    hide_unused_sections(elf);
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (!dwarf)
        return NULL;
    GElf_Shdr header;
    const char *name;
    for (Elf_Scn *section = NULL; (section = loom_elf_next(elf, section, &header, &name));) {
        if (strcmp(dwarf_name(name), "line") == 0)
            sections->lines = contents_of(section);
        else if (strcmp(dwarf_name(name), "str") == 0)
            sections->strings = contents_of(section);
        else if (strcmp(dwarf_name(name), "line_str") == 0)
            sections->line_strings = contents_of(section);
    }
    /* Older versions of libdw hand out a last string that has no end. */
    if (is_terminated(sections->strings) && is_terminated(sections->line_strings))
        return dwarf;
    dwarf_end(dwarf);
    return NULL;
}

/* Left to itself, libdw would take a file of the right name from any build. */
static bool attach_shared(struct loom_units *units, const char *path, const char *root)
{
    units->shared_elf = loom_debug_file_find_shared(units->dwarf, path, root);
    if (units->shared_elf)
        units->shared = open_dwarf(units->shared_elf, &units->shared_sections);
    if (units->shared)
        dwarf_setalt(units->dwarf, units->shared);
    return units->shared != NULL;
}

void loom_units_open(struct loom_units *units, const struct loom_dies *dies, Elf *elf,
                     const char *path, const char *root)
{
    units->dwarf = open_dwarf(elf, &units->sections);
    if (!units->dwarf ||
        (loom_elf_section(elf, ".gnu_debugaltlink") && !attach_shared(units, path, root)))
        return;
    /* Not from .debug_aranges, which lacks the units that clang has compiled. */
    Dwarf_Die die;
    uint8_t type;
    for (Dwarf_CU *at = NULL;
         dwarf_get_units(units->dwarf, at, &at, NULL, &type, &die, NULL) == 0;) {
        if (type != DW_UT_compile && type != DW_UT_skeleton)
            continue;
        struct unit *unit = loom_list_add(&units->units, sizeof *unit);
        if (!unit)
            break;
        *unit = (struct unit){die, type == DW_UT_skeleton};
        loom_dies_add_ranges(dies, &die, &units->spans, units->units.count - 1);
    }
    loom_spans_sort(&units->spans);
}

static size_t table_of(struct loom_units *units, Dwarf_Die *die)
{
    size_t index = loom_map_get(&units->by_unit, (uintptr_t)die->cu);
    Dwarf_Die top;
    if (index != LOOM_ABSENT || !dwarf_diecu(die, &top, NULL, NULL))
        return index;
    Dwarf *dwarf = dwarf_cu_getdwarf(die->cu);
    if ((dwarf != units->dwarf && dwarf != units->shared) || !dwarf_hasattr(&top, DW_AT_stmt_list))
        return LOOM_ABSENT;
    index = units->tables.count;
    struct loom_lines *lines = loom_list_add(&units->tables, sizeof *lines);
    if (!lines || !loom_map_set(&units->by_unit, (uintptr_t)die->cu, index))
        return LOOM_ABSENT;
    loom_lines_open(lines, dwarf == units->dwarf ? &units->sections : &units->shared_sections,
                    loom_die_number(&top, DW_AT_stmt_list), loom_die_text(&top, DW_AT_comp_dir));
    return index;
}

/* libdw opens the path whatever is there, and would wait for ever at a pipe. */
static bool has_split_file(Dwarf_Die *skeleton)
{
    const char *name = loom_die_text(skeleton, DW_AT_dwo_name);
    const char *folder = loom_die_text(skeleton, DW_AT_comp_dir);
    if (!name)
        name = loom_die_text(skeleton, DW_AT_GNU_dwo_name);
    char path[PATH_MAX];
    struct stat status;
    return name &&
           snprintf(path, sizeof path, "%s/%s", name[0] != '/' && folder ? folder : "", name) <
               PATH_MAX &&
           stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool loom_units_find(struct loom_units *units, uint64_t address, Dwarf_Die *die)
{
    const struct loom_span *span = loom_spans_find(&units->spans, address);
    if (!span)
        return false;
    struct unit *unit = LOOM_AT(struct unit, units->units, span->value);
    Dwarf_Die split;
    if (unit->is_skeleton && has_split_file(&unit->die) &&
        dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) == 0 && split.cu) {
        size_t table = table_of(units, &unit->die); /* It stays with the skeleton. */
        if (table != LOOM_ABSENT && loom_map_set(&units->by_unit, (uintptr_t)split.cu, table))
            unit->die = split;
    }
    unit->is_skeleton = false;
    *die = unit->die;
    return true;
}

struct loom_lines *loom_units_lines(struct loom_units *units, Dwarf_Die *die)
{
    size_t index = table_of(units, die);
    return index == LOOM_ABSENT ? NULL : LOOM_AT(struct loom_lines, units->tables, index);
}

const char *loom_units_file(struct loom_units *units, Dwarf_Die *die, unsigned name)
{
    struct loom_lines *lines = dwarf_hasattr(die, name) ? loom_units_lines(units, die) : NULL;
    return lines ? loom_lines_file(lines, loom_die_number(die, name)) : NULL;
}

void loom_units_close(struct loom_units *units)
{
    LOOM_EACH(struct loom_lines, lines, units->tables)
        loom_lines_free(lines);
    loom_list_free(&units->tables);
    loom_list_free(&units->units);
    loom_list_free(&units->spans);
    loom_map_free(&units->by_unit);
    dwarf_end(units->dwarf);
    dwarf_end(units->shared);
    elf_end(units->shared_elf);
}
