#include "workload/symbols/kernel.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "workload/base/containers.h"
#include "workload/symbols/demangle.h"

/* kallsyms has no sizes. This is the most that a function is given where a gap may follow it. */
#define MAX_UNBOUNDED_SIZE 65536

/* Of the symbols at one address, the first kind in this order speaks for it. */
enum kind { TEXT_END, GLOBAL, LOCAL, SECTION_MARK, DATA };

struct symbol {
    uint64_t address;
    uint32_t name;   /* an offset in the texts */
    uint32_t module; /* likewise, or 0 */
    enum kind kind;
};

struct loom_kernel_symbols {
    struct loom_list symbols;
    struct loom_bytes texts;
};

static const char *text_at(const struct loom_kernel_symbols *symbols, uint32_t offset)
{
    return (const char *)symbols->texts.data + offset;
}

static uint32_t add_text(struct loom_kernel_symbols *symbols, const char *text)
{
    size_t offset = symbols->texts.size;
    loom_bytes_append(&symbols->texts, text, strlen(text) + 1);
    return (uint32_t)offset;
}

static enum kind kind_of(char type, const char *name)
{
    if (strcmp(name, "_etext") == 0 || strcmp(name, "_einittext") == 0)
        return TEXT_END;
    if (!strchr("tTwW", type))
        return DATA;
    if (name[0] == '_' &&
        (strstr(name, "text_start") || strstr(name, "text_end") || strcmp(name, "_text") == 0 ||
         strcmp(name, "_stext") == 0 || strcmp(name, "_sinittext") == 0))
        return SECTION_MARK;
    /* A system call without arguments has one body for both of x86's conventions. */
    return type == 'T' && !strstr(name, "__ia32_") ? GLOBAL : LOCAL;
}

/* A line is ADDRESS TYPE NAME, and then perhaps [MODULE]. Returns false without memory. */
static bool add_line(struct loom_kernel_symbols *symbols, char *line, uint32_t *last_module)
{
    char *rest = line;
    uint64_t address = isxdigit((unsigned char)line[0]) ? strtoull(line, &rest, 16) : 0;
    if (!address || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
        return true;
    char *name = rest + 3, *name_end = name + strcspn(name, " \t\n");
    char *module = strchr(name_end, '[');
    *name_end = '\0';
    if (!name[0] || name[0] == '$' || name[0] == '.') /* the assembler's own labels */
        return true;

    struct symbol *symbol = loom_list_add(&symbols->symbols, sizeof *symbol);
    if (!symbol)
        return false;
    symbol->address = address;
    symbol->kind = kind_of(rest[1], name);
    if (module) {
        module[strcspn(module, "]\n")] = '\0';
        if (strcmp(module + 1, text_at(symbols, *last_module)) != 0)
            *last_module = add_text(symbols, module + 1);
        symbol->module = *last_module;
    }
    if (symbol->kind != TEXT_END && symbol->kind != DATA) {
        char readable[LOOM_MAX_FUNCTION_NAME];
        loom_demangle(name, readable);
        symbol->name = add_text(symbols, readable);
    }
    return !symbols->texts.failed && symbols->texts.size < UINT32_MAX / 2;
}

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    return (a->name > b->name) - (a->name < b->name);
}

/* Leaves one symbol for each address. Returns whether any is a function. */
static bool sort_symbols(struct loom_list *list)
{
    struct symbol *all = list->items;
    if (list->count > 1)
        qsort(all, list->count, sizeof *all, compare_symbols);
    size_t kept = 0;
    bool any = false;
    for (size_t i = 0; i < list->count; i++) {
        if (kept && all[kept - 1].address == all[i].address)
            continue;
        any |= all[i].name != 0;
        all[kept++] = all[i];
    }
    list->count = kept;
    return any;
}

struct loom_kernel_symbols *loom_kernel_symbols_read(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    struct loom_kernel_symbols *symbols = calloc(1, sizeof *symbols);
    if (symbols)
        add_text(symbols, "");
    bool good = symbols && !symbols->texts.failed;
    char *line = NULL;
    size_t capacity = 0;
    uint32_t last_module = 0;
    while (good && getline(&line, &capacity, file) > 0)
        good = add_line(symbols, line, &last_module);
    good = good && !ferror(file) && sort_symbols(&symbols->symbols);
    free(line);
    fclose(file);
    if (good)
        return symbols;
    loom_kernel_symbols_free(symbols);
    return NULL;
}

const char *loom_kernel_symbols_find(const struct loom_kernel_symbols *symbols, uint64_t address,
                                     const char **module)
{
    const struct symbol *all = symbols->symbols.items;
    size_t low = 0, high = symbols->symbols.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (all[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    *module = NULL;
    if (low == 0 || !all[low - 1].name)
        return NULL;
    const struct symbol *symbol = &all[low - 1];
    /* The kernel's own text is all of a piece. That of modules and BPF programs is scattered. */
    bool is_bounded = !symbol->module && low < symbols->symbols.count && !all[low].module;
    if (!is_bounded && address - symbol->address >= MAX_UNBOUNDED_SIZE)
        return NULL;
    if (symbol->module)
        *module = text_at(symbols, symbol->module);
    return text_at(symbols, symbol->name);
}

void loom_kernel_symbols_free(struct loom_kernel_symbols *symbols)
{
    if (!symbols)
        return;
    loom_list_free(&symbols->symbols);
    loom_bytes_free(&symbols->texts);
    free(symbols);
}
