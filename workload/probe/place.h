/* The way from a process to a recording: its folder's path, or else its broker. No descriptor is
 * kept, because the program may close it. */
#ifndef LOOM_PROBE_PLACE_H
#define LOOM_PROBE_PLACE_H

#include <limits.h>
#include <sys/stat.h>

#include "workload/record/broker_calls.h"

/* Of no recording when zeroed. */
struct loom_journal_place {
    char path[PATH_MAX]; /* absolute; or else the broker's name, if only that leads there */
    struct stat folder;  /* what `path` has to lead to */
    uint64_t birth;      /* of the folder, as a later one may get its inode; 0 if unknown */
    int keeper;          /* a process with whose end the recording ends, if it can be watched */
    struct loom_broker_address broker;
};

/* Takes the folder that is at `path` now. False, with errno set, if there is none. */
bool loom_place_find(struct loom_journal_place *place, const char *path);

/* False once its recording has ended. */
bool loom_place_is_live(const struct loom_journal_place *place);

/* Opens a file of an announced stream for reading and writing. Returns it, or -errno. */
int loom_place_open(const struct loom_journal_place *place, const char *name, bool creates);

/* Returns 0 or -errno. */
int loom_place_remove(const struct loom_journal_place *place, const char *name);

/* Tells the recorder that this process's marks can't be written, for that errno. Returns
 * whether it is sure to hear of it. */
bool loom_place_report_loss(const struct loom_journal_place *place, int code);

#endif
