#include "workload/sampler/stacks/space.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static size_t count_of(const struct loom_space *space)
{
    return space->mappings.size / sizeof(struct loom_mapping);
}

/* The index of the first that ends after `address`. */
static size_t search(const struct loom_space *space, uint64_t address)
{
    const struct loom_mapping *all = (const void *)space->mappings.data;
    size_t low = 0;
    for (size_t high = count_of(space); low < high;) {
        size_t middle = (low + high) / 2;
        if (all[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct loom_mapping *loom_space_find(const struct loom_space *space, uint64_t address)
{
    const struct loom_mapping *all = (const void *)space->mappings.data;
    size_t index = search(space, address);
    return index < count_of(space) && all[index].start <= address ? &all[index] : NULL;
}

void loom_space_map(struct loom_space *space, struct loom_library *library,
                    const struct loom_mapped_file *mapped)
{
    struct loom_mapping pieces[3];
    if (mapped->start >= mapped->end || !loom_bytes_reserve(&space->mappings, sizeof pieces))
        return;
    struct loom_mapping *all = (void *)space->mappings.data;
    size_t count = count_of(space);
    size_t first = search(space, mapped->start);
    size_t after = first;
    while (after < count && all[after].start < mapped->end)
        after++;

    size_t used = 0;
    if (first < after && all[first].start < mapped->start) {
        pieces[used] = all[first];
        pieces[used++].end = mapped->start;
    }
    pieces[used++] = (struct loom_mapping){mapped->start, mapped->end, mapped->offset,
                                           loom_library_find(library, mapped)};
    if (first < after && all[after - 1].end > mapped->end) {
        pieces[used] = all[after - 1];
        pieces[used].offset += mapped->end - pieces[used].start;
        pieces[used++].start = mapped->end;
    }
    memmove(all + first + used, all + after, (count - after) * sizeof *all);
    memcpy(all + first, pieces, used * sizeof *all);
    space->mappings.size = (count - (after - first) + used) * sizeof *all;
}

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
bool loom_parse_mapping(char *line, struct loom_mapped_file *mapped)
{
    char *at;
    mapped->start = strtoull(line, &at, 16);
    mapped->end = *at == '-' ? strtoull(at + 1, &at, 16) : 0;
    if (strnlen(at, 6) < 6 || at[3] != 'x')
        return false;
    mapped->offset = strtoull(at + 6, &at, 16);
    at += strspn(at, " ");
    mapped->inode = strtoull(at + strcspn(at, " "), &at, 10);
    at[strcspn(at, "\n")] = '\0';
    mapped->path = at + strspn(at, " ");
    return true;
}

int loom_space_read(struct loom_space *space, struct loom_library *library, int pid, int tid)
{
    char path[64];
    /* The process's own file is empty once its first thread has ended. */
    snprintf(path, sizeof path, "/proc/%d/task/%d/maps", pid, tid);
    FILE *file = fopen(path, "re");
    if (!file)
        return -errno;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        struct loom_mapped_file mapped = {.pid = tid};
        if (loom_parse_mapping(line, &mapped))
            loom_space_map(space, library, &mapped);
    }
    free(line);
    fclose(file);
    return 0;
}
