#include "workload/record/tail.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "workload/base/anchor.h"
#include "workload/base/files.h"
#include "workload/record/family_records.h"
#include "workload/record/folder.h"

/* What the second slot has in place of the magic and the errno. */
struct __attribute__((may_alias)) position {
    uint64_t part_size;
    uint32_t part;
};

/* A size of 0 covers the moment in which the two would disagree. */
void loom_tail_note_end(struct loom_slot *slots, uint64_t part, uint64_t size)
{
    struct position *second = (void *)(slots + 1);
    if (second->part != (uint32_t)part) {
        second->part_size = 0;
        atomic_thread_fence(memory_order_release);
        second->part = (uint32_t)part;
    }
    atomic_thread_fence(memory_order_release);
    second->part_size = size;
}

static int open_for_writing(int folder, const char *name)
{
    return openat(folder, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}

static bool read_slot(int tail, size_t index, struct loom_slot *slot)
{
    return pread(tail, slot, sizeof *slot, (off_t)(index * sizeof *slot)) == sizeof *slot;
}

/* A reader skips those that the stream has already. */
static bool put_slots(int tail, struct loom_slot *slot, struct loom_bytes *records)
{
    for (size_t i = 0; read_slot(tail, i, slot); i++) {
        if (slot->size > sizeof slot->chunk + sizeof slot->marks)
            return false;
        if (slot->size)
            loom_put_frame(records, LOOM_RECORD_MARKS,
                           (uint8_t *)slot + offsetof(struct loom_slot, chunk), slot->size);
    }
    return true;
}

static void put_gone(struct loom_bytes *records, uint64_t end_ns)
{
    struct loom_gone gone = {0};
    if (end_ns) {
        uint64_t now;
        loom_read_anchor(&now, &gone.realtime_ns);
        gone = (struct loom_gone){end_ns, loom_identify_clock(), gone.realtime_ns - (now - end_ns)};
    }
    loom_put_record(records, LOOM_RECORD_GONE, &loom_gone_schema, &gone);
}

/* What lies beyond `size` is a record that the process was just writing. */
static bool append(int stream, uint64_t size, const struct loom_bytes *records)
{
    struct stat file;
    if (records->failed || fstat(stream, &file) < 0 || (uint64_t)file.st_size < size ||
        ftruncate(stream, (off_t)size) < 0)
        return false;
    bool is_written =
        pwrite(stream, records->data, records->size, (off_t)size) == (ssize_t)records->size;
    if (!is_written)
        (void)!ftruncate(stream, (off_t)size);
    return is_written;
}

static bool empty_into_stream(int folder, const char *stem, int tail, struct loom_slot *slot,
                              uint64_t end_ns)
{
    char name[LOOM_PROBE_NAME_SIZE];
    struct position end;
    if (pread(tail, &end, sizeof end, sizeof *slot) != sizeof end || !end.part_size)
        return false;
    uint64_t size = end.part_size;
    loom_name_probe_part(name, stem, end.part);
    if (size == LOOM_PREAMBLE_SIZE)
        return unlinkat(folder, name, 0) == 0;

    struct loom_bytes records = {0};
    bool is_whole = put_slots(tail, slot, &records);
    put_gone(&records, end_ns);
    int stream = open_for_writing(folder, name);
    bool is_done = is_whole && stream >= 0 && append(stream, size, &records);
    loom_close(&stream);
    loom_bytes_free(&records);
    return is_done;
}

void loom_tail_settle(int folder, const char *stem, int memory, uint64_t end_ns)
{
    char name[LOOM_PROBE_NAME_SIZE];
    int file = open_for_writing(folder, loom_name_tail(name, stem));
    int tail = memory < 0 ? file : memory;
    struct loom_slot *slot = file < 0 ? NULL : malloc(sizeof *slot);
    if (slot && read_slot(tail, 0, slot)) {
        off_t place = offsetof(struct loom_slot, error);
        if (!slot->error && empty_into_stream(folder, stem, tail, slot, end_ns))
            unlinkat(folder, name, 0);
        else if (memory >= 0 && read_slot(tail, 0, slot) && slot->error)
            (void)!pwrite(file, &slot->error, sizeof slot->error, place);
    }
    free(slot);
    loom_close(&file);
}

/* A process takes the lock before it gives the tail a size. */
static bool is_abandoned(int folder, const char *stem)
{
    char name[LOOM_PROBE_NAME_SIZE];
    struct stat facts;
    int file = open_for_writing(folder, loom_name_tail(name, stem));
    bool is_free = file >= 0 && fstat(file, &facts) == 0 && facts.st_size &&
                   flock(file, LOCK_EX | LOCK_NB) == 0;
    loom_close(&file);
    return is_free;
}

/* They are in the order of their times. */
static uint64_t end_of(const char *stem, const struct loom_list *turnovers)
{
    long pid = loom_pid_of_stem(stem);
    LOOM_EACH(struct loom_turnover, turnover, *turnovers)
        if (turnover->pid == pid && turnover->time > loom_time_of_stem(stem))
            return turnover->time;
    return 0;
}

void loom_tails_settle(int folder, const struct loom_list *turnovers, struct loom_list *names)
{
    loom_read_folder(folder, names, ".");
    LOOM_EACH(char *, name, *names) {
        char stem[LOOM_PROBE_NAME_SIZE];
        snprintf(stem, sizeof stem, "%.*s", (int)strcspn(*name, "."), *name);
        if (loom_is_probe_name(*name) && !loom_is_stream_name(*name) && is_abandoned(folder, stem))
            loom_tail_settle(folder, stem, -1, end_of(stem, turnovers));
    }
}
