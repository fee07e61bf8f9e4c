#include "workload/analysis/stream/replay.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "workload/base/files.h"
#include "workload/record/folder.h"

/* Small enough that the columns made of it stay in the cache. */
#define PIECE_BYTES (64 << 10)
#define MOST_LISTINGS 100

struct loom_replay {
    char path[PATH_MAX];
    int folder;
    int file;
    struct loom_list names;
    size_t next;
    bool has_begun;
    unsigned listings;
    uint8_t piece[PIECE_BYTES];
};

/* The stacks come last, so that they cover all samples even while both files grow. */
static bool keep_streams(struct loom_replay *replay)
{
    struct loom_list streams = {0};
    bool has_room = true;
    LOOM_EACH(char *, name, replay->names)
        if (loom_is_part_name(*name))
            has_room &= loom_strings_add(&streams, *name, NAME_MAX);
    has_room &= loom_strings_add(&streams, LOOM_STACKS_NAME, NAME_MAX);
    loom_strings_free(&replay->names);
    replay->names = streams;
    return has_room;
}

static int find_parts(struct loom_replay *replay, struct loom_error *error)
{
    loom_close(&replay->folder);
    loom_strings_free(&replay->names);
    replay->next = 0;
    replay->folder = open(replay->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int code = replay->folder < 0 ? errno : -loom_read_folder(replay->folder, &replay->names, ".");
    if (code && code != ENOTDIR)
        return loom_fail(error, LOOM_FAULT_RECORDING, code, "Cannot open the recording %s: %s. %s",
                         replay->path, strerror(code), loom_remedy(code, "Check the path."));
    LOOM_EACH(char *, name, replay->names)
        if (loom_is_part_name(*name))
            return keep_streams(replay) ? 0 : loom_fail_memory(error);
    return loom_fail(
        error, LOOM_FAULT_RECORDING, EBADMSG,
        "%s is not a recording. Give the folder NAME.loom that `perfloom record` wrote.",
        replay->path);
}

struct loom_replay *loom_replay_open(const char *path, struct loom_error *error)
{
    struct loom_replay *replay = calloc(1, sizeof *replay);
    if (!replay) {
        loom_fail_memory(error);
        return NULL;
    }
    replay->folder = replay->file = -1;
    snprintf(replay->path, sizeof replay->path, "%s", path);
    if (find_parts(replay, error) == 0)
        return replay;
    loom_replay_free(replay);
    return NULL;
}

int loom_replay_read(struct loom_replay *replay, struct loom_timeline *timeline,
                     struct loom_error *error)
{
    struct loom_error cause = {0};
    while (replay->file < 0 && !cause.code) {
        if (replay->next == replay->names.count) {
            loom_timeline_end_folder(timeline, replay->folder);
            return 0;
        }
        const char *name = *LOOM_AT(char *, replay->names, replay->next++);
        replay->file = openat(replay->folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (replay->file >= 0) {
            replay->has_begun = true;
            loom_timeline_begin_file(timeline, name);
        } else if (errno != ENOENT) {
            loom_fail_system(&cause, errno, "open it");
        } else if (replay->has_begun || replay->listings++ >= MOST_LISTINGS) {
            /* A measurement that still runs has just rotated it away. */
            loom_timeline_skip_part(timeline);
        } else if (find_parts(replay, error) < 0) {
            return -error->code;
        }
    }

    ssize_t size = cause.code ? 0 : read(replay->file, replay->piece, sizeof replay->piece);
    if (size > 0) {
        loom_timeline_feed(timeline, replay->piece, (size_t)size, &cause);
    } else if (size == 0 && !cause.code) {
        loom_close(&replay->file);
        loom_timeline_end_file(timeline, &cause);
    } else if (size < 0 && errno != EINTR) {
        loom_fail_system(&cause, errno, "read it");
    }
    if (!cause.code)
        return 1;
    return loom_fail(error, LOOM_FAULT_RECORDING, cause.code, "%s/%s: %s", replay->path,
                     *LOOM_AT(char *, replay->names, replay->next - 1), cause.message);
}

void loom_replay_free(struct loom_replay *replay)
{
    if (!replay)
        return;
    loom_close(&replay->file);
    loom_close(&replay->folder);
    loom_strings_free(&replay->names);
    free(replay);
}
