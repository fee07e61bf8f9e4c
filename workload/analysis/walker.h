/* Follows one thread's marks, and charges what passes between them to the regions that are open.
 * Regions need not nest: an end closes the latest entry of its name. */
#ifndef LOOM_ANALYSIS_WALKER_H
#define LOOM_ANALYSIS_WALKER_H

#include "workload/base/map.h"
#include "workload/record/marks.h"

/* The rows of an account's `sums`. Each is the time and then a reading. */
enum { LOOM_SUM_INCLUSIVE, LOOM_SUM_EXCLUSIVE, LOOM_SUM_SINCE, LOOM_SUM_PENDING, LOOM_SUM_COUNT };

/* Of one name. */
struct loom_account {
    uint32_t name;
    bool is_measured;
    uint64_t calls;
    uint64_t open;
    uint64_t abandoned; /* entries whose end, if they had one, is lost */
    uint64_t stray_ends;
    uint64_t *sums;
};

/* Ready for use when zeroed, but for `width`. */
struct loom_walker {
    size_t width; /* of a mark: the time, and a reading */
    bool forgives_ends;
    uint64_t stray_ends;
    struct loom_list accounts;
    struct loom_map by_name;
    struct loom_bytes stack;
    uint64_t *now;

    void (*on_end)(void *context, uint32_t name, uint64_t begin_ns, uint64_t end_ns); /* or NULL */
    void *context;
};

/* Takes the marks of one record. Returns 0, -ENOMEM, or -EBADMSG. */
int loom_walker_read(struct loom_walker *walker, struct loom_cursor marks);

/* Marks were lost, so what was open can't be followed. */
void loom_walker_lose_track(struct loom_walker *walker);

/* Frees what only further marks need. */
void loom_walker_rest(struct loom_walker *walker);

void loom_walker_free(struct loom_walker *walker);

#endif
