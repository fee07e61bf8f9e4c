#include "workload/probe/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "workload/base/clock.h"
#include "workload/base/files.h"
#include "workload/record/folder.h"

#define NAME_SIZE 96

/* The tail is mapped this much at a time, which suits any page size. */
#define MAPPING_BYTES (2 * sizeof(struct loom_slot))

struct loom_journal {
    const struct loom_journal_place *place;
    const struct loom_probe_settings *settings;
    char stem[48];
    int error;

    int file;
    struct stat identity; /* of `file` */
    uint64_t part;
    uint64_t part_size;
    uint64_t part_marks;       /* how much of that is marks */
    struct loom_bytes opening; /* all but the marks, which every part repeats */
    struct loom_bytes scratch;

    struct loom_list mappings;   /* struct loom_slot * */
    struct loom_list free_slots; /* struct loom_slot * */
};

static void fail(struct loom_journal *journal, int code)
{
    if (journal->error)
        return;
    journal->error = code;
    if (journal->mappings.count)
        (*LOOM_AT(struct loom_slot *, journal->mappings, 0))->error = code;
}

static bool is_same(int fd, const struct stat *expected)
{
    struct stat file;
    return fstat(fd, &file) == 0 && file.st_dev == expected->st_dev &&
           file.st_ino == expected->st_ino;
}

static int open_folder(const struct loom_journal *journal)
{
    int folder = open(journal->place->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0 && !is_same(folder, &journal->place->folder)) {
        loom_close(&folder);
        errno = ENOENT;
    }
    return folder;
}

/* The file is as readable as the folder, whatever the program's umask. */
static int open_file(struct loom_journal *journal, const char *name, int flags)
{
    mode_t mode = journal->place->folder.st_mode & 0666;
    int folder = journal->error ? -1 : open_folder(journal);
    int file = folder < 0 ? -1 : openat(folder, name, flags | O_CLOEXEC | O_NOFOLLOW, mode);
    if (file < 0)
        fail(journal, errno);
    else if (flags & O_CREAT)
        fchmod(file, mode);
    loom_close(&folder);
    return file;
}

static void remove_file(const struct loom_journal *journal, const char *name)
{
    int folder = open_folder(journal);
    unlinkat(folder, name, 0);
    loom_close(&folder);
}

static const char *part_name(const struct loom_journal *journal, uint64_t part,
                             char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, "%s.%06" PRIu64 LOOM_STREAM_SUFFIX, journal->stem, part);
    return name;
}

static const char *tail_name(const struct loom_journal *journal, char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, "%s" LOOM_TAIL_SUFFIX, journal->stem);
    return name;
}

/* A write beyond the program's limit on file sizes would kill it with SIGXFSZ. */
static void write_at(struct loom_journal *journal, int file, const struct loom_bytes *bytes,
                     uint64_t offset)
{
    struct rlimit limit;
    if (bytes->failed)
        fail(journal, ENOMEM);
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + bytes->size > limit.rlim_cur)
        fail(journal, EFBIG);
    for (size_t done = 0; done < bytes->size && !journal->error;) {
        ssize_t size = pwrite(file, bytes->data + done, bytes->size - done, (off_t)(offset + done));
        if (size < 0 && errno != EINTR)
            fail(journal, errno);
        done += size > 0 ? (size_t)size : 0;
    }
}

static void open_part(struct loom_journal *journal, int flags)
{
    char name[NAME_SIZE];
    journal->file = open_file(journal, part_name(journal, journal->part, name), O_WRONLY | flags);
    if (journal->file >= 0) {
        loom_move_high(&journal->file);
        fstat(journal->file, &journal->identity);
    }
}

static void close_part(struct loom_journal *journal)
{
    if (is_same(journal->file, &journal->identity))
        close(journal->file);
    journal->file = -1;
}

static void append(struct loom_journal *journal, const struct loom_bytes *bytes)
{
    if (!is_same(journal->file, &journal->identity))
        open_part(journal, 0);
    write_at(journal, journal->file, bytes, journal->part_size);
    journal->part_size += bytes->size;
}

static void start_part(struct loom_journal *journal)
{
    open_part(journal, O_CREAT | O_EXCL);
    journal->part_size = journal->part_marks = 0;
    append(journal, &journal->opening);
}

static void rotate(struct loom_journal *journal)
{
    close_part(journal);
    journal->part++;
    start_part(journal);
    journal->scratch.size = 0;
    loom_put_record(&journal->scratch, LOOM_RECORD_PART, &loom_part_schema,
                    &(struct loom_part){journal->part});
    append(journal, &journal->scratch);
}

static bool remember(struct loom_list *slots, struct loom_slot *slot)
{
    struct loom_slot **place = loom_list_add(slots, sizeof(void *));
    if (place)
        *place = slot;
    return place != NULL;
}

/* The bytes are written first, because a store into a hole on a full disk would be a SIGBUS. */
static void extend_tail(struct loom_journal *journal, int flags)
{
    char name[NAME_SIZE];
    struct loom_bytes *empty = &journal->scratch;
    empty->size = 0;
    if (loom_bytes_reserve(empty, MAPPING_BYTES)) {
        empty->size = MAPPING_BYTES;
        memcpy(memset(empty->data, 0, empty->size), LOOM_MAGIC, sizeof LOOM_MAGIC);
    }
    uint64_t offset = journal->mappings.count * MAPPING_BYTES;
    int file = open_file(journal, tail_name(journal, name), O_RDWR | flags);
    write_at(journal, file, empty, offset);
    struct loom_slot *slots = MAP_FAILED;
    if (!journal->error)
        slots = mmap(NULL, MAPPING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, (off_t)offset);
    if (slots == MAP_FAILED) {
        fail(journal, errno);
    } else if (!remember(&journal->mappings, slots)) {
        munmap(slots, MAPPING_BYTES);
        fail(journal, ENOMEM);
    } else if (!remember(&journal->free_slots, slots + 1) ||
               !remember(&journal->free_slots, slots)) {
        fail(journal, ENOMEM);
    }
    loom_close(&file);
}

