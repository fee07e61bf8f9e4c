#include "workload/probe/handlers.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#define OMITTED 0xff
#define AS_LEB128 0x01
#define AS_FOUR_BYTES 0x03

/* The end of an exception's header, in the Itanium C++ ABI. An exception is known by `kind`. */
struct header {
    int handler_count;
    int filter; /* stands for the type that the handler has caught */
    const uint8_t *action;
    const uint8_t *table;
    uintptr_t landing_pad;
    void *object;
    char kind[8];
};

struct call_site {
    uintptr_t landing_pad;
    const uint8_t *actions; /* NULL if there is no handler */
};

static int64_t take_leb128(const uint8_t **at, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;
    do {
        byte = *(*at)++;
        value |= (uint64_t)(byte & 0x7f) << shift % 64;
        shift += 7;
    } while (byte & 0x80);
    return (int64_t)(is_signed && (byte & 0x40) && shift < 64 ? value | UINT64_MAX << shift
                                                              : value);
}

static uintptr_t take_offset(const uint8_t **at, uint8_t encoding)
{
    if (encoding == AS_LEB128)
        return (uintptr_t)take_leb128(at, false);
    uint32_t value;
    memcpy(&value, *at, sizeof value);
    *at += sizeof value;
    return value;
}

static bool find_call_site(const uint8_t *at, uintptr_t start, uintptr_t address,
                           struct call_site *found)
{
    /* With a base of their own for the landing pads, the function is in several pieces. */
    if (*at++ != OMITTED)
        return false;
    if (*at++ != OMITTED)
        take_leb128(&at, false);
    uint8_t encoding = *at++;
    int64_t size = take_leb128(&at, false);
    const uint8_t *actions = at + size;
    while (at < actions && (encoding == AS_LEB128 || encoding == AS_FOUR_BYTES)) {
        uintptr_t first = start + take_offset(&at, encoding);
        uintptr_t length = take_offset(&at, encoding);
        uintptr_t landing_pad = take_offset(&at, encoding);
        int64_t action = take_leb128(&at, false);
        if (address - first < length) {
            *found = (struct call_site){start + landing_pad, action ? actions + action - 1 : NULL};
            return landing_pad != 0;
        }
    }
    return false;
}

static bool has_filter(const uint8_t *action, int filter)
{
    while (action) {
        if (take_leb128(&action, true) == filter)
            return true;
        const uint8_t *link = action;
        int64_t distance = take_leb128(&action, true);
        action = distance ? link + distance : NULL;
    }
    return false;
}

enum loom_verdict loom_judge_catch(const void *exception, uintptr_t start, uintptr_t site)
{
    const struct header *header =
        (const void *)((const char *)exception - offsetof(struct header, kind));
    struct call_site entry;
    /* The kind is a number, whose low bytes name the language. A foreign one has no header. */
    if (memcmp(header->kind + 1, "++C", 3) != 0 || !header->table ||
        !find_call_site(header->table, start, site - 1, &entry) ||
        !has_filter(entry.actions, header->filter))
        return LOOM_CAUGHT_INSIDE;
    /* Otherwise the function has a landing pad of its own, most likely for its destructors. */
    return entry.landing_pad == header->landing_pad ? LOOM_CAUGHT_OUTSIDE
                                                    : LOOM_LIKELY_CAUGHT_OUTSIDE;
}
