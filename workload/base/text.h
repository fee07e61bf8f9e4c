/* Scanning and building short strings. */
#ifndef LOOM_BASE_TEXT_H
#define LOOM_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "workload/base/containers.h"

/* Returns what follows `prefix`, in any letter case, or NULL if `text` does not start with it. */
const char *loom_after_prefix(const char *text, const char *prefix);

/* Cuts white space from both ends, in place. */
char *loom_trim(char *text);

/* Parses all of `text` as an unsigned number: decimal, or hexadecimal after 0x. */
bool loom_parse_number(const char *text, uint64_t *number);

/* Appends the members of a kernel range list, such as "0-3,8", to a list of int. */
bool loom_parse_ranges(const char *text, struct loom_list *members);
bool loom_ranges_have(const char *text, int wanted);

/* Goes on from `hash` with FNV-1a. `text` may be NULL. */
uint64_t loom_hash_text(uint64_t hash, const char *text);

/* Appends to the string in `text`, and cuts what does not fit. */
void loom_append(char *text, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
