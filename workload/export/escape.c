#include "workload/export/escape.h"

/* The bytes of the character at `at`, or 0 if it has to be escaped. */
static size_t plain_size(const uint8_t *at, size_t left)
{
    if (*at < 0x80)
        return *at >= 0x20 && *at != 0x7f;
    size_t size = *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : 2;
    if (*at < 0xc0 || *at > 0xf4 || size > left)
        return 0;
    uint32_t code = *at & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3fU);
    }
    /* Below these lie the C1 controls and the overlong forms. */
    static const uint32_t least[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    bool is_forbidden = (code >= 0xd800 && code < 0xe000) || code == 0xfffe || code == 0xffff;
    return code >= least[size] && code <= 0x10ffff && !is_forbidden ? size : 0;
}

void loom_escape(struct loom_bytes *out, const char *text, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    const uint8_t *bytes = (const uint8_t *)text;
    for (size_t at = 0; at < size; at++) {
        size_t start = at;
        for (size_t step; at < size && (step = plain_size(bytes + at, size - at));)
            at += step;
        loom_bytes_append(out, bytes + start, at - start);
        if (at < size)
            loom_bytes_append(
                out, (char[]){'\\', 'x', digits[bytes[at] >> 4], digits[bytes[at] & 15]}, 4);
    }
}
