#include "workload/probe/journal.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "workload/base/clock.h"
#include "workload/base/files.h"
#include "workload/probe/spare.h"
#include "workload/record/folder.h"
#include "workload/record/tail.h"

/* It is kept open, so that it can be written after a change of user or root. If the program closes
 * it, it is opened again. */
struct file {
    int fd;
    struct stat identity;
};

struct loom_journal {
    const struct loom_journal_place *place;
    const struct loom_probe_settings *settings;
    char stem[LOOM_PROBE_STEM_SIZE];
    int error;

    struct file stream;
    uint64_t part;
    uint64_t part_size;
    uint64_t part_marks;       /* how much of that is marks */
    struct loom_bytes opening; /* all but the marks, which every part repeats */
    struct loom_bytes scratch;

    struct file tail;
    bool tail_is_in_memory;
    struct loom_list mappings;   /* struct loom_slot * */
    struct loom_list free_slots; /* struct loom_slot * */
};

/* Something that is done to the files, and can be done again if it had no descriptor. */
struct step {
    int (*take)(struct step *step); /* returns 0 or an errno */
    struct loom_journal *journal;
    uint64_t part;
    const struct loom_bytes *bytes;
    uint64_t offset;
    int code;
};

static void take_again(void *argument)
{
    struct step *step = argument;
    struct loom_journal *journal = step->journal;
    struct file stream = journal->stream;
    struct file tail = journal->tail;
    step->code = step->take(step);
    journal->stream = stream;
    journal->tail = tail;
}

static int take(struct step step)
{
    step.code = step.take(&step);
    if (step.code == EMFILE)
        loom_work_with_spare_descriptors(take_again, &step);
    return step.code;
}

static struct loom_slot *first_slots(const struct loom_journal *journal)
{
    return journal->mappings.count ? *LOOM_AT(struct loom_slot *, journal->mappings, 0) : NULL;
}

static void close_file(struct file *file)
{
    if (loom_is_same_file(file->fd, &file->identity))
        close(file->fd);
    file->fd = -1;
}

static void keep_file(struct file *file, int fd)
{
    if (loom_move_high(&fd) < 0 || fstat(fd, &file->identity) < 0)
        loom_close(&fd);
    file->fd = fd;
}

/* A write beyond the program's limit on file sizes would kill it with SIGXFSZ. */
static int write_at(int fd, const struct loom_bytes *bytes, uint64_t offset)
{
    struct rlimit limit;
    if (bytes->failed)
        return ENOMEM;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + bytes->size > limit.rlim_cur)
        return EFBIG;
    for (size_t done = 0; done < bytes->size;) {
        ssize_t size = pwrite(fd, bytes->data + done, bytes->size - done, (off_t)(offset + done));
        if (size < 0 && errno != EINTR)
            return errno;
        done += size > 0 ? (size_t)size : 0;
    }
    return 0;
}

static int write_part(struct step *step)
{
    struct loom_journal *journal = step->journal;
    struct file *stream = &journal->stream;
    struct stat now;
    if (fstat(stream->fd, &now) == 0 && now.st_dev == stream->identity.st_dev &&
        now.st_ino == stream->identity.st_ino)
        return now.st_nlink ? write_at(stream->fd, step->bytes, step->offset) : ESTALE;
    char name[LOOM_PROBE_NAME_SIZE];
    int fd = loom_place_open(journal->place, loom_name_probe_part(name, journal->stem, step->part),
                             step->offset == 0);
    if (fd < 0)
        return -fd;
    int code = write_at(fd, step->bytes, step->offset);
    keep_file(stream, fd);
    return code;
}

static int remove_part(struct step *step)
{
    char name[LOOM_PROBE_NAME_SIZE];
    loom_name_probe_part(name, step->journal->stem, step->part);
    return -loom_place_remove(step->journal->place, name);
}

static int remove_tail(struct step *step)
{
    char name[LOOM_PROBE_NAME_SIZE];
    return -loom_place_remove(step->journal->place, loom_name_tail(name, step->journal->stem));
}

