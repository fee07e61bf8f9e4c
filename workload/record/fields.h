/* Records whose payload is a struct: tagged fields, so that a reader can skip those it lacks. */
#ifndef LOOM_RECORD_FIELDS_H
#define LOOM_RECORD_FIELDS_H

#include "workload/base/schema.h"
#include "workload/record/frame.h"

/* Appends `object` as a payload. */
void loom_put_fields(struct loom_bytes *out, const struct loom_schema *schema, const void *object);

/* Appends `object` as a whole record. */
void loom_put_record(struct loom_bytes *out, unsigned kind, const struct loom_schema *schema,
                     const void *object);

/* Replaces `object`, which is zeroed or came from an earlier call. The caller frees it with
 * loom_schema_clear(). After a failure it is zeroed. */
int loom_get_record(const struct loom_frame *frame, const struct loom_schema *schema, void *object,
                    struct loom_error *error);

#endif
