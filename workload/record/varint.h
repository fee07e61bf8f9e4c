/* Base-128 integers, least significant group first. */
#ifndef LOOM_RECORD_VARINT_H
#define LOOM_RECORD_VARINT_H

#include <stdbool.h>
#include <stdint.h>

#define LOOM_VARINT_MAX 10

/* Bytes being read. Running off the end sticks, so a reader checks once, after its last read. */
struct loom_cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
};

/* Writes at most LOOM_VARINT_MAX bytes, and returns the position after them. */
static inline uint8_t *loom_varint_put(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

/* The same, with no branch between one byte and two, for where that would be a matter of chance.
 * It may write a byte beyond the integer. */
static inline uint8_t *loom_varint_put_evenly(uint8_t *at, uint64_t value)
{
    if (__builtin_expect(value >= 0x4000, 0))
        return loom_varint_put(at, value);
    uint64_t is_long = (value + 0x3f80) >> 14;
    at[0] = (uint8_t)(value | is_long << 7);
    at[1] = (uint8_t)(value >> 7);
    return at + 1 + is_long;
}

static inline uint64_t loom_varint_get(struct loom_cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->failed = true;
    return 0;
}

/* The same, where at least LOOM_VARINT_MAX bytes are left. Unrolled, each length has a branch of
 * its own, which is well predicted because a field's differences are alike from row to row. */
static inline uint64_t loom_varint_get_with_room(struct loom_cursor *cursor)
{
    uint64_t value = *cursor->at;
    if (__builtin_expect(value < 0x80, 1)) {
        cursor->at++;
        return value;
    }
    value &= 0x7f;
#pragma GCC unroll 9
    for (unsigned i = 1; i < LOOM_VARINT_MAX; i++) {
        uint8_t byte = cursor->at[i];
        value |= (uint64_t)(byte & 0x7f) << 7 * i;
        if (byte < 0x80) {
            cursor->at += i + 1;
            return value;
        }
    }
    cursor->failed = true;
    return 0;
}

/* Maps 0, -1, 1, -2... (in two's complement) to 0, 1, 2, 3..., and back. */
static inline uint64_t loom_zigzag(uint64_t value)
{
    return (value << 1) ^ (0 - (value >> 63));
}

static inline uint64_t loom_unzigzag(uint64_t value)
{
    return (value >> 1) ^ (0 - (value & 1));
}

#endif
