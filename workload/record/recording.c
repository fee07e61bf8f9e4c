#include "workload/record/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "workload/base/files.h"
#include "workload/record/folder.h"
#include "workload/record/inventory.h"
#include "workload/record/rows.h"
#include "workload/record/shared.h"

/* clang-format off */
LOOM_SCHEMA(loom_destination,
    LOOM_FIELD(1, TEXT, loom_destination, path),
    LOOM_FIELD(2, UNSIGNED, loom_destination, part_bytes),
    LOOM_FIELD(3, UNSIGNED, loom_destination, keep_parts),
    LOOM_FIELD(4, UNSIGNED, loom_destination, umask),
    LOOM_FIELD(5, UNSIGNED, loom_destination, rank),
    LOOM_FIELD(6, UNSIGNED, loom_destination, rank_count),
    LOOM_FIELD(7, UNSIGNED, loom_destination, is_shared),
    LOOM_FIELD(8, TEXT, loom_destination, host),
    LOOM_FIELD(9, TEXT, loom_destination, signature));
/* clang-format on */

struct loom_recording {
    struct loom_destination destination;
    char *new_path;
    int owner; /* a fork of this process leaves the recording alone */
    int folder;
    int file;
    int stacks; /* the file of their definitions */
    struct loom_shared shared;
    bool is_in_place;
    uint64_t part;
    uint64_t part_size;
    bool part_has_rows;
    struct loom_run run; /* these two only with rotation */
    uint64_t rows;
    struct loom_bytes opening; /* all up to the start and the losses, which every part repeats */
    struct loom_bytes scratch;
    struct loom_error error;
};

static void fail(struct loom_recording *recording, int code)
{
    if (!recording->error.code)
        loom_fail_writing(recording->destination.path, code, recording->is_in_place,
                          &recording->error);
}

static void put_into(struct loom_recording *recording, int file, const struct loom_bytes *bytes)
{
    if (bytes->failed)
        fail(recording, ENOMEM);
    for (size_t done = 0; done < bytes->size && !recording->error.code;) {
        ssize_t size = write(file, bytes->data + done, bytes->size - done);
        if (size < 0 && errno != EINTR)
            fail(recording, errno);
        done += size > 0 ? (size_t)size : 0;
    }
}

static void put(struct loom_recording *recording, const struct loom_bytes *bytes)
{
    put_into(recording, recording->file, bytes);
    recording->part_size += bytes->size;
}

static void close_file(struct loom_recording *recording, int *file)
{
    /* A network file system may report a failed write only now. */
    if (*file >= 0 && close(*file) < 0 && errno != EINTR)
        fail(recording, errno);
    *file = -1;
}

static int create_file(struct loom_recording *recording, const char *name)
{
    int file =
        openat(recording->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, LOOM_FILE_MODE);
    if (file < 0)
        fail(recording, errno);
    return file;
}

static void open_part(struct loom_recording *recording)
{
    char name[64];
    snprintf(name, sizeof name, LOOM_PART_NAME, recording->part);
    recording->file = create_file(recording, name);
    recording->part_size = 0;
    recording->part_has_rows = false;
    put(recording, &recording->opening);
}

static void define_stacks(struct loom_recording *recording, const struct loom_frame *frame)
{
    recording->scratch.size = 0;
    if (recording->stacks < 0) {
        recording->stacks = create_file(recording, LOOM_STACKS_NAME);
        loom_put_preamble(&recording->scratch);
    }
    loom_put_frame(&recording->scratch, frame->kind, frame->payload, frame->size);
    put_into(recording, recording->stacks, &recording->scratch);
}

static void rotate(struct loom_recording *recording)
{
    close_file(recording, &recording->file);
    recording->part++;
    open_part(recording);
    recording->scratch.size = 0;
    loom_put_record(&recording->scratch, LOOM_RECORD_PART, &loom_part_schema,
                    &(struct loom_part){recording->part, recording->rows});
    put(recording, &recording->scratch);
}

/* Only once the newest part has rows, so that a crash never leaves none. */
static void drop_oldest_part(struct loom_recording *recording)
{
    char name[64];
    uint64_t keep = recording->destination.keep_parts;
    snprintf(name, sizeof name, LOOM_PART_NAME, recording->part - keep);
    if (keep && recording->part >= keep && !recording->error.code)
        unlinkat(recording->folder, name, 0);
}

static void put_inventory(struct loom_recording *recording)
{
    recording->scratch.size = 0;
    loom_inventory_take(recording->folder, &recording->scratch);
    put(recording, &recording->scratch);
}

static void move_into_place(struct loom_recording *recording)
{
    if (recording->error.code ||
        loom_folder_put_in_place(recording->destination.path, &recording->error) < 0)
        return;
    recording->is_in_place = true;
    if (recording->destination.is_shared)
        loom_shared_start(&recording->shared);
}

static int open_or_remove(const char *path)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int code = errno;
    if (folder < 0)
        rmdir(path);
    errno = code;
    return folder;
}

static int make_folder(struct loom_recording *recording)
{
    const struct loom_destination *destination = &recording->destination;
    /* A rank whose program could not start removes the shared folders while they are empty. */
    for (int tries = 0;; tries++) {
        if (destination->is_shared &&
            loom_shared_join(&recording->shared, destination->path, &recording->error) < 0)
            return -1;
        if (destination->is_shared && recording->shared.launch < 0)
            errno = recording->shared.code;
        else if (mkdir(recording->new_path, LOOM_FOLDER_MODE) == 0)
            return open_or_remove(recording->new_path);
        if (errno != ENOENT || !destination->is_shared || tries == 100)
            return -1;
    }
}

