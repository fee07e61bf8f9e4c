#include "workload/probe/mappings.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "workload/base/files.h"

static bool take_line(char *line, uintptr_t address, struct loom_own_mapping *mapping)
{
    char *rest;
    mapping->start = strtoul(line, &rest, 16);
    if (address < mapping->start || address >= strtoul(rest + 1, NULL, 16))
        return false;
    const char *path = strchr(line, '/');
    snprintf(mapping->path, sizeof mapping->path, "%s", path ? path : "");
    return true;
}

/* A FILE would come from the program's malloc(). */
bool loom_own_mapping_find(uintptr_t address, struct loom_own_mapping *mapping)
{
    char text[2 * PATH_MAX];
    size_t size = 0;
    bool is_found = false;
    int file = open("/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    for (ssize_t got; !is_found && (got = read(file, text + size, sizeof text - size)) > 0;) {
        char *line = text;
        char *limit = text + size + got;
        for (char *end; !is_found && (end = memchr(line, '\n', (size_t)(limit - line)));
             line = end + 1) {
            *end = '\0';
            is_found = take_line(line, address, mapping);
        }
        size = (size_t)(limit - line);
        memmove(text, line, size);
    }
    loom_close(&file);
    return is_found;
}
