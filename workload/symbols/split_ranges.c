/* The addresses of a split unit's entries: DWARF 5, 2.17, and GNU's extension of DWARF 4. */
#include <dwarf.h>

#include "workload/symbols/elf_file.h"
#include "workload/symbols/spans.h"
#include "workload/symbols/split.h"

struct gathering {
    const struct loom_split *split;
    const struct loom_list *code;
    struct loom_list *spans;
    size_t value;
};

static void add(const struct gathering *gathering, uint64_t start, uint64_t end)
{
    if (loom_elf_is_kept(gathering->code, start))
        loom_spans_add(gathering->spans, start, end, gathering->value);
}

static uint64_t address_at(const struct loom_split *split, uint64_t index)
{
    struct loom_dwarf_cursor table = split->addresses;
    loom_dwarf_take(&table, index * split->address_size);
    return loom_dwarf_fixed(&table, split->address_size);
}

/* An index or an offset as it is stored. libdw would resolve it, in sections that it lacks. */
static uint64_t stored_number(const struct loom_split *split, Dwarf_Attribute attribute)
{
    if (attribute.form == DW_FORM_sec_offset)
        attribute.form = split->offset_size == 8 ? DW_FORM_data8 : DW_FORM_data4;
    else if (attribute.form == DW_FORM_rnglistx)
        attribute.form = DW_FORM_udata;
    attribute.code = DW_AT_const_value;
    Dwarf_Word number;
    return dwarf_formudata(&attribute, &number) == 0 ? number : UINT32_MAX;
}

static bool is_index(unsigned form)
{
    return form == DW_FORM_GNU_addr_index || form == DW_FORM_addrx ||
           (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

static void add_pairs(const struct gathering *gathering, struct loom_dwarf_cursor list)
{
    size_t size = gathering->split->address_size;
    uint64_t base = gathering->split->base;
    for (;;) {
        uint64_t start = loom_dwarf_fixed(&list, size);
        uint64_t end = loom_dwarf_fixed(&list, size);
        if (!start && !end)
            return;
        if (start == (size == 8 ? UINT64_MAX : UINT32_MAX))
            base = end;
        else
            add(gathering, base + start, base + end);
    }
}

/* A split unit has no relocations, so only the kinds of entries that have no address occur. */
static void add_entries(const struct gathering *gathering, struct loom_dwarf_cursor list)
{
    const struct loom_split *split = gathering->split;
    for (uint64_t base = split->base;;) {
        uint64_t kind = loom_dwarf_fixed(&list, 1);
        if (kind < DW_RLE_base_addressx || kind > DW_RLE_offset_pair)
            return;
        uint64_t first = loom_dwarf_leb(&list, false);
        if (kind == DW_RLE_base_addressx) {
            base = address_at(split, first);
            continue;
        }
        uint64_t second = loom_dwarf_leb(&list, false);
        uint64_t start = kind == DW_RLE_offset_pair ? base + first : address_at(split, first);
        if (kind == DW_RLE_startx_endx)
            add(gathering, start, address_at(split, second));
        else
            add(gathering, start, (kind == DW_RLE_offset_pair ? base : start) + second);
    }
}

static void add_list(const struct gathering *gathering, Dwarf_Attribute attribute)
{
    const struct loom_split *split = gathering->split;
    struct loom_dwarf_cursor list = split->ranges;
    uint64_t offset = stored_number(split, attribute);
    if (attribute.form == DW_FORM_rnglistx) {
        loom_dwarf_take(&list, split->offset_size == 8 ? 20 : 12); /* the header */
        struct loom_dwarf_cursor offsets = list;
        loom_dwarf_take(&offsets, offset * split->offset_size);
        offset = loom_dwarf_fixed(&offsets, split->offset_size);
    }
    loom_dwarf_take(&list, offset);
    (split->version >= 5 ? add_entries : add_pairs)(gathering, list);
}

void loom_split_add_ranges(const struct loom_split *split, Dwarf_Die *die,
                           const struct loom_list *code, struct loom_list *spans, size_t value)
{
    struct gathering gathering = {split, code, spans, value};
    Dwarf_Attribute low, high, ranges;
    if (dwarf_attr(die, DW_AT_ranges, &ranges)) {
        add_list(&gathering, ranges);
    } else if (dwarf_attr(die, DW_AT_low_pc, &low) && dwarf_attr(die, DW_AT_high_pc, &high) &&
               is_index(low.form)) {
        uint64_t start = address_at(split, stored_number(split, low));
        uint64_t end = stored_number(split, high);
        add(&gathering, start, is_index(high.form) ? address_at(split, end) : start + end);
    }
}
