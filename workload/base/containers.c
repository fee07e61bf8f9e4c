#include "workload/base/containers.h"

#include <stdlib.h>
#include <string.h>

uint8_t *loom_bytes_reserve(struct loom_bytes *bytes, size_t extra)
{
    if (bytes->failed)
        return NULL;
    if (!bytes->data || extra > bytes->capacity - bytes->size) {
        size_t capacity = bytes->size + extra + bytes->size / 2 + 256;
        uint8_t *data = realloc(bytes->data, capacity);
        if (!data) {
            bytes->failed = true;
            return NULL;
        }
        bytes->data = data;
        bytes->capacity = capacity;
    }
    return bytes->data + bytes->size;
}

void loom_bytes_append(struct loom_bytes *bytes, const void *data, size_t size)
{
    uint8_t *room = size ? loom_bytes_reserve(bytes, size) : NULL;
    if (room) {
        memcpy(room, data, size);
        bytes->size += size;
    }
}

void loom_bytes_drop_front(struct loom_bytes *bytes, size_t size)
{
    bytes->size -= size;
    if (size && bytes->size)
        memmove(bytes->data, bytes->data + size, bytes->size);
}

void loom_bytes_free(struct loom_bytes *bytes)
{
    free(bytes->data);
    *bytes = (struct loom_bytes){0};
}

void *loom_list_add(struct loom_list *list, size_t item_size)
{
    /* The capacity needs no field: it doubles whenever the count reaches a power of two. */
    size_t count = list->count;
    if ((count & (count - 1)) == 0) {
        void *items = reallocarray(list->items, 2 * count + 2, item_size);
        if (!items)
            return NULL;
        list->items = items;
    }
    list->count++;
    return memset((char *)list->items + count * item_size, 0, 2 * item_size);
}

void loom_list_free(struct loom_list *list)
{
    free(list->items);
    *list = (struct loom_list){0};
}

bool loom_strings_add(struct loom_list *strings, const char *text, size_t length)
{
    char *copy = strndup(text, length);
    char **slot = copy ? loom_list_add(strings, sizeof *slot) : NULL;
    if (!slot) {
        free(copy);
        return false;
    }
    *slot = copy;
    return true;
}

void loom_strings_free(struct loom_list *strings)
{
    LOOM_EACH(char *, text, *strings)
        free(*text);
    loom_list_free(strings);
}