static void fail(struct loom_journal *journal, int code)
{
    if (journal->error || !code)
        return;
    journal->error = code;
    if (first_slots(journal))
        first_slots(journal)->error = code;
    else if (loom_place_report_loss(journal->place, code))
        take((struct step){remove_tail, journal});
}

static void note_end(struct loom_journal *journal, uint64_t size)
{
    journal->part_size = size;
    loom_tail_note_end(first_slots(journal), journal->part, size);
}

static void append(struct loom_journal *journal, const struct loom_bytes *bytes)
{
    if (!journal->error)
        fail(journal,
             take((struct step){write_part, journal, journal->part, bytes, journal->part_size}));
    if (!journal->error)
        note_end(journal, journal->part_size + bytes->size);
}

/* Where no further file can be had, the open part goes on. */
static bool rotate(struct loom_journal *journal)
{
    struct file before = journal->stream;
    struct loom_bytes *start = &journal->scratch;
    uint64_t part = journal->part + 1;
    start->size = 0;
    loom_bytes_append(start, journal->opening.data, journal->opening.size);
    loom_put_record(start, LOOM_RECORD_PART, &loom_part_schema, &(struct loom_part){part});
    start->failed |= journal->opening.failed;
    journal->stream.fd = -1;
    if (take((struct step){write_part, journal, part, start}) != 0) {
        close_file(&journal->stream);
        journal->stream = before;
        take((struct step){remove_part, journal, part});
        return false;
    }
    close_file(&before);
    journal->part = part;
    journal->part_marks = 0;
    note_end(journal, start->size);
    return true;
}

static bool remember(struct loom_list *slots, struct loom_slot *slot)
{
    struct loom_slot **place = loom_list_add(slots, sizeof(void *));
    if (place)
        *place = slot;
    return place != NULL;
}

