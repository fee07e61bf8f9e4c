/* The folder of a recording, and how to tell one from a folder that is not ours. */
#ifndef LOOM_RECORD_FOLDER_H
#define LOOM_RECORD_FOLDER_H

#include <inttypes.h>

#include "workload/base/containers.h"
#include "workload/base/error.h"

#define LOOM_PART_PREFIX "samples-"
#define LOOM_STREAM_SUFFIX ".stream"
#define LOOM_PART_NAME LOOM_PART_PREFIX "%06" PRIu64 LOOM_STREAM_SUFFIX
#define LOOM_FIRST_PART LOOM_PART_PREFIX "000000" LOOM_STREAM_SUFFIX

#define LOOM_STACKS_NAME "stacks" LOOM_STREAM_SUFFIX

/* A probe writes STEM.NUMBER.stream, and keeps STEM.tail until it ends. STEM is PREFIX PID-TIME. */
#define LOOM_PROBE_PREFIX "probe-"
#define LOOM_TAIL_SUFFIX ".tail"
#define LOOM_PROBE_STEM_SIZE 48 /* with its prefix */
#define LOOM_PROBE_NAME_SIZE 320

/* A recording holds the command line and the names of the program's code, so it is its owner's. */
#define LOOM_FOLDER_MODE 0700
#define LOOM_FILE_MODE 0600

/* What a recording is called until its measurement has started. */
#define LOOM_NEW_SUFFIX ".new"
#define LOOM_OLD_SUFFIX ".old"

/* Ranks write into LAUNCH_PREFIX ID/RANK_PREFIX NUMBER. Beside them is an empty file that says
 * that a rank has started, the hosts' signatures, and what workload/interposer/meeting.c may leave.
 */
#define LOOM_LAUNCH_PREFIX "launch-"
#define LOOM_RANK_PREFIX "rank-"
#define LOOM_HOST_PREFIX "host-"
#define LOOM_STARTED_NAME "started"
#define LOOM_PRESENT_PREFIX "present-"

/* Repeats are the recordings RUN_PREFIX NUMBER RUN_SUFFIX. Beside them are empty files whose names
 * say how many were planned, and which was interrupted. */
#define LOOM_RUN_PREFIX "run-"
#define LOOM_RUN_SUFFIX ".loom"
#define LOOM_PLANNED_PREFIX "planned-"
#define LOOM_INTERRUPTED_PREFIX "interrupted-"

/* The process whose working folder is the recording for the probes among its descendants. */
#define LOOM_KEEPER_NAME "perfloom-keeper"
/* Its name if calls are traced, by which a Python that has lost its environment knows that. */
#define LOOM_TRACING_KEEPER_NAME "perfloom-tracer"

bool loom_is_keeper_name(const char *name);

bool loom_is_stream_name(const char *name);
bool loom_is_part_name(const char *name);
bool loom_is_probe_name(const char *name); /* of a stream or a tail */
bool loom_is_probe_stem(const char *text);

void loom_name_stem(char stem[LOOM_PROBE_STEM_SIZE], int pid, uint64_t time);
long loom_pid_of_stem(const char *stem);
uint64_t loom_time_of_stem(const char *stem);

/* These two return `name`. */
const char *loom_name_probe_part(char name[LOOM_PROBE_NAME_SIZE], const char *stem, uint64_t part);
const char *loom_name_tail(char name[LOOM_PROBE_NAME_SIZE], const char *stem);

/* Succeeds if `path` is absent, or a folder that holds only our files. It does not look into
 * launches or runs, and whoever is writing may go on. */
int loom_folder_glance(const char *path, struct loom_error *error);

/* Tries to take flock()'s `lock` on an open folder, and returns whether a writer was in the way. */
bool loom_folder_is_busy(int folder, int lock);

int loom_fail_busy(const char *path, struct loom_error *error);

/* `code` is an errno. `is_kept` says that the recording is in its place. */
int loom_fail_writing(const char *path, int code, bool is_kept, struct loom_error *error);

/* Removes `path` if it holds only our files, at any depth, and nobody is writing it. */
int loom_folder_remove(const char *path, struct loom_error *error);

/* Before PATH.new is made: removes an earlier one, and fails if the next function would. */
int loom_folder_make_way(const char *path, struct loom_error *error);

/* PATH.new becomes PATH, and an earlier recording there becomes PATH.old. */
int loom_folder_put_in_place(const char *path, struct loom_error *error);

#endif
