/* Keeps threads' events in one nameless file, until it is each thread's turn to be written. */
#ifndef LOOM_EXPORT_OTF2_SPOOL_H
#define LOOM_EXPORT_OTF2_SPOOL_H

#include <stdio.h>

#include "workload/base/containers.h"

/* The spool gives the members no meaning. */
struct loom_otf2_event {
    uint32_t type;
    uint32_t subject;
    uint64_t time_ns;
    uint64_t value;
};

/* Ready for use when zeroed, but for `folder`. */
struct loom_spool {
    char *folder;
    FILE *file;
    uint64_t count;
};

typedef void loom_event_taker(void *context, const struct loom_otf2_event *event);

/* `runs` is the thread's list of where its events lie. It gets an item for each turn that the
 * thread takes. These two return 0 or -errno. */
int loom_spool_add(struct loom_spool *spool, struct loom_list *runs,
                   const struct loom_otf2_event *event);
int loom_spool_replay(struct loom_spool *spool, const struct loom_list *runs,
                      loom_event_taker *take, void *context);

/* Drops all events. */
void loom_spool_clear(struct loom_spool *spool);

#endif