struct loom_journal *loom_journal_open(const struct loom_journal_place *place,
                                       const struct loom_probe_settings *settings)
{
    struct loom_journal *journal = calloc(1, sizeof *journal);
    if (!journal)
        return NULL;
    journal->place = place;
    journal->settings = settings;
    /* The pid alone would not do: an exec keeps it. */
    snprintf(journal->stem, sizeof journal->stem, LOOM_PROBE_PREFIX "%d-%" PRIu64, getpid(),
             loom_now());
    loom_put_preamble(&journal->opening);
    extend_tail(journal, O_CREAT | O_EXCL);
    start_part(journal);
    return journal;
}

void loom_journal_write(struct loom_journal *journal, const struct loom_frame *frame)
{
    bool is_marks = frame->kind == LOOM_RECORD_MARKS;
    uint64_t limit = journal->settings->part_bytes;
    uint64_t keep = journal->settings->keep_parts;
    if (journal->error)
        return;
    bool rotates = is_marks && limit && journal->part_marks &&
                   journal->part_marks + LOOM_FRAME_OVERHEAD + frame->size > limit;
    /* The way to the folder ends with the keeper, but the open part can still be written. */
    rotates = rotates && loom_journal_is_live(journal);
    if (rotates)
        rotate(journal);

    struct loom_bytes *record = &journal->scratch;
    record->size = 0;
    loom_put_frame(record, frame->kind, frame->payload, frame->size);
    append(journal, record);
    if (is_marks)
        journal->part_marks += record->size;
    else if (limit || journal->settings->calls.is_folded)
        loom_bytes_append(&journal->opening, record->data, record->size);

    char name[NAME_SIZE];
    if (rotates && keep && journal->part >= keep && !journal->error)
        remove_file(journal, part_name(journal, journal->part - keep, name));
}

int loom_journal_error(const struct loom_journal *journal)
{
    return journal->error;
}

void loom_journal_replace_marks(struct loom_journal *journal, const struct loom_bytes *records)
{
    char name[NAME_SIZE];
    if (!loom_journal_is_live(journal))
        return;
    rotate(journal);
    append(journal, records);
    if (!journal->error)
        remove_file(journal, part_name(journal, journal->part - 1, name));
}

static uint64_t birth_of(int folder)
{
    struct statx facts;
    if (statx(folder, "", AT_EMPTY_PATH, STATX_BTIME, &facts) < 0 ||
        !(facts.stx_mask & STATX_BTIME))
        return 0;
    return (uint64_t)facts.stx_btime.tv_sec * LOOM_SECOND + facts.stx_btime.tv_nsec;
}

bool loom_place_find(struct loom_journal_place *place, const char *path)
{
    snprintf(place->path, sizeof place->path, "%s", path);
    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    bool is_found = folder >= 0 && fstat(folder, &place->folder) == 0;
    place->birth = birth_of(folder);
    loom_close(&folder);
    return is_found;
}

static bool is_replaced(const struct loom_journal_place *place, int folder)
{
    uint64_t birth = birth_of(folder);
    return !is_same(folder, &place->folder) || (birth && place->birth && birth != place->birth);
}

/* Where it can't tell, as after a change of user, the recording counts as running. */
bool loom_place_is_live(const struct loom_journal_place *place)
{
    if (place->keeper)
        return kill(place->keeper, 0) == 0 || errno != ESRCH;
    int folder = open(place->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool has_ended =
        folder >= 0 && (is_replaced(place, folder) || flock(folder, LOCK_SH | LOCK_NB) == 0);
    loom_close(&folder);
    return !has_ended;
}

bool loom_journal_is_live(const struct loom_journal *journal)
{
    return !journal->error && loom_place_is_live(journal->place);
}

struct loom_slot *loom_journal_take_slot(struct loom_journal *journal)
{
    if (!journal->free_slots.count && loom_journal_is_live(journal))
        extend_tail(journal, 0);
    if (journal->error || !journal->free_slots.count)
        return NULL;
    return *LOOM_AT(struct loom_slot *, journal->free_slots, --journal->free_slots.count);
}

void loom_journal_return_slot(struct loom_journal *journal, struct loom_slot *slot)
{
    remember(&journal->free_slots, slot);
}

void loom_journal_finish(struct loom_journal *journal)
{
    char name[NAME_SIZE];
    if (!journal->error)
        remove_file(journal, tail_name(journal, name));
}

void loom_journal_free(struct loom_journal *journal)
{
    if (!journal)
        return;
    close_part(journal);
    LOOM_EACH(struct loom_slot *, slots, journal->mappings)
        munmap(*slots, MAPPING_BYTES);
    loom_list_free(&journal->mappings);
    loom_list_free(&journal->free_slots);
    loom_bytes_free(&journal->opening);
    loom_bytes_free(&journal->scratch);
    free(journal);
}
