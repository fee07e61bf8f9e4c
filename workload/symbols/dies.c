#include "workload/symbols/dies.h"

#include <dwarf.h>

#include "workload/symbols/elf_file.h"
#include "workload/symbols/spans.h"
#include "workload/symbols/split.h"

#define MAX_DEPTH 128

struct group {
    struct loom_list members; /* of Dwarf_Die */
    struct loom_list spans;   /* their values are indexes of members */
};

struct walk {
    const struct loom_dies *dies;
    struct group *group;
    int wanted_tag;
    uintptr_t reached; /* A damaged DW_AT_sibling must not lead to the same entries again. */
};

uint64_t loom_die_number(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : 0;
}

const char *loom_die_text(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    const char *text = dwarf_formstring(dwarf_attr(die, name, &attribute));
    return text && text[0] ? text : NULL;
}

bool loom_die_follow(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Die target;
    if (!dwarf_formref_die(dwarf_attr(die, name, &attribute), &target))
        return false;
    *die = target;
    return true;
}

bool loom_dies_add_ranges(const struct loom_dies *dies, Dwarf_Die *die, struct loom_list *spans,
                          size_t value)
{
    size_t before = spans->count;
    const struct loom_split *split = loom_map_get_pointer(&dies->splits, (uintptr_t)die->cu);
    if (split)
        loom_split_add_ranges(split, die, dies->code, spans, value);
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; !split && (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (loom_elf_is_kept(dies->code, start))
            loom_spans_add(spans, start, end, value);
    return spans->count > before;
}

/* A function may be defined in another, in a local class, or in one that has no code of its own. */
static bool may_hold(int tag, int wanted_tag)
{
    switch (tag) {
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
        return true;
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
    case DW_TAG_subprogram:
        return wanted_tag == DW_TAG_subprogram;
    default:
        return false;
    }
}

static void add_function(struct walk *walk, Dwarf_Die *die)
{
    struct group *group = walk->group;
    size_t span_count = group->spans.count;
    if (!loom_dies_add_ranges(walk->dies, die, &group->spans, group->members.count))
        return;
    Dwarf_Die *member = loom_list_add(&group->members, sizeof *member);
    if (member)
        *member = *die;
    else
        group->spans.count = span_count;
}

static void add_functions(struct walk *walk, Dwarf_Die *scope, int depth)
{
    Dwarf_Die die;
    if (depth == MAX_DEPTH || dwarf_child(scope, &die) != 0)
        return;
    do {
        if ((uintptr_t)die.addr <= walk->reached)
            return;
        walk->reached = (uintptr_t)die.addr;
        int tag = dwarf_tag(&die);
        /* Most are only declared, which their abbreviation tells without any reading. */
        if (tag == walk->wanted_tag &&
            (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges)))
            add_function(walk, &die);
        if (may_hold(tag, walk->wanted_tag))
            add_functions(walk, &die, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static void fill_contents(const struct loom_dies *dies, struct group *group, Dwarf_Die *scope)
{
    int tag = dwarf_tag(scope);
    bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
    struct walk walk = {dies, group, is_function ? DW_TAG_inlined_subroutine : DW_TAG_subprogram,
                        0};
    add_functions(&walk, scope, 0);
}

/* Here a span is of the bytes of a child and its descendants. */
static void fill_children(const struct loom_dies *dies, struct group *group, Dwarf_Die *scope)
{
    (void)dies;
    Dwarf_Die die;
    for (bool has_more = dwarf_child(scope, &die) == 0; has_more;) {
        Dwarf_Die child = die;
        has_more =
            dwarf_siblingof(&child, &die) == 0 && (uintptr_t)die.addr > (uintptr_t)child.addr;
        Dwarf_Die *member =
            dwarf_haschildren(&child) > 0 ? loom_list_add(&group->members, sizeof *member) : NULL;
        if (!member)
            continue;
        *member = child;
        loom_spans_add(&group->spans, (uintptr_t)child.addr + 1,
                       has_more ? (uintptr_t)die.addr : UINT64_MAX, group->members.count - 1);
    }
}

/* Moves `scope` to the member of its group that holds `position`. */
static bool enter(struct loom_dies *dies, struct loom_map *known,
                  void (*fill)(const struct loom_dies *, struct group *, Dwarf_Die *),
                  Dwarf_Die *scope, uint64_t position)
{
    size_t index = loom_map_get(known, (uintptr_t)scope->addr);
    if (index == LOOM_ABSENT) {
        index = dies->groups.count;
        struct group *added = loom_list_add(&dies->groups, sizeof *added);
        if (!added || !loom_map_set(known, (uintptr_t)scope->addr, index))
            return false;
        fill(dies, added, scope);
        loom_spans_sort(&added->spans);
    }
    const struct group *group = LOOM_AT(struct group, dies->groups, index);
    const struct loom_span *span = loom_spans_find(&group->spans, position);
    if (span)
        *scope = *LOOM_AT(Dwarf_Die, group->members, span->value);
    return span != NULL;
}

bool loom_dies_descend(struct loom_dies *dies, Dwarf_Die *die, uint64_t address)
{
    return enter(dies, &dies->contents, fill_contents, die, address);
}

bool loom_dies_parent(struct loom_dies *dies, Dwarf_Die *die, Dwarf_Die *parent)
{
    if (!dwarf_diecu(die, parent, NULL, NULL))
        return false;
    int depth = 0;
    while (depth < MAX_DEPTH &&
           enter(dies, &dies->children, fill_children, parent, (uintptr_t)die->addr))
        depth++;
    return depth > 0;
}

void loom_dies_free(struct loom_dies *dies)
{
    LOOM_EACH(struct group, group, dies->groups) {
        loom_list_free(&group->members);
        loom_list_free(&group->spans);
    }
    loom_list_free(&dies->groups);
    loom_map_free(&dies->contents);
    loom_map_free(&dies->children);
    loom_map_free(&dies->splits);
}
