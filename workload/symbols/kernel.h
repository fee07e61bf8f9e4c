/* Names the addresses of the running kernel. */
#ifndef LOOM_SYMBOLS_KERNEL_H
#define LOOM_SYMBOLS_KERNEL_H

#include <stdint.h>

struct loom_kernel_symbols;

/* `path` is /proc/kallsyms. Returns NULL if it can't be read, or hides the addresses. */
struct loom_kernel_symbols *loom_kernel_symbols_read(const char *path);

/* The function's name, or NULL. `*module` becomes that of its module, or NULL for the kernel
 * itself. Both last as long as `symbols`. */
const char *loom_kernel_symbols_find(const struct loom_kernel_symbols *symbols, uint64_t address,
                                     const char **module);

/* Accepts NULL. */
void loom_kernel_symbols_free(struct loom_kernel_symbols *symbols);

#endif