static int map_slots(struct loom_journal *journal, int fd, uint64_t offset)
{
    struct loom_slot *slots =
        mmap(NULL, LOOM_TAIL_STEP, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
    if (slots == MAP_FAILED)
        return errno;
    if (!remember(&journal->mappings, slots)) {
        munmap(slots, LOOM_TAIL_STEP);
        return ENOMEM;
    }
    bool has_room =
        remember(&journal->free_slots, slots + 1) && remember(&journal->free_slots, slots);
    return has_room ? 0 : ENOMEM;
}

/* For a file system without shared mappings. The broker holds on to the memory. The file stays, and
 * says that marks are missing until the process or the broker has written them. */
static int move_tail_to_memory(struct loom_journal *journal, int *fd,
                               const struct loom_bytes *empty)
{
    int32_t absent = ENODEV;
    if (pwrite(*fd, &absent, sizeof absent, offsetof(struct loom_slot, error)) < 0)
        return errno;
    close(*fd);
    *fd = memfd_create("perfloom-tail", MFD_CLOEXEC);
    int code = *fd < 0 ? errno : write_at(*fd, empty, 0);
    if (!code && loom_broker_tell(&journal->place->broker, LOOM_ERRAND_ANNOUNCE, journal->stem,
                                  *fd) == -EMFILE)
        code = EMFILE;
    journal->tail_is_in_memory = !code;
    return code ? code : map_slots(journal, *fd, 0);
}

static int open_tail(struct loom_journal *journal, bool creates)
{
    char name[LOOM_PROBE_NAME_SIZE];
    struct loom_broker_address broker = journal->place->broker;
    loom_name_tail(name, journal->stem);
    if (journal->tail_is_in_memory)
        return loom_broker_ask(&broker, LOOM_ERRAND_OPEN, name);
    if (creates && broker.answers &&
        loom_broker_tell(&broker, LOOM_ERRAND_ANNOUNCE, journal->stem, -1) == -EMFILE)
        return -EMFILE;
    int fd = loom_place_open(journal->place, name, creates);
    /* The mapping keeps the lock until the process ends or becomes another program. */
    if (fd >= 0 && creates)
        flock(fd, LOCK_EX | LOCK_NB);
    return fd;
}

/* The bytes are written first, because a store into a hole on a full disk would be a SIGBUS. */
static int add_slots(struct step *step)
{
    struct loom_journal *journal = step->journal;
    bool is_first = step->offset == 0;
    bool is_open = loom_is_same_file(journal->tail.fd, &journal->tail.identity);
    int fd = is_open ? journal->tail.fd : open_tail(journal, is_first);
    if (fd < 0)
        return -fd;
    int code = write_at(fd, step->bytes, step->offset);
    if (!code) {
        code = map_slots(journal, fd, step->offset);
        if (code && code != ENOMEM && is_first)
            code = move_tail_to_memory(journal, &fd, step->bytes);
    }
    if (!is_open && code)
        loom_close(&fd);
    else if (!is_open)
        keep_file(&journal->tail, fd);
    return code;
}

static void extend_tail(struct loom_journal *journal)
{
    struct loom_bytes *empty = &journal->scratch;
    empty->size = 0;
    if (loom_bytes_reserve(empty, LOOM_TAIL_STEP)) {
        empty->size = LOOM_TAIL_STEP;
        memcpy(memset(empty->data, 0, empty->size), LOOM_MAGIC, sizeof LOOM_MAGIC);
    }
    uint64_t offset = journal->mappings.count * LOOM_TAIL_STEP;
    fail(journal, take((struct step){add_slots, journal, .bytes = empty, .offset = offset}));
}

struct loom_journal *loom_journal_open(const struct loom_journal_place *place,
                                       const struct loom_probe_settings *settings)
{
    struct loom_journal *journal = malloc(sizeof *journal);
    if (!journal) {
        loom_place_report_loss(place, ENOMEM);
        return NULL;
    }
    *journal = (struct loom_journal){place, settings, .stream.fd = -1, .tail.fd = -1};
    loom_name_stem(journal->stem, getpid(), loom_now());
    loom_put_preamble(&journal->opening);
    extend_tail(journal);
    append(journal, &journal->opening);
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
                   journal->part_marks + LOOM_FRAME_OVERHEAD + frame->size > limit &&
                   loom_journal_is_live(journal) && rotate(journal);

    struct loom_bytes *record = &journal->scratch;
    record->size = 0;
    loom_put_frame(record, frame->kind, frame->payload, frame->size);
    append(journal, record);
    if (is_marks)
        journal->part_marks += record->size;
    else if (limit || journal->settings->calls.is_folded)
        loom_bytes_append(&journal->opening, record->data, record->size);

    if (rotates && keep && journal->part >= keep && !journal->error)
        take((struct step){remove_part, journal, journal->part - keep});
}

int loom_journal_error(const struct loom_journal *journal)
{
    return journal->error;
}

void loom_journal_replace_marks(struct loom_journal *journal, const struct loom_bytes *records)
{
    if (!loom_journal_is_live(journal) || !rotate(journal))
        return;
    append(journal, records);
    if (!journal->error)
        take((struct step){remove_part, journal, journal->part - 1});
}

bool loom_journal_is_live(const struct loom_journal *journal)
{
    return !journal->error && loom_place_is_live(journal->place);
}

struct loom_slot *loom_journal_take_slot(struct loom_journal *journal)
{
    if (!journal->free_slots.count && loom_journal_is_live(journal))
        extend_tail(journal);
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
    if (journal->error)
        return;
    if (journal->part == 0 && journal->part_size == LOOM_PREAMBLE_SIZE)
        take((struct step){remove_part, journal});
    take((struct step){remove_tail, journal});
}

void loom_journal_free(struct loom_journal *journal)
{
    if (!journal)
        return;
    close_file(&journal->stream);
    close_file(&journal->tail);
    LOOM_EACH(struct loom_slot *, slots, journal->mappings)
        munmap(*slots, LOOM_TAIL_STEP);
    loom_list_free(&journal->mappings);
    loom_list_free(&journal->free_slots);
    loom_bytes_free(&journal->opening);
    loom_bytes_free(&journal->scratch);
    free(journal);
}
