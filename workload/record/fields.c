#include "workload/record/fields.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "workload/base/masking.h"
#include "workload/record/varint.h"

/* The low three bits of a key, as in the wire format of Protocol Buffers. */
enum wire { WIRE_VARINT = 0, WIRE_BYTES = 2 };

static void put_varint(struct loom_bytes *out, uint64_t value)
{
    uint8_t encoded[LOOM_VARINT_MAX];
    loom_bytes_append(out, encoded, (size_t)(loom_varint_put(encoded, value) - encoded));
}

static void put_bytes(struct loom_bytes *out, unsigned tag, const void *data, size_t size)
{
    put_varint(out, tag << 3 | WIRE_BYTES);
    put_varint(out, size);
    loom_bytes_append(out, data, size);
}

static void put_texts(struct loom_bytes *out, const struct loom_field *field,
                      const struct loom_list *texts)
{
    struct loom_list masked = {0};
    if (field->is_masked) {
        out->failed |= !loom_mask_command(texts, &masked);
        texts = &masked;
    }
    LOOM_EACH(char *, text, *texts)
        put_bytes(out, field->tag, *text, strlen(*text));
    loom_strings_free(&masked);
}

static void put_struct(struct loom_bytes *out, const struct loom_field *field, const void *object)
{
    struct loom_bytes inner = {0};
    loom_put_fields(&inner, field->items, object);
    if (inner.size || field->type == LOOM_FIELD_ITEMS)
        put_bytes(out, field->tag, inner.data, inner.size);
    out->failed |= inner.failed;
    loom_bytes_free(&inner);
}

void loom_put_fields(struct loom_bytes *out, const struct loom_schema *schema, const void *object)
{
    for (const struct loom_field *field = schema->fields; field->tag; field++) {
        const void *member = (const char *)object + field->offset;
        const struct loom_list *list = member;
        if (field->type == LOOM_FIELD_TEXT) {
            const char *text = *(const char *const *)member;
            if (text)
                put_bytes(out, field->tag, text, strlen(text));
        } else if (field->type == LOOM_FIELD_TEXTS) {
            put_texts(out, field, list);
        } else if (field->type == LOOM_FIELD_ITEMS) {
            for (size_t i = 0; i < list->count; i++)
                put_struct(out, field, (const char *)list->items + i * field->items->size);
        } else if (field->type == LOOM_FIELD_STRUCT) {
            put_struct(out, field, member);
        } else {
            uint64_t bits;
            memcpy(&bits, member, sizeof bits);
            if (bits) {
                put_varint(out, field->tag << 3 | WIRE_VARINT);
                put_varint(out, field->type == LOOM_FIELD_SIGNED ? loom_zigzag(bits) : bits);
            }
        }
    }
}

void loom_put_record(struct loom_bytes *out, unsigned kind, const struct loom_schema *schema,
                     const void *object)
{
    size_t begin = loom_frame_begin(out);
    loom_put_fields(out, schema, object);
    loom_frame_end(out, begin, kind);
}

static int get_fields(struct loom_cursor in, const struct loom_schema *schema, void *object);

static int get_number(const struct loom_field *field, uint64_t bits, void *member)
{
    if (field->type == LOOM_FIELD_SIGNED)
        bits = loom_unzigzag(bits);
    else if (field->type != LOOM_FIELD_UNSIGNED && field->type != LOOM_FIELD_REAL)
        return -EBADMSG;
    memcpy(member, &bits, sizeof bits);
    return 0;
}

static int get_bytes(const struct loom_field *field, struct loom_cursor in, void *member)
{
    const char *text = (const char *)in.at;
    size_t length = (size_t)(in.end - in.at);
    if (field->type == LOOM_FIELD_TEXT) {
        char **slot = member;
        free(*slot);
        *slot = strndup(text, length);
        return *slot ? 0 : -ENOMEM;
    }
    if (field->type == LOOM_FIELD_TEXTS)
        return loom_strings_add(member, text, length) ? 0 : -ENOMEM;
    if (field->type == LOOM_FIELD_STRUCT)
        return get_fields(in, field->items, member);
    if (field->type != LOOM_FIELD_ITEMS)
        return -EBADMSG;
    void *item = loom_list_add(member, field->items->size);
    return item ? get_fields(in, field->items, item) : -ENOMEM;
}

static int get_fields(struct loom_cursor in, const struct loom_schema *schema, void *object)
{
    int status = 0;
    while (status == 0 && in.at < in.end) {
        uint64_t key = loom_varint_get(&in);
        uint64_t number = loom_varint_get(&in);
        bool has_bytes = (key & 7) == WIRE_BYTES;
        if (in.failed || (has_bytes ? number > (size_t)(in.end - in.at) : (key & 7) != WIRE_VARINT))
            return -EBADMSG;
        struct loom_cursor bytes = {in.at, in.at + (has_bytes ? number : 0), false};
        in.at = bytes.end;

        const struct loom_field *field = schema->fields;
        while (field->tag && field->tag != key >> 3)
            field++;
        void *member = (char *)object + field->offset;
        if (field->tag)
            status =
                has_bytes ? get_bytes(field, bytes, member) : get_number(field, number, member);
    }
    return status;
}

/* Recordings of the first release have their command lines as they were typed. */
static int mask_fields(const struct loom_schema *schema, void *object)
{
    for (const struct loom_field *field = schema->fields; field->tag; field++) {
        if (!field->is_masked)
            continue;
        struct loom_list *texts = (void *)((char *)object + field->offset);
        struct loom_list masked = {0};
        bool has_room = loom_mask_command(texts, &masked);
        loom_strings_free(texts);
        *texts = masked;
        if (!has_room)
            return -ENOMEM;
    }
    return 0;
}

int loom_get_record(const struct loom_frame *frame, const struct loom_schema *schema, void *object,
                    struct loom_error *error)
{
    loom_schema_clear(schema, object);
    struct loom_cursor in = {frame->payload, frame->payload + frame->size, false};
    int status = get_fields(in, schema, object);
    if (status == 0)
        status = mask_fields(schema, object);
    if (status == 0)
        return 0;
    loom_schema_clear(schema, object);
    if (status == -ENOMEM)
        return loom_fail_memory(error);
    return loom_fail(error, LOOM_FAULT_STREAM, EBADMSG, "A record of kind %u is malformed.",
                     frame->kind);
}
