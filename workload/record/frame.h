/* The framing of the record stream, which docs/format.md specifies. */
#ifndef LOOM_RECORD_FRAME_H
#define LOOM_RECORD_FRAME_H

#include "workload/base/containers.h"
#include "workload/base/error.h"

#define LOOM_MAGIC "PERFLOOM"
#define LOOM_FORMAT_VERSION 1
#define LOOM_PREAMBLE_SIZE 12
#define LOOM_FRAME_OVERHEAD 12
#define LOOM_MAX_PAYLOAD (16 << 20)

struct loom_frame {
    unsigned kind;
    const uint8_t *payload; /* borrowed until the next loom_reader_feed() */
    size_t size;
};

/* Appends the magic and the version, with which every stream starts. */
void loom_put_preamble(struct loom_bytes *out);

/* Whatever is appended between these two calls is the record's payload. */
size_t loom_frame_begin(struct loom_bytes *out);
void loom_frame_end(struct loom_bytes *out, size_t begin, unsigned kind);

void loom_put_frame(struct loom_bytes *out, unsigned kind, const void *payload, size_t size);

/* Steps through the records that the functions above put into `records`, from `*at` on. */
bool loom_next_own_frame(const struct loom_bytes *records, size_t *at, struct loom_frame *frame);

/* Finds the records in a stream that arrives in pieces of any size. Ready for use when zeroed. */
struct loom_reader {
    struct loom_bytes pending;
    size_t consumed; /* of `pending` */
    uint64_t offset; /* of the next record, in the stream */
    bool is_too_new; /* its version is one that this release can't read */
};

void loom_reader_feed(struct loom_reader *reader, const void *data, size_t size);

/* Returns 1 with the next whole record, 0 when it needs more bytes, or -errno. */
int loom_reader_next(struct loom_reader *reader, struct loom_frame *frame,
                     struct loom_error *error);

/* After damage: the next call looks for a record one byte further on. In a stream of a newer
 * version it finds none, as they may mean something else there. */
void loom_reader_skip_byte(struct loom_reader *reader);

void loom_reader_free(struct loom_reader *reader);

#endif
