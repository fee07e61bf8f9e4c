/* Which names of options, variables, headers and parameters stand for a credential. */
#ifndef LOOM_BASE_CREDENTIALS_H
#define LOOM_BASE_CREDENTIALS_H

#include <stdbool.h>
#include <stddef.h>

#define LOOM_MASK "***"

/* How a value is given to its name. */
enum loom_binding {
    LOOM_BINDING_JOINED, /* by = or : */
    LOOM_BINDING_APART,  /* as the next word, which is no value at all if the name is a switch's */
    LOOM_BINDING_QUERY,  /* in a URL's query */
};

/* Neither text needs a NUL. */
bool loom_is_credential(const char *name, size_t name_size, enum loom_binding binding,
                        const char *value, size_t value_size);

/* Whether the text is one of `words`, which are separated by spaces, in any letter case. */
bool loom_is_among(const char *text, size_t size, const char *words);

#endif
