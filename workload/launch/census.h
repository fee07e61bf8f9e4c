/* The kernel's news of a program and its descendants: what each runs, and when it ends. */
#ifndef LOOM_LAUNCH_CENSUS_H
#define LOOM_LAUNCH_CENSUS_H

#include "workload/base/containers.h"

struct loom_sighting {
    enum {
        LOOM_SAW_FORK, /* a thread or a process has begun */
        LOOM_SAW_EXEC,
        LOOM_SAW_NAME, /* a thread took another */
        LOOM_SAW_CODE, /* a file was mapped */
        LOOM_SAW_EXIT, /* of a thread, or else the kernel no longer reports on it */
        LOOM_SAW_GAP,  /* some news is lost */
    } kind;
    uint64_t time;
    int pid;
    int tid;
    int parent;     /* the thread that forked */
    uint64_t until; /* the end of a gap */
    char *text;     /* the name or the path */
};

/* Closed when zeroed, and then it has no news. */
struct loom_census {
    struct loom_list posts;
    struct loom_list waiting; /* struct loom_sighting */
    uint64_t clock_offset;
    int poller;
    int owner;      /* in its forks there is no news */
    uint64_t since; /* 0 unless it ends when it has become dear */
    uint64_t forks;
};

/* From the exec of `pid` on. It does without if the kernel refuses. Without `sees_code` it ends,
 * with a gap, once it has cost much. */
void loom_census_open(struct loom_census *census, int pid, bool sees_code);

/* Adds what the calling thread starts from now on, and returns whether it could. It holds no
 * descriptor, so nothing can be watched, and it has the news only until its rings are full. */
bool loom_census_add_own(struct loom_census *census, bool sees_code);

void loom_census_close(struct loom_census *census);

/* A descriptor that is readable when there is news, or -1. */
int loom_census_watch(const struct loom_census *census);

/* Gives `take` all that happened before `time`, which has passed, in order. */
void loom_census_read(struct loom_census *census, uint64_t time,
                      void (*take)(void *context, const struct loom_sighting *sighting),
                      void *context);

#endif
