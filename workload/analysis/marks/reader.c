#include "workload/analysis/marks/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "workload/analysis/marks/ends.h"
#include "workload/analysis/marks/tally.h"
#include "workload/base/files.h"
#include "workload/record/folder.h"
#include "workload/record/losses.h"

struct loom_mark_reader {
    int folder;
    struct loom_list names; /* in order, so those of one process are together */
    size_t next;
    bool with_spans;
    struct loom_list spans;
    struct loom_visitor *visitor;
    struct loom_alignments alignments;
    const struct loom_trace_selection *selection;
    struct loom_ends ends;

    /* Of the process that is being read. */
    struct loom_tally *tally;
    char stem[256];
    struct loom_bytes tail;
    bool has_tail;
    bool has_stream;
    uint64_t next_part; /* the parts from here up to `end_part` are newer than `names` */
    uint64_t end_part;

    int file;
    struct loom_reader records;
    bool is_damaged; /* `records` is looking for the next whole record */
    uint8_t piece[64 << 10];
};

struct loom_mark_reader *loom_mark_reader_open(const char *path, bool with_spans,
                                               struct loom_error *error)
{
    struct loom_mark_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        loom_fail_memory(error);
        return NULL;
    }
    reader->with_spans = with_spans;
    reader->file = -1;
    reader->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int code = reader->folder < 0 ? errno : -loom_read_folder(reader->folder, &reader->names, ".");
    if (code == 0)
        return reader;
    loom_fail(error, LOOM_FAULT_RECORDING, code, "Cannot open the recording %s: %s. %s", path,
              strerror(code), loom_remedy(code, "Check the path."));
    loom_mark_reader_free(reader);
    return NULL;
}

void loom_mark_reader_visit(struct loom_mark_reader *reader, struct loom_visitor *visitor)
{
    reader->visitor = visitor;
}

void loom_mark_reader_align(struct loom_mark_reader *reader, struct loom_alignments *alignments)
{
    loom_list_free(&reader->alignments.items);
    reader->alignments = *alignments;
    *alignments = (struct loom_alignments){0};
}

void loom_mark_reader_select(struct loom_mark_reader *reader,
                             const struct loom_trace_selection *selection)
{
    reader->selection = selection;
}

struct loom_alignment loom_mark_reader_alignment(const struct loom_mark_reader *reader,
                                                 uint64_t clock)
{
    return loom_alignment_of(&reader->alignments, clock);
}

static void note_errno(struct loom_mark_reader *reader, const char *what, int code,
                       const char *remedy)
{
    char text[256];
    snprintf(text, sizeof text, "%s (%s). %s", what, strerror(code), remedy);
    loom_tally_note(reader->tally, text);
}

