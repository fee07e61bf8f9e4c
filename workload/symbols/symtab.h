/* The functions in a binary's symbol tables. Of several names for one, the public one is kept. */
#ifndef LOOM_SYMBOLS_SYMTAB_H
#define LOOM_SYMBOLS_SYMTAB_H

#include <elfutils/libdwfl.h>

#include "workload/base/containers.h"
#include "workload/base/map.h"

/* Ready for use when zeroed. It borrows the names from the files. */
struct loom_symtab {
    struct loom_list symbols;
    struct loom_list spans;  /* their values are indexes of symbols */
    struct loom_map aliases; /* from the hash of an internal name to its symbol */
    Dwfl *unpacker;          /* holds the names from .gnu_debugdata */
};

/* `debug` is the separate debug file, or NULL. `code` is from loom_elf_code(). */
void loom_symtab_read(struct loom_symtab *symtab, Elf *elf, Elf *debug,
                      const struct loom_list *code);

/* The symbol that holds `address`, as the linker spells it, or NULL. */
const char *loom_symtab_find(const struct loom_symtab *symtab, uint64_t address);

/* The public symbol for which `name` is an internal one, as malloc for __libc_malloc, or NULL. */
const char *loom_symtab_public_alias(const struct loom_symtab *symtab, const char *name);

void loom_symtab_free(struct loom_symtab *symtab);

#endif
