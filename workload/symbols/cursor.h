/* Reads DWARF's numbers and strings, in this machine's byte order. A read past the end fails the
 * cursor and gives 0 or "", so a caller checks once. */
#ifndef LOOM_SYMBOLS_CURSOR_H
#define LOOM_SYMBOLS_CURSOR_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct loom_dwarf_cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
};

/* Returns the next `size` bytes as a cursor of their own. */
static inline struct loom_dwarf_cursor loom_dwarf_take(struct loom_dwarf_cursor *cursor,
                                                       uint64_t size)
{
    if (size > cursor->left || !cursor->at)
        return *cursor = (struct loom_dwarf_cursor){.failed = true};
    struct loom_dwarf_cursor part = {cursor->at, size, false};
    cursor->at += size;
    cursor->left -= size;
    return part;
}

static inline uint64_t loom_dwarf_fixed(struct loom_dwarf_cursor *cursor, size_t size)
{
    struct loom_dwarf_cursor part = loom_dwarf_take(cursor, size);
    uint64_t number = 0;
    for (size_t i = 0; i < part.left; i++)
        number =
            number << 8 | part.at[__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? i : part.left - 1 - i];
    return number;
}

/* A signed number comes in two's complement. */
static inline uint64_t loom_dwarf_leb(struct loom_dwarf_cursor *cursor, bool is_signed)
{
    uint64_t number = 0, byte, weight = 1;
    do {
        byte = loom_dwarf_fixed(cursor, 1);
        number += (byte & 0x7f) * weight;
        weight <<= 7;
    } while (byte & 0x80);
    return is_signed && byte & 0x40 ? number - weight : number;
}

static inline const char *loom_dwarf_string(struct loom_dwarf_cursor *cursor)
{
    size_t length = cursor->at ? strnlen((const char *)cursor->at, cursor->left) : 0;
    struct loom_dwarf_cursor part = loom_dwarf_take(cursor, length + 1);
    return part.at ? (const char *)part.at : "";
}

#endif
