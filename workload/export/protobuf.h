/* Writes Protocol Buffers, with messages inside messages, in one pass. A failure sticks to `out`.
 */
#ifndef LOOM_EXPORT_PROTOBUF_H
#define LOOM_EXPORT_PROTOBUF_H

#include "workload/base/containers.h"
#include "workload/record/varint.h"

/* Room for two varints, or NULL. */
static inline uint8_t *loom_proto_room(struct loom_bytes *out)
{
    size_t size = (size_t)2 * LOOM_VARINT_MAX;
    return out->capacity - out->size >= size ? out->data + out->size
                                             : loom_bytes_reserve(out, size);
}

static inline void loom_proto_number(struct loom_bytes *out, unsigned tag, uint64_t value)
{
    uint8_t *at = loom_proto_room(out);
    if (at)
        out->size += (size_t)(loom_varint_put(loom_varint_put(at, tag << 3), value) - at);
}

/* One number of a packed field, which is begun and ended as a message is. */
static inline void loom_proto_packed(struct loom_bytes *out, uint64_t value)
{
    uint8_t *at = loom_proto_room(out);
    if (at)
        out->size += (size_t)(loom_varint_put(at, value) - at);
}

void loom_proto_fixed(struct loom_bytes *out, unsigned tag, uint64_t value);
void loom_proto_real(struct loom_bytes *out, unsigned tag, double value);

/* Starts a field that has a length, and returns what loom_proto_end() takes. */
size_t loom_proto_begin(struct loom_bytes *out, unsigned tag);
void loom_proto_end(struct loom_bytes *out, size_t start);

/* Escapes `text`, as a string has to be UTF-8. NULL writes nothing. */
void loom_proto_text(struct loom_bytes *out, unsigned tag, const char *text);

#endif
