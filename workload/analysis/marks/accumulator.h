/* Follows one thread's marks, and charges what passes between them to the regions, or the
 * functions, that are open. Regions need not nest: an end closes the latest entry of its name. */
#ifndef LOOM_ANALYSIS_MARKS_ACCUMULATOR_H
#define LOOM_ANALYSIS_MARKS_ACCUMULATOR_H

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
    uint64_t until_ns; /* LOOM_SUM_SINCE, on the real clock */
    uint64_t *sums;
    uint64_t unread_ns[LOOM_SUM_SINCE]; /* of the first two rows' times, what no reading covers */
};

/* Ready for use when zeroed, but for `width`. */
struct loom_accumulator {
    size_t width; /* of a mark: the time, and a reading */
    bool forgives_ends;
    uint64_t
        selected_until_ns; /* unless 0, an entry that begins from then on is never unfinished */
    uint64_t stray_ends;
    struct loom_list accounts;
    struct loom_map by_name;
    struct loom_bytes stack;
    uint64_t overhead_ns; /* what to take from the times that come now: see calls/overhead.h */
    uint64_t *now;        /* of the last mark, less that */

    void (*on_end)(void *context, uint32_t name, uint64_t begin_ns, uint64_t end_ns); /* or NULL */
    void *context;
};

/* Takes a begin, an end or a cut, at the time and reading `now`. Returns 0 or -ENOMEM. */
int loom_accumulator_take(struct loom_accumulator *accumulator, enum loom_mark mark, uint32_t name,
                          const uint64_t *now);

/* For that much of the time of what is open, there are no counts. */
void loom_accumulator_add_unread(struct loom_accumulator *accumulator, uint64_t unread_ns);

/* A cut at a later time, for which there is no reading. */
void loom_accumulator_run_on(struct loom_accumulator *accumulator, uint64_t end_ns);

/* The innermost entry stands for that many more calls. */
void loom_accumulator_add_calls(struct loom_accumulator *accumulator, uint64_t count);

/* The lane has ended, or marks were lost: what is open is abandoned. */
void loom_accumulator_rest(struct loom_accumulator *accumulator);

/* Forgets what has been added up. What is open stays so. */
void loom_accumulator_reset(struct loom_accumulator *accumulator);

void loom_accumulator_free(struct loom_accumulator *accumulator);

#endif
