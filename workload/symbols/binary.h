/* Names the addresses of one ELF file, from its symbols and its debug information. One thread uses
 * a binary at a time. Nothing here reaches the network. */
#ifndef LOOM_SYMBOLS_BINARY_H
#define LOOM_SYMBOLS_BINARY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LOOM_MAX_INLINED 64
#define LOOM_MAX_FUNCTION_NAME 4096 /* a longer one is cut */

/* The texts are borrowed until the binary is next used. A file is NULL, and a line 0, if unknown.
 */
struct loom_scope_line {
    const char *function; /* demangled; NULL if nothing names it */
    const char *function_file;
    const char *file; /* of the address, or of the call of the next, inlined function */
    unsigned function_line;
    unsigned line;
};

struct loom_binary;

/* Takes over `fd`, also when it fails. `path` is where the file was, for finding debug files beside
 * it. `root` is a folder to look under before "/", such as /proc/PID/root, or NULL. Returns NULL if
 * it is no ELF file, or without memory. */
struct loom_binary *loom_binary_open(int fd, const char *path, const char *root);

/* `address` is one of the file's own, as in its program headers. Fills `lines` with the function
 * that holds it, and then those that were inlined into that, the innermost last. Returns how many,
 * which is at least 1. An address outside every symbol never gets a neighbour's name. */
size_t loom_binary_describe(struct loom_binary *binary, uint64_t address,
                            struct loom_scope_line lines[LOOM_MAX_INLINED]);

/* Why debug information that an address needed could not be read, with the file's name and the
 * remedy. It is the first such cause, or NULL. */
const char *loom_binary_problem(const struct loom_binary *binary);

/* Accepts NULL. */
void loom_binary_close(struct loom_binary *binary);

#endif
