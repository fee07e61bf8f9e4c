#include "workload/record/frame.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <zlib.h>

struct preamble {
    char magic[8];
    uint32_t version;
};

struct head {
    uint32_t size;
    uint16_t kind;
    uint16_t check; /* of the two fields above: it tells a damaged size from a stream cut short */
    uint32_t payload_check;
};

_Static_assert(sizeof(struct preamble) == LOOM_PREAMBLE_SIZE, "the preamble has no padding");
_Static_assert(sizeof(struct head) == LOOM_FRAME_OVERHEAD, "the head has no padding");

static uint32_t checksum(const void *data, size_t size)
{
    return (uint32_t)crc32(0, data, (uInt)size);
}

static uint16_t head_check(const struct head *head)
{
    return htole16((uint16_t)checksum(head, offsetof(struct head, check)));
}

void loom_put_preamble(struct loom_bytes *out)
{
    struct preamble preamble = {.version = htole32(LOOM_FORMAT_VERSION)};
    memcpy(preamble.magic, LOOM_MAGIC, sizeof preamble.magic);
    loom_bytes_append(out, &preamble, sizeof preamble);
}

size_t loom_frame_begin(struct loom_bytes *out)
{
    size_t begin = out->size;
    loom_bytes_append(out, &(struct head){0}, sizeof(struct head));
    return begin;
}

void loom_frame_end(struct loom_bytes *out, size_t begin, unsigned kind)
{
    if (out->failed)
        return;
    size_t size = out->size - begin - sizeof(struct head);
    struct head head = {
        .size = htole32((uint32_t)size),
        .kind = htole16((uint16_t)kind),
        .payload_check = htole32(checksum(out->data + begin + sizeof head, size)),
    };
    head.check = head_check(&head);
    memcpy(out->data + begin, &head, sizeof head);
}

void loom_put_frame(struct loom_bytes *out, unsigned kind, const void *payload, size_t size)
{
    size_t begin = loom_frame_begin(out);
    loom_bytes_append(out, payload, size);
    loom_frame_end(out, begin, kind);
}

bool loom_next_own_frame(const struct loom_bytes *records, size_t *at, struct loom_frame *frame)
{
    struct head head;
    if (records->failed || *at == records->size)
        return false;
    memcpy(&head, records->data + *at, sizeof head);
    *at += sizeof head;
    *frame = (struct loom_frame){le16toh(head.kind), records->data + *at, le32toh(head.size)};
    *at += frame->size;
    return true;
}

void loom_reader_feed(struct loom_reader *reader, const void *data, size_t size)
{
    loom_bytes_drop_front(&reader->pending, reader->consumed);
    reader->consumed = 0;
    loom_bytes_append(&reader->pending, data, size);
}

static void skip(struct loom_reader *reader, size_t size)
{
    reader->consumed += size;
    reader->offset += size;
}

static int read_preamble(struct loom_reader *reader, struct loom_error *error)
{
    size_t size = reader->pending.size;
    size_t compared = size < strlen(LOOM_MAGIC) ? size : strlen(LOOM_MAGIC);
    if (size && memcmp(reader->pending.data, LOOM_MAGIC, compared) != 0)
        return loom_fail(error, LOOM_FAULT_STREAM, EBADMSG,
                         "This is not a perfloom stream: it does not start with PERFLOOM.");
    struct preamble preamble;
    if (size < sizeof preamble)
        return 0;
    memcpy(&preamble, reader->pending.data, sizeof preamble);
    uint32_t version = le32toh(preamble.version);
    reader->is_too_new = version > LOOM_FORMAT_VERSION;
    if (version < 1 || reader->is_too_new)
        return loom_fail(error, LOOM_FAULT_STREAM, EPROTONOSUPPORT,
                         "The stream has format version %" PRIu32 ", and this perfloom reads "
                         "versions 1 to %d. Upgrade it: pip install --upgrade perfloom",
                         version, LOOM_FORMAT_VERSION);
    skip(reader, sizeof preamble);
    return 1;
}

static int damaged(const struct loom_reader *reader, struct loom_error *error)
{
    return loom_fail(error, LOOM_FAULT_STREAM, EBADMSG,
                     "The record at byte %" PRIu64 " is damaged: its checksum does not match.",
                     reader->offset);
}

int loom_reader_next(struct loom_reader *reader, struct loom_frame *frame, struct loom_error *error)
{
    if (reader->pending.failed)
        return loom_fail_memory(error);
    if (reader->offset == 0) {
        int status = read_preamble(reader, error);
        if (status <= 0)
            return status;
    }

    if (reader->is_too_new)
        skip(reader, reader->pending.size - reader->consumed);

    struct head head;
    size_t available = reader->pending.size - reader->consumed;
    if (available < sizeof head)
        return 0;
    const uint8_t *start = reader->pending.data + reader->consumed;
    memcpy(&head, start, sizeof head);
    *frame = (struct loom_frame){le16toh(head.kind), start + sizeof head, le32toh(head.size)};
    if (head.check != head_check(&head) || frame->size > LOOM_MAX_PAYLOAD)
        return damaged(reader, error);
    if (available - sizeof head < frame->size)
        return 0;
    if (le32toh(head.payload_check) != checksum(frame->payload, frame->size))
        return damaged(reader, error);
    skip(reader, sizeof head + frame->size);
    return 1;
}

void loom_reader_skip_byte(struct loom_reader *reader)
{
    skip(reader, 1);
}

void loom_reader_free(struct loom_reader *reader)
{
    loom_bytes_free(&reader->pending);
    *reader = (struct loom_reader){0};
}
