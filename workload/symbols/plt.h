/* The stubs through which a binary calls the functions of others, on x86-64 and arm64. They have no
 * symbols, so each is decoded to find its slot in the GOT, whose relocation has the name. */
#ifndef LOOM_SYMBOLS_PLT_H
#define LOOM_SYMBOLS_PLT_H

#include "workload/symbols/symtab.h"

/* Ready for use when zeroed. It borrows the names from the files. */
struct loom_plt {
    struct loom_list names;
    struct loom_list spans; /* their values are indexes of names */
};

/* Whether `address` is in a section of stubs. It reads none of them. */
bool loom_plt_holds(Elf *elf, uint64_t address);

void loom_plt_read(struct loom_plt *plt, Elf *elf, const struct loom_symtab *symtab);

/* The symbol that the stub at `address` leads to, or NULL. */
const char *loom_plt_find(const struct loom_plt *plt, uint64_t address);

void loom_plt_free(struct loom_plt *plt);

#endif
