#include "workload/probe/perfloom.h"

#include <string.h>

#include "workload/probe/probe.h"

LOOM_EXPORT void perfloom_region_begin(const char *name)
{
    if (loom_probe_is_active())
        loom_probe_mark(LOOM_MARK_BEGIN, name ? name : "");
}

LOOM_EXPORT void perfloom_region_end(const char *name)
{
    if (loom_probe_is_active())
        loom_probe_mark(LOOM_MARK_CHECKED_END, name);
}

/* Fortran passes the length apart, and pads with blanks. Older compilers pass it as an int. */
static void mark_fortran(enum loom_mark mark, const char *name, unsigned length)
{
    if (!loom_probe_is_active())
        return;
    char text[LOOM_MAX_REGION_NAME + 2];
    while (length && name[length - 1] == ' ')
        length--;
    if (length >= sizeof text)
        length = sizeof text - 1;
    memcpy(text, name, length);
    text[length] = '\0';
    loom_probe_mark(mark, text);
}

LOOM_EXPORT void perfloom_region_begin_(const char *name, unsigned length)
{
    mark_fortran(LOOM_MARK_BEGIN, name, length);
}

LOOM_EXPORT void perfloom_region_end_(const char *name, unsigned length)
{
    mark_fortran(LOOM_MARK_CHECKED_END, name, length);
}