static int open_file(struct loom_mark_reader *reader, const char *name)
{
    int file = openat(reader->folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    /* A process that still runs may just have removed it. */
    if (file < 0 && errno != ENOENT)
        note_errno(reader, "A file can't be opened", errno, "Check its owner and its mode.");
    return file;
}

/* Before the stream: what a running process moves from the tail meanwhile is then in the stream. */
static void read_tail(struct loom_mark_reader *reader)
{
    char name[LOOM_PROBE_NAME_SIZE];
    int file = open_file(reader, loom_name_tail(name, reader->stem));
    reader->has_tail = file >= 0;
    reader->tail.size = 0;
    for (ssize_t size; (size = read(file, reader->piece, sizeof reader->piece)) > 0;)
        loom_bytes_append(&reader->tail, reader->piece, (size_t)size);
    loom_close(&file);
}

/* A tail that is just growing ends in a part of a slot too, but in an empty one. */
static bool is_tail_cut(const struct loom_bytes *tail)
{
    size_t rest = tail->size % sizeof(struct loom_slot);
    if (rest < offsetof(struct loom_slot, chunk))
        return false;
    uint32_t size;
    memcpy(&size, tail->data + tail->size - rest + offsetof(struct loom_slot, size), sizeof size);
    return size != 0;
}

static void take_tail(struct loom_mark_reader *reader)
{
    const struct loom_slot *slots = (const void *)reader->tail.data;
    size_t count = reader->tail.size / sizeof *slots;
    char unwritten[LOOM_MAX_LOSS];
    loom_describe_unwritten(unwritten, count ? slots->error : 0);
    /* A tail in memory may have been written since its file was read. */
    if (count && slots->error && !(slots->error == ENODEV && loom_tally_is_whole(reader->tally)))
        loom_tally_note(reader->tally, unwritten);
    else if (!reader->has_stream)
        loom_tally_note(reader->tally, "Its regions or calls are missing: its stream could not be "
                                       "written, or has been removed. Free some space, or raise "
                                       "the program's `ulimit -f`.");
    else if (!count && !loom_tally_is_whole(reader->tally))
        loom_tally_note(reader->tally, "Its stream is cut short, and its tail is gone.");
    else if (is_tail_cut(&reader->tail))
        loom_tally_note(reader->tally,
                        "Its tail is cut short, so its last regions or calls are missing.");
    for (size_t i = 0; i < count && !slots->error && reader->has_stream; i++)
        loom_tally_take_slot(reader->tally, &slots[i]);
}

/* A process makes its tail a moment before its stream. */
static bool may_be_starting(const struct loom_mark_reader *reader)
{
    const struct loom_slot *first = (const void *)reader->tail.data;
    if (reader->tail.size >= sizeof *first && first->error)
        return false;
    bool is_being_written = loom_folder_is_busy(reader->folder, LOCK_SH);
    flock(reader->folder, LOCK_UN);
    return is_being_written;
}

/* When the process that is being read ended, or 0 if that is unknown or its stream says it. */
static uint64_t end_of_process(struct loom_mark_reader *reader)
{
    const struct loom_header *header = loom_tally_awaits_end(reader->tally);
    bool is_last = reader->next == reader->names.count;
    const char *next = is_last ? "" : *LOOM_AT(char *, reader->names, reader->next);
    uint64_t seen_ns = loom_tally_gone_at(reader->tally);
    return header ? loom_ends_find(&reader->ends, reader->folder, &reader->names, header, next,
                                   seen_ns)
                  : 0;
}

static int finish_process(struct loom_mark_reader *reader, struct loom_list *processes)
{
    if (reader->has_stream || (reader->has_tail && !may_be_starting(reader)))
        take_tail(reader);
    loom_tally_finish(reader->tally, end_of_process(reader));
    struct loom_process_regions *report = loom_list_add(processes, sizeof *report);
    int status =
        report && !reader->tail.failed ? loom_tally_report(reader->tally, report) : -ENOMEM;
    if (report && !report->run.pid)
        report->run.pid = (uint64_t)loom_pid_of_stem(reader->stem);
    loom_tally_free(reader->tally);
    reader->tally = NULL;
    return status;
}

static bool is_of_process(const struct loom_mark_reader *reader, const char *name)
{
    size_t length = strlen(reader->stem);
    return strncmp(name, reader->stem, length) == 0 && name[length] == '.';
}

/* A running process may have started parts between the listing and the reading of its tail. */
static void find_newer_parts(struct loom_mark_reader *reader)
{
    char name[LOOM_PROBE_NAME_SIZE];
    reader->next_part = 0;
    for (size_t i = reader->next - 1; i < reader->names.count; i++) {
        const char *listed = *LOOM_AT(char *, reader->names, i);
        if (!is_of_process(reader, listed))
            break;
        if (loom_is_stream_name(listed))
            reader->next_part = strtoull(listed + strlen(reader->stem) + 1, NULL, 10) + 1;
    }
    reader->end_part = reader->next_part;
    while (faccessat(reader->folder, loom_name_probe_part(name, reader->stem, reader->end_part),
                     F_OK, 0) == 0)
        reader->end_part++;
}

static int open_part(struct loom_mark_reader *reader, const char *name)
{
    reader->file = open_file(reader, name);
    reader->has_stream |= reader->file >= 0;
    return 0;
}

static int take_next_name(struct loom_mark_reader *reader, struct loom_list *processes)
{
    bool is_last = reader->next == reader->names.count;
    const char *name = is_last ? "" : *LOOM_AT(char *, reader->names, reader->next);
    char newer[LOOM_PROBE_NAME_SIZE];
    if (reader->tally && !is_of_process(reader, name))
        return reader->next_part < reader->end_part
                   ? open_part(reader,
                               loom_name_probe_part(newer, reader->stem, reader->next_part++))
                   : finish_process(reader, processes);
    reader->next += !is_last;
    if (!loom_is_probe_name(name))
        return 0;
    if (!reader->tally) {
        reader->tally = loom_tally_new(reader->with_spans ? &reader->spans : NULL, reader->visitor);
        if (!reader->tally)
            return -ENOMEM;
        loom_tally_align(reader->tally, &reader->alignments);
        loom_tally_select(reader->tally, reader->selection);
        snprintf(reader->stem, sizeof reader->stem, "%.*s", (int)strcspn(name, "."), name);
        reader->has_stream = false;
        read_tail(reader);
        find_newer_parts(reader);
    }
    return loom_is_stream_name(name) ? open_part(reader, name) : 0;
}

/* Among damaged bytes, some pass for the head of a record that is longer than the file. A record
 * that is only cut short is still in the tail, or shows as a gap in its lane. */
static int take_records(struct loom_mark_reader *reader, bool is_at_end, struct loom_error *error)
{
    struct loom_reader *records = &reader->records;
    for (;;) {
        struct loom_frame frame;
        struct loom_error problem;
        int status = loom_reader_next(records, &frame, &problem);
        if (status == -ENOMEM)
            return loom_fail_memory(error);
        if (status == 0 &&
            !(is_at_end && reader->is_damaged && records->consumed < records->pending.size))
            return 0;
        if (status < 0 && !reader->is_damaged)
            loom_tally_note(reader->tally, problem.message);
        reader->is_damaged = status <= 0;
        if (status > 0)
            loom_tally_take(reader->tally, &frame);
        else
            loom_reader_skip_byte(records);
    }
}

static int read_piece(struct loom_mark_reader *reader, struct loom_error *error)
{
    ssize_t size = read(reader->file, reader->piece, sizeof reader->piece);
    if (size < 0 && errno == EINTR)
        return 0;
    if (size < 0)
        note_errno(reader, "A file can't be read", errno, "Check the file and its disk.");
    if (size > 0)
        loom_reader_feed(&reader->records, reader->piece, (size_t)size);
    int status = take_records(reader, size <= 0, error);
    if (size <= 0) {
        loom_close(&reader->file);
        loom_reader_free(&reader->records);
        reader->is_damaged = false;
    }
    return status;
}

int loom_mark_reader_read(struct loom_mark_reader *reader, struct loom_mark_batch *batch,
                          struct loom_error *error)
{
    int status = 0;
    if (reader->file >= 0)
        status = read_piece(reader, error);
    else if (take_next_name(reader, &batch->processes) < 0)
        status = loom_fail_memory(error);
    batch->spans = reader->spans;
    reader->spans = (struct loom_list){0};
    batch->has_more = reader->tally || reader->next < reader->names.count;
    return status;
}

void loom_mark_reader_free(struct loom_mark_reader *reader)
{
    if (!reader)
        return;
    loom_tally_free(reader->tally);
    loom_close(&reader->file);
    loom_close(&reader->folder);
    loom_strings_free(&reader->names);
    loom_list_free(&reader->alignments.items);
    loom_bytes_free(&reader->tail);
    loom_reader_free(&reader->records);
    free(reader);
}
