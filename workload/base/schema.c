#include "workload/base/schema.h"

#include <stdlib.h>
#include <string.h>

#include "workload/base/containers.h"

void loom_schema_clear(const struct loom_schema *schema, void *object)
{
    for (const struct loom_field *field = schema->fields; field->tag; field++) {
        void *member = (char *)object + field->offset;
        if (field->type == LOOM_FIELD_TEXT) {
            free(*(char **)member);
        } else if (field->type == LOOM_FIELD_TEXTS) {
            loom_strings_free(member);
        } else if (field->type == LOOM_FIELD_STRUCT) {
            loom_schema_clear(field->items, member);
        } else if (field->type == LOOM_FIELD_ITEMS) {
            struct loom_list *list = member;
            for (size_t i = 0; i < list->count; i++)
                loom_schema_clear(field->items, (char *)list->items + i * field->items->size);
            loom_list_free(list);
        }
    }
    memset(object, 0, schema->size);
}
