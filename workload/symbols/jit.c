#include "workload/symbols/jit.h"

#include <ctype.h>
#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "workload/symbols/binary.h"

#define MAX_LINE (LOOM_MAX_FUNCTION_NAME + 64)

/* What later lines have left of a symbol. No two pieces overlap. */
struct piece {
    uint64_t first;
    uint64_t last;
    struct loom_jit_symbol *symbol;
};

struct definition {
    struct definition *previous;
    struct loom_jit_symbol symbol;
    char name[];
};

struct loom_jit_map {
    int fd;
    off_t offset;
    void *pieces; /* a tree of tsearch() */
    struct definition *latest;
    size_t line_length;
    char line[MAX_LINE + 1]; /* the start of the line whose end has not been read yet */
};

struct loom_jit_map *loom_jit_map_open(int fd)
{
    struct loom_jit_map *map = calloc(1, sizeof *map);
    if (map)
        map->fd = fd;
    else
        close(fd);
    return map;
}

/* Pieces that overlap are equal, so a search finds any that is in the way. */
static int compare_pieces(const void *left, const void *right)
{
    const struct piece *a = left, *b = right;
    return (a->first > b->last) - (a->last < b->first);
}

static void cover(struct loom_jit_map *map, struct piece wanted)
{
    struct piece *piece = malloc(sizeof *piece);
    if (!piece)
        return;
    *piece = wanted;
    struct piece **found;
    while ((found = tsearch(piece, &map->pieces, compare_pieces)) && *found != piece) {
        struct piece *old = *found;
        if (old->first < wanted.first) {
            struct piece rest = {wanted.last + 1, old->last, old->symbol};
            old->last = wanted.first - 1;
            if (rest.last > wanted.last)
                cover(map, rest);
        } else if (old->last > wanted.last) {
            old->first = wanted.last + 1;
        } else {
            tdelete(old, &map->pieces, compare_pieces);
            free(old);
        }
    }
    if (!found)
        free(piece);
}

/* Takes a hexadecimal number and the blanks after it. */
static bool take_number(const char **text, uint64_t *number)
{
    if (!isxdigit((unsigned char)**text))
        return false;
    char *end;
    errno = 0;
    *number = strtoull(*text, &end, 16);
    *text = end + strspn(end, " \t");
    return errno == 0 && *text != end;
}

static void add_line(struct loom_jit_map *map, const char *text)
{
    uint64_t start, size;
    text += strspn(text, " \t");
    if (!take_number(&text, &start) || !take_number(&text, &size) || size == 0 ||
        size - 1 > UINT64_MAX - start)
        return;
    size_t length = strnlen(text, LOOM_MAX_FUNCTION_NAME - 1);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    struct definition *entry = length ? malloc(sizeof *entry + length + 1) : NULL;
    if (!entry)
        return;
    memcpy(entry->name, text, length);
    entry->name[length] = '\0';
    entry->symbol = (struct loom_jit_symbol){start, size, entry->name, NULL};
    entry->previous = map->latest;
    map->latest = entry;
    cover(map, (struct piece){start, start + (size - 1), &entry->symbol});
}

/* Returns whether a line ended. */
static bool add_text(struct loom_jit_map *map, const char *text, const char *end)
{
    for (bool any = false;; any = true) {
        const char *newline = memchr(text, '\n', (size_t)(end - text));
        size_t length = (size_t)((newline ? newline : end) - text);
        if (length > MAX_LINE - map->line_length)
            length = MAX_LINE - map->line_length;
        memcpy(map->line + map->line_length, text, length);
        map->line_length += length;
        if (!newline)
            return any;
        map->line[map->line_length] = '\0';
        map->line_length = 0;
        add_line(map, map->line);
        text = newline + 1;
    }
}

bool loom_jit_map_update(struct loom_jit_map *map)
{
    struct stat status;
    if (fstat(map->fd, &status) < 0)
        return false;
    if (status.st_size < map->offset) {
        tdestroy(map->pieces, free);
        map->pieces = NULL;
        map->offset = 0;
        map->line_length = 0;
    }
    bool any = false;
    while (map->offset < status.st_size) {
        char text[32768];
        ssize_t size = TEMP_FAILURE_RETRY(pread(map->fd, text, sizeof text, map->offset));
        if (size <= 0)
            break;
        map->offset += size;
        any |= add_text(map, text, text + size);
    }
    return any;
}

struct loom_jit_symbol *loom_jit_map_find(struct loom_jit_map *map, uint64_t address)
{
    struct piece wanted = {address, address, NULL};
    struct piece **found = tfind(&wanted, &map->pieces, compare_pieces);
    return found ? (*found)->symbol : NULL;
}

void loom_jit_map_free(struct loom_jit_map *map)
{
    if (!map)
        return;
    tdestroy(map->pieces, free);
    while (map->latest) {
        struct definition *entry = map->latest;
        map->latest = entry->previous;
        free(entry);
    }
    close(map->fd);
    free(map);
}
