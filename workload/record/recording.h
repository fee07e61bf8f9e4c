/* Writes a record stream into a NAME.loom folder. See docs/format.md. */
#ifndef LOOM_RECORD_RECORDING_H
#define LOOM_RECORD_RECORDING_H

#include "workload/record/records.h"

#define LOOM_SMALLEST_PART 4096

/* Where and how to record. */
struct loom_destination {
    char *path;
    uint64_t part_bytes; /* start another file beyond this size; 0 for never */
    uint64_t keep_parts; /* delete all but this many; 0 for all */
    uint64_t umask;      /* for the program of a job */
    uint64_t rank;       /* these two go into the header */
    uint64_t rank_count; /* 0 if unknown */
    uint64_t is_shared;  /* the path is NAME.loom/launch-ID/rank-N */
    char *host;          /* unless NULL, a file in launch-ID that is to hold `signature` */
    char *signature;
};

extern const struct loom_schema loom_destination_schema;

struct loom_recording;

/* Writes to PATH.new until the measurement has started. Only then does an earlier recording at PATH
 * become PATH.old. It fails now if any of the three is something else than a recording. */
struct loom_recording *loom_recording_open(const struct loom_destination *destination,
                                           struct loom_error *error);

/* The record is in the file when this returns. After a failure, it does nothing. */
void loom_recording_write(struct loom_recording *recording, const struct loom_frame *frame);

/* The same, for a record of fields. */
void loom_recording_put(struct loom_recording *recording, unsigned kind,
                        const struct loom_schema *schema, const void *object);

/* Returns the first failure so far, or 0. */
int loom_recording_check(const struct loom_recording *recording, struct loom_error *error);

/* Closes the files; a failure to do so shows in loom_recording_check(). It may be called again. */
void loom_recording_close(struct loom_recording *recording);

/* Closes it first. Accepts NULL. */
void loom_recording_free(struct loom_recording *recording);

#endif
