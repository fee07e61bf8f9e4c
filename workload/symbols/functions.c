#include "workload/symbols/functions.h"

#include <dwarf.h>
#include <stdlib.h>

#include "workload/base/text.h"
#include "workload/symbols/demangle.h"

#define MAX_LINKS 16
#define MAX_SCOPES 32

/* What an entry and those that it refers to say. The nearest wins. */
struct facts {
    const char *name;
    const char *symbol;
    bool is_external;
    Dwarf_Die declaration; /* the last of them, which is inside its namespace or class */
    struct loom_source_function function;
};

static void add_place(struct loom_source_functions *functions, Dwarf_Die *die,
                      struct loom_source_function *function)
{
    if (!function->file)
        function->file = loom_units_file(functions->units, die, DW_AT_decl_file);
    if (!function->line)
        function->line = (unsigned)loom_die_number(die, DW_AT_decl_line);
    if (!function->column)
        function->column = (unsigned)loom_die_number(die, DW_AT_decl_column);
}

static struct facts gather(struct loom_source_functions *functions, Dwarf_Die die)
{
    struct facts facts = {0};
    for (int links = 0; links < MAX_LINKS; links++) {
        facts.declaration = die;
        if (!facts.name)
            facts.name = loom_die_text(&die, DW_AT_name);
        if (!facts.symbol)
            facts.symbol = loom_die_text(&die, DW_AT_linkage_name);
        if (!facts.symbol)
            facts.symbol = loom_die_text(&die, DW_AT_MIPS_linkage_name);
        facts.is_external |= dwarf_hasattr(&die, DW_AT_external) != 0;
        add_place(functions, &die, &facts.function);
        if (!loom_die_follow(&die, DW_AT_abstract_origin) &&
            !loom_die_follow(&die, DW_AT_specification) && !loom_die_follow(&die, DW_AT_signature))
            break;
    }
    return facts;
}

static bool is_in_c(Dwarf_Die *die)
{
    Dwarf_Die unit;
    uint64_t language =
        dwarf_diecu(die, &unit, NULL, NULL) ? loom_die_number(&unit, DW_AT_language) : 0;
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

static bool is_class(int tag)
{
    return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_enumeration_type;
}

/* The nearest entry around `die` that is part of its name. */
static bool find_scope(struct loom_source_functions *functions, Dwarf_Die die, Dwarf_Die *scope)
{
    for (int i = 0; i < MAX_SCOPES && loom_dies_parent(functions->dies, &die, scope); i++) {
        int tag = dwarf_tag(scope);
        if (is_class(tag) || tag == DW_TAG_namespace || tag == DW_TAG_module ||
            tag == DW_TAG_subprogram)
            return true;
        die = *scope;
    }
    return false;
}

/* gcc gives no symbol to a function that other units can't call, so its name is put together.
 * `member` is the name that will follow. */
static void write_name(struct loom_source_functions *functions, struct facts *facts,
                       const char *member, int depth, char name[LOOM_MAX_FUNCTION_NAME])
{
    if (facts->symbol && loom_demangle(facts->symbol, name))
        return;
    name[0] = '\0';
    int tag = dwarf_tag(&facts->declaration);
    const char *own = facts->name;
    if (!own && tag == DW_TAG_namespace)
        own = "(anonymous namespace)";
    else if (!own && is_class(tag))
        own = strncmp(member, "operator()", 10) == 0 ? "{lambda}" : "{unnamed type}";
    else if (!own && !(own = facts->symbol))
        return;

    Dwarf_Die scope;
    /* Such as the bodies of OpenMP loops, which gcc names after a symbol. */
    if (tag == DW_TAG_subprogram && strchr(own, '.') && !strchr(own, '<')) {
        loom_demangle(own, name);
        return;
    }
    if (depth < MAX_SCOPES && !is_in_c(&facts->declaration) &&
        find_scope(functions, facts->declaration, &scope) &&
        !(facts->is_external && dwarf_tag(&scope) == DW_TAG_namespace)) { /* extern "C" */
        struct facts outer = gather(functions, scope);
        write_name(functions, &outer, own, depth + 1, name);
        /* A lambda's place is given with its class. */
        if (!facts->function.line && is_class(dwarf_tag(&scope)))
            facts->function = outer.function;
    }
    loom_append(name, LOOM_MAX_FUNCTION_NAME, "%s%s", name[0] ? "::" : "", own);
}

static struct loom_source_function describe(struct loom_source_functions *functions, Dwarf_Die die)
{
    struct facts facts = gather(functions, die);
    char name[LOOM_MAX_FUNCTION_NAME];
    write_name(functions, &facts, "", 0, name);
    const char *alias =
        facts.symbol ? loom_symtab_public_alias(functions->symtab, facts.symbol) : NULL;
    if (!alias)
        alias = loom_symtab_public_alias(functions->symtab, name);
    if (alias)
        loom_demangle(alias, name);
    facts.function.name = name[0] ? strdup(name) : NULL;
    return facts.function;
}

struct loom_source_function loom_source_function_of(struct loom_source_functions *functions,
                                                    Dwarf_Die die)
{
    /* A copy adds nothing to its origin but, in some clones, a name that is not the source's. */
    loom_die_follow(&die, DW_AT_abstract_origin);
    size_t index = loom_map_get(&functions->by_entry, (uintptr_t)die.addr);
    if (index == LOOM_ABSENT) {
        index = functions->known.count;
        struct loom_source_function *added = loom_list_add(&functions->known, sizeof *added);
        if (!added || !loom_map_set(&functions->by_entry, (uintptr_t)die.addr, index))
            return (struct loom_source_function){0};
        *added = describe(functions, die);
    }
    return *LOOM_AT(struct loom_source_function, functions->known, index);
}

void loom_source_functions_free(struct loom_source_functions *functions)
{
    LOOM_EACH(struct loom_source_function, function, functions->known)
        free(function->name);
    loom_list_free(&functions->known);
    loom_map_free(&functions->by_entry);
}
