#include "workload/export/otf2/communicators.h"

#include <stdlib.h>
#include <string.h>

enum { LOCATIONS_GROUP, SELF_GROUP, FIRST_GROUP };

/* Every rank's MPI_COMM_SELF is one communicator in OTF2, so they all get this identity. */
#define SELF 0

struct communicator {
    char *name;
    OTF2_GroupRef group;
    OTF2_GroupRef remote; /* undefined unless it is an intercommunicator */
    OTF2_CommRef parent;
};

static bool are_in_world(const struct loom_list *ranges, int64_t size)
{
    LOOM_EACH(const struct loom_rank_range, range, *ranges) {
        int64_t last = range->first + (int64_t)(range->count - 1) * range->step;
        if (range->first < 0 || range->first >= size || last < 0 || last >= size)
            return false;
    }
    return true;
}

static OTF2_GroupRef group_of(struct loom_otf2_communicators *all, struct loom_exporter *exporter,
                              const struct loom_list *ranges)
{
    uint64_t key = 0;
    LOOM_EACH(const struct loom_rank_range, range, *ranges)
        key = loom_blend(loom_blend(loom_blend(key, (uint64_t)range->first), range->count),
                         (uint64_t)range->step);
    size_t size = ranges->count * sizeof(struct loom_rank_range);
    size_t place;
    for (; (place = loom_map_get(&all->groups_by_hash, key)) != LOOM_ABSENT; key++) {
        const struct loom_bytes *group = LOOM_AT(struct loom_bytes, all->groups, place);
        if (group->size == size && memcmp(group->data, ranges->items, size) == 0)
            return (OTF2_GroupRef)(FIRST_GROUP + place);
    }
    place = all->groups.count;
    struct loom_bytes *group = loom_list_add(&all->groups, sizeof *group);
    if (group)
        loom_bytes_append(group, ranges->items, size);
    loom_exporter_require(exporter, group && !group->failed &&
                                        loom_map_set(&all->groups_by_hash, key, place));
    return (OTF2_GroupRef)(FIRST_GROUP + place);
}

static OTF2_CommRef unify(struct loom_otf2_communicators *all, struct loom_exporter *exporter,
                          const struct loom_communicators *known,
                          const struct loom_known_communicator *one)
{
    const struct loom_communicator *record = &one->record;
    bool is_self = one->size == 1 && record->name && strcmp(record->name, "MPI_COMM_SELF") == 0;
    uint64_t identity = is_self ? SELF : record->identity;
    size_t place = loom_map_get(&all->by_identity, identity);
    if (place != LOOM_ABSENT)
        return (OTF2_CommRef)place;
    if (exporter->rank_numbers.count || !are_in_world(&record->members, exporter->rank_count) ||
        !are_in_world(&record->remote, exporter->rank_count) ||
        (one->remote_size && OTF2_VERSION_MAJOR < 3))
        return OTF2_UNDEFINED_COMM;

    const struct loom_known_communicator *parent = loom_communicators_find(known, record->parent);
    /* The two sides of a new intercommunicator come from different parents. */
    bool has_parent = parent && (!one->remote_size || parent->remote_size);
    place = all->list.count;
    struct communicator *added = loom_list_add(&all->list, sizeof *added);
    if (!loom_exporter_require(exporter, added))
        return OTF2_UNDEFINED_COMM;
    *added = (struct communicator){
        .name = strdup(record->name ? record->name : ""),
        .group = is_self ? SELF_GROUP : group_of(all, exporter, &record->members),
        .remote =
            one->remote_size ? group_of(all, exporter, &record->remote) : OTF2_UNDEFINED_GROUP,
        .parent = has_parent ? loom_otf2_communicator(all, known, parent) : OTF2_UNDEFINED_COMM,
    };
    loom_exporter_require(exporter,
                          added->name && loom_map_set(&all->by_identity, identity, place));
    return (OTF2_CommRef)place;
}

void loom_otf2_communicators_learn(struct loom_otf2_communicators *all,
                                   struct loom_exporter *exporter,
                                   const struct loom_communicators *known)
{
    while (all->of_process.count < known->list.count && !exporter->error.code) {
        OTF2_CommRef id =
            unify(all, exporter, known,
                  LOOM_AT(struct loom_known_communicator, known->list, all->of_process.count));
        OTF2_CommRef *place = loom_list_add(&all->of_process, sizeof *place);
        if (loom_exporter_require(exporter, place))
            *place = id;
    }
}

static void write_group(struct loom_archive *archive, OTF2_GroupRef id, OTF2_GroupType type,
                        const struct loom_rank_range *ranges, size_t count)
{
    struct loom_bytes members = {0};
    for (size_t i = 0; i < count; i++)
        for (int64_t j = 0; j < (int64_t)ranges[i].count; j++)
            loom_bytes_append(&members, &(int64_t){ranges[i].first + j * ranges[i].step},
                              sizeof(uint64_t));
    if (loom_exporter_require(archive->exporter, !members.failed))
        LOOM_DEFINE(archive, Group, id, 0, type, OTF2_PARADIGM_MPI, OTF2_GROUP_FLAG_NONE,
                    (uint32_t)(members.size / sizeof(uint64_t)), (const void *)members.data);
    loom_bytes_free(&members);
}

void loom_otf2_communicators_write(const struct loom_otf2_communicators *all,
                                   struct loom_archive *archive)
{
    if (!all->list.count)
        return;
    write_group(archive, LOCATIONS_GROUP, OTF2_GROUP_TYPE_COMM_LOCATIONS,
                &(struct loom_rank_range){0, archive->exporter->rank_count, 1}, 1);
    write_group(archive, SELF_GROUP, OTF2_GROUP_TYPE_COMM_SELF, NULL, 0);
    uint32_t id = FIRST_GROUP;
    LOOM_EACH(struct loom_bytes, group, all->groups)
        write_group(archive, id++, OTF2_GROUP_TYPE_COMM_GROUP, (const void *)group->data,
                    group->size / sizeof(struct loom_rank_range));
    id = 0;
    LOOM_EACH(struct communicator, one, all->list) {
        OTF2_StringRef name = loom_archive_string(archive, one->name);
        if (one->remote == OTF2_UNDEFINED_GROUP)
            LOOM_DEFINE(archive, Comm, id, name, one->group,
                        one->parent LOOM_AND_SINCE_3(OTF2_COMM_FLAG_NONE));
#if OTF2_VERSION_MAJOR >= 3
        else
            LOOM_DEFINE(archive, InterComm, id, name, one->group, one->remote, one->parent,
                        OTF2_COMM_FLAG_NONE);
#endif
        id++;
    }
}

void loom_otf2_communicators_free(struct loom_otf2_communicators *all)
{
    LOOM_EACH(struct communicator, one, all->list)
        free(one->name);
    LOOM_EACH(struct loom_bytes, group, all->groups)
        loom_bytes_free(group);
    loom_list_free(&all->list);
    loom_list_free(&all->groups);
    loom_list_free(&all->of_process);
    loom_map_free(&all->by_identity);
    loom_map_free(&all->groups_by_hash);
}
