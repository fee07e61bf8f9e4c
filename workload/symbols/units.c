#include "workload/symbols/units.h"

#include <dwarf.h>

#include "workload/symbols/dwarf_file.h"
#include "workload/symbols/elf_file.h"
#include "workload/symbols/spans.h"
#include "workload/symbols/split.h"

struct unit {
    Dwarf_Die die;
    bool is_skeleton; /* and its split unit has not been looked for */
    struct loom_split *split;
};

static Dwarf *open_dwarf(struct loom_units *units, Elf *elf, const char *path,
                         struct loom_line_sections *sections)
{
    Dwarf *dwarf = loom_dwarf_open(units->source, elf, path);
    if (dwarf)
        *sections = (struct loom_line_sections){loom_dwarf_contents(elf, "line"),
                                                loom_dwarf_contents(elf, "str"),
                                                loom_dwarf_contents(elf, "line_str")};
    return dwarf;
}

/* Left to itself, libdw would take a file of the right name from any build. */
static bool attach_shared(struct loom_units *units)
{
    units->shared_elf = loom_debug_file_find_shared(units->source, units->dwarf);
    if (units->shared_elf)
        units->shared =
            open_dwarf(units, units->shared_elf, "the file that .gnu_debugaltlink names",
                       &units->shared_sections);
    if (units->shared)
        dwarf_setalt(units->dwarf, units->shared);
    return units->shared != NULL;
}

void loom_units_open(struct loom_units *units, struct loom_dies *dies, Elf *elf,
                     struct loom_debug_source *source)
{
    const char *path = source->debug_path ? source->debug_path : source->path;
    units->dies = dies;
    units->source = source;
    units->dwarf = open_dwarf(units, elf, path, &units->sections);
    if (!units->dwarf || (loom_elf_section(elf, ".gnu_debugaltlink") && !attach_shared(units)))
        return;
    /* Not from .debug_aranges, which lacks the units that clang has compiled. */
    Dwarf_Die die;
    uint8_t type;
    int status;
    for (Dwarf_CU *at = NULL;
         (status = dwarf_get_units(units->dwarf, at, &at, NULL, &type, &die, NULL)) == 0;) {
        /* In DWARF 4, libdw takes a skeleton that has inlined functions for the split unit. */
        if (type != DW_UT_compile && type != DW_UT_skeleton && type != DW_UT_split_compile)
            continue;
        struct unit *unit = loom_list_add(&units->units, sizeof *unit);
        if (!unit)
            break;
        *unit = (struct unit){die, loom_split_name(&die) != NULL};
        loom_dies_add_ranges(dies, &die, &units->spans, units->units.count - 1);
    }
    if (status < 0 && loom_dwarf_contents(elf, "info").at)
        loom_debug_complain(source, "%s is damaged, or too new for this elfutils (%s).", path,
                            dwarf_errmsg(-1));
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

static void open_split(struct loom_units *units, struct unit *unit)
{
    struct loom_split *split = unit->split = loom_split_open(units->source, &unit->die);
    size_t table = split ? table_of(units, &unit->die) : LOOM_ABSENT; /* It is the skeleton's. */
    if (table != LOOM_ABSENT && loom_map_set(&units->by_unit, (uintptr_t)split->unit.cu, table) &&
        loom_map_set_pointer(&units->dies->splits, (uintptr_t)split->unit.cu, split))
        unit->die = split->unit;
}

bool loom_units_find(struct loom_units *units, uint64_t address, Dwarf_Die *die)
{
    const struct loom_span *span = loom_spans_find(&units->spans, address);
    if (!span)
        return false;
    struct unit *unit = LOOM_AT(struct unit, units->units, span->value);
    if (unit->is_skeleton)
        open_split(units, unit);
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
    LOOM_EACH(struct unit, unit, units->units)
        loom_split_close(unit->split);
    loom_list_free(&units->units);
    loom_list_free(&units->spans);
    loom_map_free(&units->by_unit);
    dwarf_end(units->dwarf);
    dwarf_end(units->shared);
    elf_end(units->shared_elf);
}
