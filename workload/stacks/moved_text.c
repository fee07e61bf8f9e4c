#include "workload/stacks/moved_text.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "workload/base/files.h"

#define SMALLEST_PAGE 4096

/* The pieces into which moving may have cut a library, up to its next mapping of the file. */
#define MOST_PIECES 8

/* `base` is where the start of the file was loaded. */
static struct loom_origin text_of(struct loom_image *image, uint64_t base)
{
    const struct loom_list *segments = loom_image_segments(image);
    const struct loom_segment *first = segments->items;
    const struct loom_segment *text = NULL;
    LOOM_EACH(const struct loom_segment, segment, *segments)
        if (segment->is_code && (!text || segment->size > text->size))
            text = segment;
    if (!text)
        return (struct loom_origin){0};
    uint64_t start = base - (first->address - first->offset) + text->address;
    return (struct loom_origin){image, start, start + text->size, text->offset, true};
}

static uint64_t entry_point(int tid)
{
    char path[32];
    Elf64_auxv_t pairs[64];
    snprintf(path, sizeof path, "/proc/%d/auxv", tid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, pairs, sizeof pairs);
    loom_close(&fd);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *pairs; i++)
        if (pairs[i].a_type == AT_ENTRY)
            return pairs[i].a_un.a_val;
    return 0;
}

/* All of it may have been moved, so that no mapping tells of its file. */
struct loom_origin loom_moved_program(struct loom_image_cache *cache, int pid, int tid)
{
    char link[32], path[PATH_MAX] = "";
    struct stat file;
    snprintf(link, sizeof link, "/proc/%d/exe", tid);
    uint64_t entry = entry_point(tid);
    if (!entry || readlink(link, path, sizeof path - 1) < 0 || stat(link, &file) < 0)
        return (struct loom_origin){0};
    struct loom_mapped_file mapped = {
        .pid = pid, .inode = file.st_ino, .path = path, .device = file.st_dev, .tid = tid};
    struct loom_image *image = loom_image_cache_find(cache, &mapped);
    const struct loom_segment *first = image ? loom_image_segments(image)->items : NULL;
    if (!first || image->is_foreign)
        return (struct loom_origin){0};
    return text_of(image, entry - image->entry + first->address - first->offset);
}

/* Of the file that `part` maps, if its start was loaded at `base`. It must overlap `mapped`. */
static struct loom_origin text_beside(struct loom_image_cache *cache,
                                      const struct loom_mapped_file *mapped,
                                      const struct loom_mapped_file *part, uint64_t base)
{
    struct loom_image *image = part->is_shared ? NULL : loom_image_cache_find(cache, part);
    struct loom_origin text = image ? text_of(image, base) : (struct loom_origin){0};
    return text.start < mapped->end && text.end > mapped->start ? text : (struct loom_origin){0};
}

/* The nearest mapping of a file, in the direction `step`, with no gap on the way. */
static const struct loom_mapped_file *neighbour(const struct loom_list *maps,
                                                const struct loom_mapped_file *from, int step)
{
    const struct loom_mapped_file *first = maps->items, *last = first + maps->count - 1;
    for (int i = 0; i < MOST_PIECES && from != (step < 0 ? first : last); i++) {
        const struct loom_mapped_file *next = from + step;
        if (next->end != from->start && next->start != from->end)
            break;
        if (next->inode && (next->is_data || !next->path[loom_path_length(next->path)]))
            return next;
        from = next;
    }
    return NULL;
}

struct loom_origin loom_moved_library(struct loom_image_cache *cache, const struct loom_list *maps,
                                      const struct loom_mapped_file *mapped)
{
    struct loom_origin text = {0};
    const struct loom_mapped_file *below = neighbour(maps, mapped, -1);
    const struct loom_mapped_file *head = below ? loom_maps_head(maps, below) : NULL;
    if (head)
        text = text_beside(cache, mapped, head, head->start);
    if (text.image)
        return text;
    /* Where text and headers are one segment, the start of the file has been moved too. */
    const struct loom_mapped_file *above = neighbour(maps, mapped, 1);
    if (above && above->offset)
        text = text_beside(cache, mapped, above, mapped->start);
    text.is_loaded = false;
    return text;
}

enum loom_likeness loom_moved_compare(const struct loom_origin *origin, int tid, uint64_t address)
{
    uint64_t page = address / SMALLEST_PAGE * SMALLEST_PAGE;
    uint64_t start = page > origin->start ? page : origin->start;
    uint64_t end = page + SMALLEST_PAGE < origin->end ? page + SMALLEST_PAGE : origin->end;
    /* A mapping has whole pages, of which a program may copy no more than the segment. */
    uint64_t offset = origin->offset + (address - origin->start);
    LOOM_EACH(const struct loom_segment, segment, *loom_image_segments(origin->image)) {
        uint64_t before = offset - segment->offset;
        if (before < segment->size && before < address - start)
            start = address - before;
        if (before < segment->size && segment->size - before < end - address)
            end = address + (segment->size - before);
    }
    return loom_memory_compare(tid, start, origin->image->fd, offset - (address - start),
                               end - start);
}
