#include "workload/stacks/address_space.h"

#include <errno.h>

#include "workload/base/process.h"

static size_t count_of(const struct loom_address_space *space)
{
    return space->mappings.size / sizeof(struct loom_mapping);
}

/* The index of the first that ends after `address`. */
static size_t search(const struct loom_address_space *space, uint64_t address)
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

struct loom_mapping *loom_address_space_find(const struct loom_address_space *space,
                                             uint64_t address)
{
    struct loom_mapping *all = (void *)space->mappings.data;
    size_t index = search(space, address);
    return index < count_of(space) && all[index].start <= address ? &all[index] : NULL;
}

static void put(struct loom_address_space *space, const struct loom_mapping *mapped)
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
    pieces[used++] = *mapped;
    if (first < after && all[after - 1].end > mapped->end) {
        pieces[used] = all[after - 1];
        pieces[used].offset += mapped->end - pieces[used].start;
        pieces[used++].start = mapped->end;
    }
    memmove(all + first + used, all + after, (count - after) * sizeof *all);
    memcpy(all + first, pieces, used * sizeof *all);
    space->mappings.size = (count - (after - first) + used) * sizeof *all;
}

static bool is_file(const struct loom_image *image)
{
    return image && image->is_elf;
}

static struct loom_mapping mapping_of(struct loom_image_cache *cache,
                                      const struct loom_mapped_file *mapped)
{
    struct loom_image *image = loom_image_cache_find(cache, mapped);
    return (struct loom_mapping){mapped->start,
                                 mapped->end,
                                 mapped->offset,
                                 image,
                                 image && image->fd < 0 ? mapped->inode : 0,
                                 mapped->generation};
}

/* Puts the part of `whole` that `origin` overlaps. */
static void put_moved(struct loom_address_space *space, const struct loom_mapping *whole,
                      struct loom_origin origin)
{
    struct loom_mapping part = *whole;
    part.start = origin.start > whole->start ? origin.start : whole->start;
    part.end = origin.end < whole->end ? origin.end : whole->end;
    part.offset += part.start - whole->start;
    part.origin = origin;
    if (origin.image)
        put(space, &part);
}

/* Lists the text that `mapping` is about to take the place of. */
static void find_origins(const struct loom_address_space *space, const struct loom_mapping *mapping,
                         struct loom_list *origins)
{
    const struct loom_mapping *all = (const void *)space->mappings.data;
    for (size_t i = search(space, mapping->start);
         i < count_of(space) && all[i].start < mapping->end; i++) {
        struct loom_origin origin = all[i].origin;
        if (is_file(all[i].image))
            origin = (struct loom_origin){all[i].image, all[i].start, all[i].end, all[i].offset,
                                          all[i].image == space->program};
        struct loom_origin *slot = origin.image ? loom_list_add(origins, sizeof *slot) : NULL;
        if (slot)
            *slot = origin;
    }
}

static void recover(struct loom_mapping *mapping, struct loom_image_cache *cache,
                    const struct loom_mapped_file *mapped)
{
    struct loom_image *image = loom_image_cache_recover(cache, mapped);
    if (image)
        *mapping = (struct loom_mapping){mapping->start, mapping->end, mapping->offset, image};
}

void loom_address_space_map(struct loom_address_space *space, struct loom_image_cache *cache,
                            const struct loom_mapped_file *mapped)
{
    struct loom_mapping mapping = mapping_of(cache, mapped);
    struct loom_list origins = {0};
    /* Now, as the process may not last until its first sample is read. */
    const struct loom_mapping *earlier = loom_address_space_find(space, mapping.start);
    if (mapping.missing_inode && !(earlier && earlier->image == space->program))
        recover(&mapping, cache, mapped);
    if (!is_file(mapping.image))
        find_origins(space, &mapping, &origins);
    if (!count_of(space)) /* The kernel maps it first. */
        space->program = mapping.image;
    put(space, &mapping);
    LOOM_EACH(struct loom_origin, origin, origins)
        put_moved(space, &mapping, *origin);
    loom_list_free(&origins);
}

int loom_address_space_read(struct loom_address_space *space, struct loom_image_cache *cache,
                            int pid, int tid)
{
    struct loom_list maps = {0};
    int status = loom_maps_read(&maps, pid, tid);
    if (!maps.count)
        return status < 0 ? status : -ESRCH;
    struct loom_origin program = loom_moved_program(cache, pid, tid);
    space->program = program.image;
    loom_mounts_visit(&cache->mounts, tid);
    LOOM_EACH(const struct loom_mapped_file, mapped, maps) {
        if (mapped->is_data)
            continue;
        struct loom_mapping mapping = mapping_of(cache, mapped);
        put(space, &mapping);
        if (is_file(mapping.image))
            continue;
        put_moved(space, &mapping, loom_moved_library(cache, &maps, mapped));
        put_moved(space, &mapping, program);
    }
    loom_maps_free(&maps);
    return 0;
}

/* For a process whose memory can't be read: whether the rest of the library is still around it. */
static bool is_still_loaded(const struct loom_origin *origin, struct loom_image_cache *cache,
                            int pid, int tid, uint64_t address)
{
    struct loom_list maps = {0};
    loom_maps_read(&maps, pid, tid);
    const struct loom_mapped_file *mapped = loom_maps_find(&maps, address);
    struct loom_origin now =
        mapped ? loom_moved_library(cache, &maps, mapped) : (struct loom_origin){0};
    loom_maps_free(&maps);
    return now.is_loaded && now.image == origin->image &&
           now.start - now.offset == origin->start - origin->offset;
}

static bool is_moved(const struct loom_origin *origin, struct loom_image_cache *cache, int pid,
                     int tid, uint64_t address)
{
    enum loom_likeness likeness = loom_moved_compare(origin, tid, address);
    if (likeness != LOOM_LIKENESS_UNKNOWN)
        return likeness == LOOM_LIKENESS_SAME;
    return origin->is_loaded || is_still_loaded(origin, cache, pid, tid, address);
}

void loom_mapping_settle(struct loom_mapping *mapping, struct loom_image_cache *cache, int pid,
                         int tid, uint64_t address)
{
    struct loom_origin origin = mapping->origin;
    tid = loom_living_thread(pid, tid);
    /* Two libraries may begin with the same page, so a file of its own comes first. */
    if (mapping->missing_inode && !origin.is_loaded)
        recover(mapping, cache,
                &(struct loom_mapped_file){.pid = pid,
                                           .start = address,
                                           .inode = mapping->missing_inode,
                                           .generation = mapping->generation,
                                           .tid = tid});
    if (mapping->origin.image && is_moved(&origin, cache, pid, tid, address)) {
        mapping->image = origin.image;
        mapping->offset = origin.offset + (mapping->start - origin.start);
    }
    mapping->missing_inode = 0;
    mapping->origin.image = NULL;
}
