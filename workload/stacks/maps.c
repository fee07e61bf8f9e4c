#include "workload/stacks/maps.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#define DELETED " (deleted)"

size_t loom_path_length(const char *path)
{
    size_t length = strlen(path);
    size_t shorter = length - strlen(DELETED);
    return length > strlen(DELETED) && strcmp(path + shorter, DELETED) == 0 ? shorter : length;
}

/* START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH */
bool loom_parse_mapping(char *line, struct loom_mapped_file *mapped)
{
    char *at;
    mapped->start = strtoull(line, &at, 16);
    mapped->end = *at == '-' ? strtoull(at + 1, &at, 16) : 0;
    if (strnlen(at, 6) < 6)
        return false;
    mapped->is_data = at[3] != 'x';
    mapped->is_shared = at[4] == 's';
    mapped->offset = strtoull(at + 6, &at, 16);
    unsigned high = (unsigned)strtoul(at, &at, 16);
    mapped->device = makedev(high, *at == ':' ? (unsigned)strtoul(at + 1, &at, 16) : 0);
    mapped->inode = strtoull(at, &at, 10);
    at[strcspn(at, "\n")] = '\0';
    mapped->path = at + strspn(at, " ");
    return true;
}

int loom_maps_read(struct loom_list *maps, int pid, int tid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/maps", pid, tid);
    FILE *file = fopen(path, "re");
    if (!file)
        return -errno;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        struct loom_mapped_file mapped = {.pid = pid, .tid = tid};
        char *copy = loom_parse_mapping(line, &mapped) ? strdup(mapped.path) : NULL;
        struct loom_mapped_file *slot = copy ? loom_list_add(maps, sizeof *slot) : NULL;
        mapped.path = copy;
        if (slot)
            *slot = mapped;
        else
            free(copy);
    }
    free(line);
    fclose(file);
    return 0;
}

const struct loom_mapped_file *loom_maps_find(const struct loom_list *maps, uint64_t address)
{
    LOOM_EACH(const struct loom_mapped_file, mapped, *maps)
        if (address >= mapped->start && address < mapped->end)
            return mapped;
    return NULL;
}

const struct loom_mapped_file *loom_maps_head(const struct loom_list *maps,
                                              const struct loom_mapped_file *mapped)
{
    const struct loom_mapped_file *all = maps->items;
    for (size_t i = (size_t)(mapped - all) + 1; i--;) {
        if (all[i].inode != mapped->inode || all[i].device != mapped->device || all[i].offset)
            continue;
        /* lld lets several segments share the file's first page. */
        while (i && all[i - 1].inode == mapped->inode && all[i - 1].device == mapped->device &&
               !all[i - 1].offset && all[i - 1].end == all[i].start)
            i--;
        return &all[i];
    }
    return NULL;
}

void loom_maps_free(struct loom_list *maps)
{
    LOOM_EACH(struct loom_mapped_file, mapped, *maps)
        free((char *)mapped->path);
    loom_list_free(maps);
}
