/* A description of a plain struct, from which it is encoded, decoded, freed and given to Python. */
#ifndef LOOM_BASE_SCHEMA_H
#define LOOM_BASE_SCHEMA_H

#include <stdbool.h>
#include <stddef.h>

enum loom_field_type {
    LOOM_FIELD_UNSIGNED, /* uint64_t */
    LOOM_FIELD_SIGNED,   /* int64_t */
    LOOM_FIELD_REAL,     /* double */
    LOOM_FIELD_TEXT,     /* char *, which may be NULL */
    LOOM_FIELD_TEXTS,    /* struct loom_list of char * */
    LOOM_FIELD_ITEMS,    /* struct loom_list of the struct that `items` describes */
    LOOM_FIELD_STRUCT,   /* that struct itself */
};

struct loom_field {
    unsigned tag; /* part of the stream format: never changed, never reused */
    enum loom_field_type type;
    const char *name;
    size_t offset;
    const struct loom_schema *items;
    bool is_masked; /* a command line, whose credentials are neither encoded nor decoded */
    bool is_table;  /* items that may be very many, so that Python gets them as columns */
};

struct loom_schema {
    size_t size;
    const struct loom_field *fields; /* ends with a tag of 0 */
};

#define LOOM_FIELD(tag, type, owner, member)                                                       \
    {                                                                                              \
        tag, LOOM_FIELD_##type, #member, offsetof(struct owner, member), NULL                      \
    }

#define LOOM_MASKED(tag, owner, member)                                                            \
    {                                                                                              \
        tag, LOOM_FIELD_TEXTS, #member, offsetof(struct owner, member), NULL, true                 \
    }

#define LOOM_ITEMS(tag, item, owner, member)                                                       \
    {                                                                                              \
        tag, LOOM_FIELD_ITEMS, #member, offsetof(struct owner, member), &item##_schema             \
    }

#define LOOM_TABLE(tag, item, owner, member)                                                       \
    {                                                                                              \
        tag, LOOM_FIELD_ITEMS, #member, offsetof(struct owner, member), &item##_schema, false,     \
            true                                                                                   \
    }

#define LOOM_STRUCT(tag, item, owner, member)                                                      \
    {                                                                                              \
        tag, LOOM_FIELD_STRUCT, #member, offsetof(struct owner, member), &item##_schema            \
    }

/* Defines `owner_schema`. */
#define LOOM_SCHEMA(owner, ...)                                                                    \
    static const struct loom_field owner##_fields[] = {__VA_ARGS__, {0}};                          \
    const struct loom_schema owner##_schema = {sizeof(struct owner), owner##_fields}

/* Frees every text and list in `object`, and zeroes it. */
void loom_schema_clear(const struct loom_schema *schema, void *object);

#endif
