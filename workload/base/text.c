#include "workload/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Above any CPU or bit number; it keeps a damaged list from taking all memory. */
#define LARGEST_MEMBER 65535

const char *loom_after_prefix(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncasecmp(text, prefix, length) == 0 ? text + length : NULL;
}

char *loom_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}

bool loom_parse_number(const char *text, uint64_t *number)
{
    const char *hexadecimal = loom_after_prefix(text, "0x");
    const char *digits = hexadecimal ? hexadecimal : text;
    if (!*digits || digits[strspn(digits, hexadecimal ? "0123456789abcdefABCDEF" : "0123456789")])
        return false;
    errno = 0;
    *number = strtoull(digits, NULL, hexadecimal ? 16 : 10);
    return errno == 0;
}

bool loom_parse_ranges(const char *text, struct loom_list *members)
{
    while (isdigit((unsigned char)*text)) {
        char *end;
        unsigned long first = strtoul(text, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        if (last < first || last > LARGEST_MEMBER)
            return false;
        for (unsigned long member = first; member <= last; member++) {
            int *slot = loom_list_add(members, sizeof *slot);
            if (!slot)
                return false;
            *slot = (int)member;
        }
        text = end + (*end == ',');
    }
    return *text == '\0';
}

bool loom_ranges_have(const char *text, int wanted)
{
    struct loom_list members = {0};
    bool found = false;
    loom_parse_ranges(text, &members);
    LOOM_EACH(int, member, members)
        found |= *member == wanted;
    loom_list_free(&members);
    return found;
}

void loom_append(char *text, size_t size, const char *format, ...)
{
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, size - used, format, arguments);
    va_end(arguments);
}

uint64_t loom_hash_text(uint64_t hash, const char *text)
{
    for (; text && *text; text++)
        hash = (hash ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
    return hash;
}
