/* The folder of a recording, and how to tell one from a folder that is not ours. */
#ifndef LOOM_RECORD_FOLDER_H
#define LOOM_RECORD_FOLDER_H

#include <inttypes.h>

#include "workload/base/containers.h"
#include "workload/base/error.h"

#define LOOM_PART_PREFIX "samples-"
#define LOOM_STREAM_SUFFIX ".stream"
#define LOOM_PART_NAME LOOM_PART_PREFIX "%06" PRIu64 LOOM_STREAM_SUFFIX

bool loom_is_stream_name(const char *name);

/* Succeeds if `path` is absent, or a folder that holds only streams and that nobody is writing. */
int loom_folder_check(const char *path, struct loom_error *error);

/* Removes `path` if loom_folder_check() succeeds. */
int loom_folder_remove(const char *path, struct loom_error *error);

#endif
