#include "workload/symbols/binary.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "workload/base/text.h"
#include "workload/symbols/debug_file.h"
#include "workload/symbols/demangle.h"
#include "workload/symbols/elf_file.h"
#include "workload/symbols/functions.h"
#include "workload/symbols/plt.h"
#include "workload/symbols/symtab.h"

struct loom_binary {
    Elf *elf;
    struct loom_debug_source source;

    /* The rest waits for the first address, since most mapped files are never sampled. */
    bool is_loaded;
    Elf *debug;
    struct loom_list code;
    struct loom_symtab symtab;
    struct loom_dies dies;
    struct loom_units units;
    struct loom_source_functions functions;
    bool has_plt;
    struct loom_plt plt;
    char name[LOOM_MAX_FUNCTION_NAME];
};

struct loom_binary *loom_binary_open(int fd, const char *path, const char *root)
{
    Elf *elf = loom_elf_adopt(fd);
    struct loom_binary *binary = elf ? calloc(1, sizeof *binary) : NULL;
    if (!binary) {
        elf_end(elf);
        return NULL;
    }
    binary->elf = elf;
    binary->source.path = strdup(path);
    binary->source.root = root ? strdup(root) : NULL;
    if (binary->source.path && (binary->source.root || !root))
        return binary;
    loom_binary_close(binary);
    return NULL;
}

static void load(struct loom_binary *binary)
{
    binary->is_loaded = true;
    if (!loom_elf_section(binary->elf, ".debug_info"))
        binary->debug = loom_debug_file_find(&binary->source, binary->elf);
    loom_elf_code(binary->elf, &binary->code);
    loom_symtab_read(&binary->symtab, binary->elf, binary->debug, &binary->code);
    binary->dies.code = &binary->code;
    loom_units_open(&binary->units, &binary->dies, binary->debug ? binary->debug : binary->elf,
                    &binary->source);
    binary->functions = (struct loom_source_functions){
        .units = &binary->units, .dies = &binary->dies, .symtab = &binary->symtab};
}

static const char *name_from_symbols(struct loom_binary *binary, uint64_t address)
{
    const char *symbol = loom_symtab_find(&binary->symtab, address);
    if (symbol) {
        /* The symbol may be that of a clone, which has no aliases of its own. */
        const char *alias = loom_symtab_public_alias(&binary->symtab, symbol);
        loom_demangle(alias ? alias : symbol, binary->name);
        return binary->name;
    }
    if (!binary->has_plt && loom_plt_holds(binary->elf, address)) {
        binary->has_plt = true;
        loom_plt_read(&binary->plt, binary->elf, &binary->symtab);
    }
    symbol = loom_plt_find(&binary->plt, address);
    if (!symbol)
        return NULL;
    loom_demangle(symbol, binary->name);
    loom_append(binary->name, sizeof binary->name, "@plt");
    return binary->name;
}

/* gcc splits a function to inline its start, and may then inline the rest into that again. It shows
 * this as a call that the function makes of itself, at its own name. */
static bool is_own_part(const struct loom_scope_line *caller,
                        const struct loom_source_function *function, Dwarf_Die *call)
{
    return function->line && caller->function_line == function->line &&
           loom_die_number(call, DW_AT_call_line) == function->line &&
           loom_die_number(call, DW_AT_call_column) == function->column && caller->function &&
           function->name && strcmp(caller->function, function->name) == 0;
}

static size_t describe_in_unit(struct loom_binary *binary, Dwarf_Die die, uint64_t address,
                               struct loom_scope_line *lines)
{
    struct loom_lines *table = loom_units_lines(&binary->units, &die);
    const char *file = NULL;
    unsigned line = table ? loom_lines_find(table, &binary->code, address, &file) : 0;

    /* An assembler writes an entry for each alias, and the symbols know which is the best. */
    bool is_assembly = loom_die_number(&die, DW_AT_language) == DW_LANG_Mips_Assembler;
    size_t count = 0;
    while (!is_assembly && loom_dies_descend(&binary->dies, &die, address)) {
        struct loom_source_function function = loom_source_function_of(&binary->functions, die);
        if (count) {
            struct loom_scope_line *caller = &lines[count - 1];
            /* With -flto, gcc's split units refer to names that are not in them. */
            if (!function.name || is_own_part(caller, &function, &die))
                continue;
            caller->file = loom_units_file(&binary->units, &die, DW_AT_call_file);
            caller->line = (unsigned)loom_die_number(&die, DW_AT_call_line);
        }
        if (count == LOOM_MAX_INLINED)
            return count;
        lines[count++] = (struct loom_scope_line){.function = function.name,
                                                  .function_file = function.file,
                                                  .function_line = function.line};
    }
    count += count == 0;
    lines[count - 1].file = file;
    lines[count - 1].line = line;
    return count;
}

size_t loom_binary_describe(struct loom_binary *binary, uint64_t address,
                            struct loom_scope_line lines[LOOM_MAX_INLINED])
{
    if (!binary->is_loaded)
        load(binary);
    lines[0] = (struct loom_scope_line){0};
    Dwarf_Die unit;
    size_t count = loom_units_find(&binary->units, address, &unit)
                       ? describe_in_unit(binary, unit, address, lines)
                       : 1;
    /* With -gline-tables-only, DWARF has a bare name and no place. The symbol says more. */
    if (!lines[0].function || !lines[0].function_line) {
        const char *name = name_from_symbols(binary, address);
        if (name)
            lines[0].function = name;
    }
    return count;
}

const char *loom_binary_problem(const struct loom_binary *binary)
{
    return binary->source.problem;
}

void loom_binary_close(struct loom_binary *binary)
{
    if (!binary)
        return;
    loom_source_functions_free(&binary->functions);
    loom_dies_free(&binary->dies);
    loom_units_close(&binary->units);
    loom_plt_free(&binary->plt);
    loom_symtab_free(&binary->symtab);
    loom_list_free(&binary->code);
    elf_end(binary->debug);
    elf_end(binary->elf);
    loom_debug_source_free(&binary->source);
    free(binary);
}
