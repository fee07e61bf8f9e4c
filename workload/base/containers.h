/* Growable arrays. Each is ready for use when zeroed, and zeroed again when freed. */
#ifndef LOOM_BASE_CONTAINERS_H
#define LOOM_BASE_CONTAINERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LOOM_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Bytes. A failed allocation sticks, so a writer checks once, after its last append. */
struct loom_bytes {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool failed;
};

/* Returns room for `extra` bytes after the last one, or NULL. The caller adds to `size`. */
uint8_t *loom_bytes_reserve(struct loom_bytes *bytes, size_t extra);
void loom_bytes_append(struct loom_bytes *bytes, const void *data, size_t size);
void loom_bytes_drop_front(struct loom_bytes *bytes, size_t size);
void loom_bytes_free(struct loom_bytes *bytes);

/* Items of one size. A zeroed item follows the last, which makes a list of strings an argv. */
struct loom_list {
    void *items;
    size_t count;
};

/* Appends a zeroed item and returns it, or NULL. Pointers to earlier items become invalid. */
void *loom_list_add(struct loom_list *list, size_t item_size);
void loom_list_free(struct loom_list *list);

/* A list of strings owns copies of them. */
bool loom_strings_add(struct loom_list *strings, const char *text, size_t length);
void loom_strings_free(struct loom_list *strings);

/* Declares `item`, a pointer to each `type` in `list` in turn. */
#define LOOM_EACH(type, item, list)                                                                \
    for (type *item = (type *)(list).items; item && item < (type *)(list).items + (list).count;    \
         item++)

#define LOOM_AT(type, list, index) ((type *)(list).items + (index))

#endif