static void create(struct loom_recording *recording)
{
    if (loom_folder_make_way(recording->destination.path, &recording->error) < 0)
        return;
    recording->folder = make_folder(recording);
    if (recording->folder < 0) {
        fail(recording, errno);
        return;
    }
    /* Some network file systems have no locks, and recording there is worth more than the lock. */
    flock(recording->folder, LOCK_EX | LOCK_NB);
    loom_put_preamble(&recording->opening);
    open_part(recording);
}

struct loom_recording *loom_recording_open(const struct loom_destination *destination,
                                           struct loom_error *error)
{
    const char *path = destination->path;
    if (!path || path[0] != '/' ||
        (destination->part_bytes && destination->part_bytes < LOOM_SMALLEST_PART)) {
        loom_fail(error, LOOM_FAULT_ARGUMENT, EINVAL,
                  "A recording needs an absolute path, and parts of at least %d bytes.",
                  LOOM_SMALLEST_PART);
        return NULL;
    }
    struct loom_recording *recording = malloc(sizeof *recording);
    if (!recording) {
        loom_fail_memory(error);
        return NULL;
    }
    *recording = (struct loom_recording){*destination, .owner = getpid(), .folder = -1, .file = -1,
                                         .stacks = -1};
    recording->shared.top = recording->shared.launch = -1;
    if (destination->host && destination->signature) {
        struct loom_shared *shared = &recording->shared;
        snprintf(shared->host, sizeof shared->host, "%s", destination->host);
        snprintf(shared->signature, sizeof shared->signature, "%s", destination->signature);
    }
    recording->destination.host = recording->destination.signature = NULL;
    recording->destination.path = strdup(path);
    if (asprintf(&recording->new_path, "%s" LOOM_NEW_SUFFIX, path) < 0)
        recording->new_path = NULL;
    if (recording->destination.path && recording->new_path)
        create(recording);
    else
        loom_fail_memory(&recording->error);
    if (loom_recording_check(recording, error) == 0)
        return recording;
    loom_recording_free(recording);
    return NULL;
}

void loom_recording_write(struct loom_recording *recording, const struct loom_frame *frame)
{
    if (recording->error.code || recording->folder < 0)
        return;
    if (loom_defines_stacks(frame->kind)) {
        define_stacks(recording, frame);
        return;
    }
    if (frame->kind == LOOM_RECORD_END)
        put_inventory(recording);
    bool is_rows = frame->kind == LOOM_RECORD_ROWS;
    uint64_t limit = recording->destination.part_bytes;
    if (is_rows && limit && recording->part_has_rows &&
        recording->part_size + LOOM_FRAME_OVERHEAD + frame->size > limit)
        rotate(recording);
    if (is_rows && limit)
        recording->rows += loom_rows_count(frame, &recording->run);
    if (frame->kind == LOOM_RECORD_RUN && limit)
        loom_get_record(frame, &loom_run_schema, &recording->run, &recording->error);

    recording->scratch.size = 0;
    size_t begin = loom_frame_begin(&recording->scratch);
    loom_bytes_append(&recording->scratch, frame->payload, frame->size);
    /* The daemon that made the header may serve many. Fields that come later add to a message. */
    if (frame->kind == LOOM_RECORD_HEADER)
        loom_put_fields(&recording->scratch, &loom_header_schema,
                        &(struct loom_header){.rank = recording->destination.rank,
                                              .rank_count = recording->destination.rank_count});
    loom_frame_end(&recording->scratch, begin, frame->kind);
    put(recording, &recording->scratch);
    if (!recording->is_in_place || frame->kind == LOOM_RECORD_LOSS)
        loom_bytes_append(&recording->opening, recording->scratch.data, recording->scratch.size);
    if (frame->kind == LOOM_RECORD_STARTED)
        move_into_place(recording);
    if (is_rows && !recording->part_has_rows)
        drop_oldest_part(recording);
    recording->part_has_rows |= is_rows;
}

void loom_recording_put(struct loom_recording *recording, unsigned kind,
                        const struct loom_schema *schema, const void *object)
{
    struct loom_bytes payload = {0};
    loom_put_fields(&payload, schema, object);
    if (payload.failed)
        fail(recording, ENOMEM);
    loom_recording_write(recording, &(struct loom_frame){kind, payload.data, payload.size});
    loom_bytes_free(&payload);
}

int loom_recording_check(const struct loom_recording *recording, struct loom_error *error)
{
    if (recording->error.code)
        *error = recording->error;
    return -recording->error.code;
}

void loom_recording_close(struct loom_recording *recording)
{
    bool is_ours = recording->folder >= 0 && recording->owner == getpid();
    close_file(recording, &recording->file);
    close_file(recording, &recording->stacks);
    /* Closing would not be enough while a fork holds the descriptor too. */
    if (is_ours)
        flock(recording->folder, LOCK_UN);
    /* First without a listing, for which there may be no memory or descriptor. */
    if (is_ours && !recording->is_in_place)
        unlinkat(recording->folder, LOOM_FIRST_PART, 0);
    loom_close(&recording->folder);
    struct loom_error ignored;
    if (is_ours && !recording->is_in_place && rmdir(recording->new_path) < 0)
        loom_folder_remove(recording->new_path, &ignored);
    loom_shared_leave(&recording->shared, recording->owner == getpid());
}

void loom_recording_free(struct loom_recording *recording)
{
    if (!recording)
        return;
    loom_recording_close(recording);
    loom_schema_clear(&loom_run_schema, &recording->run);
    loom_bytes_free(&recording->opening);
    loom_bytes_free(&recording->scratch);
    free(recording->destination.path);
    free(recording->new_path);
    free(recording);
}
