/* The perf-PID.map in which a JIT compiler names its code: lines of START SIZE NAME, the first two
 * in hexadecimal. The file grows while it is read, and a later line overrides what it overlaps. */
#ifndef LOOM_SYMBOLS_JIT_H
#define LOOM_SYMBOLS_JIT_H

#include <stdbool.h>
#include <stdint.h>

/* It stays where it is until the map is freed. */
struct loom_jit_symbol {
    uint64_t start;
    uint64_t size;
    const char *name;
    void *user; /* the caller's; NULL at first */
};

struct loom_jit_map;

/* Takes over `fd`, also when it fails for lack of memory. It reads nothing yet. */
struct loom_jit_map *loom_jit_map_open(int fd);

/* Reads the whole lines that are new, or all again if the file has shrunk. Returns whether there
 * were any. It costs one system call if there were none. */
bool loom_jit_map_update(struct loom_jit_map *map);

/* NULL if no line covers the address. */
struct loom_jit_symbol *loom_jit_map_find(struct loom_jit_map *map, uint64_t address);

/* Accepts NULL. */
void loom_jit_map_free(struct loom_jit_map *map);

#endif
