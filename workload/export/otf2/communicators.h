/* The communicators of all ranks, each once, and their groups. An id is a place in a list. */
#ifndef LOOM_EXPORT_OTF2_COMMUNICATORS_H
#define LOOM_EXPORT_OTF2_COMMUNICATORS_H

#include "workload/export/otf2/archive.h"

/* Ready for use when zeroed. */
struct loom_otf2_communicators {
    struct loom_list list;
    struct loom_map by_identity;
    struct loom_list groups; /* struct loom_bytes, of struct loom_rank_range */
    struct loom_map groups_by_hash;
    struct loom_list of_process; /* OTF2_CommRef, for each that the process has defined */
};

/* Takes those that the process has defined since the last time. */
void loom_otf2_communicators_learn(struct loom_otf2_communicators *all,
                                   struct loom_exporter *exporter,
                                   const struct loom_communicators *known);

/* Of one that has been learnt. OTF2_UNDEFINED_COMM if the archive can't express it. */
static inline OTF2_CommRef loom_otf2_communicator(const struct loom_otf2_communicators *all,
                                                  const struct loom_communicators *known,
                                                  const struct loom_known_communicator *one)
{
    size_t place = (size_t)(one - LOOM_AT(struct loom_known_communicator, known->list, 0));
    return place < all->of_process.count ? *LOOM_AT(OTF2_CommRef, all->of_process, place)
                                         : OTF2_UNDEFINED_COMM;
}

/* After the locations, of which the first stand for the ranks. */
void loom_otf2_communicators_write(const struct loom_otf2_communicators *all,
                                   struct loom_archive *archive);

void loom_otf2_communicators_free(struct loom_otf2_communicators *all);

#endif
