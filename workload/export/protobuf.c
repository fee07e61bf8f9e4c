#include "workload/export/protobuf.h"

#include <string.h>

#include "workload/export/escape.h"

enum { WIRE_FIXED64 = 1, WIRE_LENGTH = 2 };

void loom_proto_fixed(struct loom_bytes *out, unsigned tag, uint64_t value)
{
    uint8_t key[LOOM_VARINT_MAX];
    loom_bytes_append(out, key, (size_t)(loom_varint_put(key, tag << 3 | WIRE_FIXED64) - key));
    loom_bytes_append(out, &value, sizeof value);
}

void loom_proto_real(struct loom_bytes *out, unsigned tag, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    loom_proto_fixed(out, tag, bits);
}

size_t loom_proto_begin(struct loom_bytes *out, unsigned tag)
{
    /* One byte is left for the length, which is enough for nearly all. */
    uint8_t *at = loom_proto_room(out);
    if (at)
        out->size += (size_t)(loom_varint_put(at, tag << 3 | WIRE_LENGTH) - at) + 1;
    return out->size;
}

void loom_proto_end(struct loom_bytes *out, size_t start)
{
    size_t size = out->size - start;
    size_t extra = 0;
    for (size_t rest = size >> 7; rest; rest >>= 7)
        extra++;
    if (out->failed || (extra && !loom_bytes_reserve(out, extra)))
        return;
    if (extra)
        memmove(out->data + start + extra, out->data + start, size);
    loom_varint_put(out->data + start - 1, size);
    out->size += extra;
}

void loom_proto_text(struct loom_bytes *out, unsigned tag, const char *text)
{
    if (!text)
        return;
    size_t start = loom_proto_begin(out, tag);
    loom_escape(out, text, strlen(text));
    loom_proto_end(out, start);
}
