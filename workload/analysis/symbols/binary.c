#include "workload/analysis/symbols/binary.h"

#include <stdlib.h>
#include <string.h>

#include "workload/analysis/symbols/debug_file.h"
#include "workload/analysis/symbols/demangle.h"
#include "workload/analysis/symbols/image.h"
#include "workload/analysis/symbols/plt.h"
#include "workload/analysis/symbols/symtab.h"
#include "workload/base/text.h"

struct loom_binary {
    Elf *elf;
    char *path;
    char *root;

    /* The rest waits for the first address, since most mapped files are never sampled. */
    bool is_loaded;
    Elf *debug;
    struct loom_list code;
    struct loom_symtab symtab;
    bool has_plt;
    struct loom_plt plt;
    char name[LOOM_MAX_FUNCTION_NAME];
};

struct loom_binary *loom_binary_open(int fd, const char *path, const char *root)
{
    Elf *elf = loom_image_adopt(fd);
    struct loom_binary *binary = elf ? calloc(1, sizeof *binary) : NULL;
    if (!binary) {
        elf_end(elf);
        return NULL;
    }
    binary->elf = elf;
    binary->path = strdup(path);
    binary->root = root ? strdup(root) : NULL;
    if (binary->path && (binary->root || !root))
        return binary;
    loom_binary_close(binary);
    return NULL;
}

static void load(struct loom_binary *binary)
{
    char found[PATH_MAX];
    binary->is_loaded = true;
    if (!loom_image_section(binary->elf, ".debug_info"))
        binary->debug = loom_debug_file_find(binary->elf, binary->path, binary->root, found);
    loom_image_code(binary->elf, &binary->code);
    loom_symtab_read(&binary->symtab, binary->elf, binary->debug, &binary->code);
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

size_t loom_binary_describe(struct loom_binary *binary, uint64_t address,
                            struct loom_scope_line lines[LOOM_MAX_INLINED])
{
    if (!binary->is_loaded)
        load(binary);
    lines[0] = (struct loom_scope_line){.function = name_from_symbols(binary, address)};
    return 1;
}

void loom_binary_close(struct loom_binary *binary)
{
    if (!binary)
        return;
    loom_plt_free(&binary->plt);
    loom_symtab_free(&binary->symtab);
    loom_list_free(&binary->code);
    elf_end(binary->debug);
    elf_end(binary->elf);
    free(binary->path);
    free(binary->root);
    free(binary);
}
