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

struct loom_survey {
    int folder;
    struct loom_list names; /* in order, so those of one process are together */
    size_t next;
    bool with_spans;
    struct loom_list spans;
    struct loom_visitor *visitor;
    struct loom_alignments alignments;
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
    struct loom_reader reader;
    bool is_damaged; /* the reader is looking for the next whole record */
    uint8_t piece[64 << 10];
};

struct loom_survey *loom_survey_open(const char *path, bool with_spans, struct loom_error *error)
{
    struct loom_survey *survey = calloc(1, sizeof *survey);
    if (!survey) {
        loom_fail_memory(error);
        return NULL;
    }
    survey->with_spans = with_spans;
    survey->file = -1;
    survey->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int code = survey->folder < 0 ? errno : -loom_read_folder(survey->folder, &survey->names, ".");
    if (code == 0)
        return survey;
    loom_fail(error, LOOM_FAULT_RECORDING, code, "Cannot open the recording %s: %s. %s", path,
              strerror(code), loom_remedy(code, "Check the path."));
    loom_survey_free(survey);
    return NULL;
}

void loom_survey_visit(struct loom_survey *survey, struct loom_visitor *visitor)
{
    survey->visitor = visitor;
}

void loom_survey_align(struct loom_survey *survey, struct loom_alignments *alignments)
{
    loom_list_free(&survey->alignments.items);
    survey->alignments = *alignments;
    *alignments = (struct loom_alignments){0};
}

struct loom_alignment loom_survey_alignment(const struct loom_survey *survey, uint64_t clock)
{
    return loom_alignment_of(&survey->alignments, clock);
}

static void note_errno(struct loom_survey *survey, const char *what, int code, const char *remedy)
{
    char text[256];
    snprintf(text, sizeof text, "%s (%s). %s", what, strerror(code), remedy);
    loom_tally_note(survey->tally, text);
}

static int open_file(struct loom_survey *survey, const char *name)
{
    int file = openat(survey->folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    /* A process that still runs may just have removed it. */
    if (file < 0 && errno != ENOENT)
        note_errno(survey, "A file can't be opened", errno, "Check its owner and its mode.");
    return file;
}

/* Before the stream: what a running process moves from the tail meanwhile is then in the stream. */
static void read_tail(struct loom_survey *survey)
{
    char name[LOOM_PROBE_NAME_SIZE];
    int file = open_file(survey, loom_name_tail(name, survey->stem));
    survey->has_tail = file >= 0;
    survey->tail.size = 0;
    for (ssize_t size; (size = read(file, survey->piece, sizeof survey->piece)) > 0;)
        loom_bytes_append(&survey->tail, survey->piece, (size_t)size);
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

static void take_tail(struct loom_survey *survey)
{
    const struct loom_slot *slots = (const void *)survey->tail.data;
    size_t count = survey->tail.size / sizeof *slots;
    char unwritten[LOOM_MAX_LOSS];
    loom_describe_unwritten(unwritten, count ? slots->error : 0);
    /* A tail in memory may have been written since its file was read. */
    if (count && slots->error && !(slots->error == ENODEV && loom_tally_is_whole(survey->tally)))
        loom_tally_note(survey->tally, unwritten);
    else if (!survey->has_stream)
        loom_tally_note(survey->tally, "Its regions or calls are missing: its stream could not be "
                                       "written, or has been removed. Free some space, or raise "
                                       "the program's `ulimit -f`.");
    else if (!count && !loom_tally_is_whole(survey->tally))
        loom_tally_note(survey->tally, "Its stream is cut short, and its tail is gone.");
    else if (is_tail_cut(&survey->tail))
        loom_tally_note(survey->tally,
                        "Its tail is cut short, so its last regions or calls are missing.");
    for (size_t i = 0; i < count && !slots->error && survey->has_stream; i++)
        loom_tally_take_slot(survey->tally, &slots[i]);
}

/* A process makes its tail a moment before its stream. */
static bool may_be_starting(const struct loom_survey *survey)
{
    const struct loom_slot *first = (const void *)survey->tail.data;
    if (survey->tail.size >= sizeof *first && first->error)
        return false;
    bool is_being_written = loom_folder_is_busy(survey->folder, LOCK_SH);
    flock(survey->folder, LOCK_UN);
    return is_being_written;
}

/* When the process that is being read ended, or 0 if that is unknown or its stream says it. */
static uint64_t end_of_process(struct loom_survey *survey)
{
    const struct loom_header *header = loom_tally_awaits_end(survey->tally);
    bool is_last = survey->next == survey->names.count;
    const char *next = is_last ? "" : *LOOM_AT(char *, survey->names, survey->next);
    uint64_t seen_ns = loom_tally_gone_at(survey->tally);
    return header ? loom_ends_find(&survey->ends, survey->folder, &survey->names, header, next,
                                   seen_ns)
                  : 0;
}

static int finish_process(struct loom_survey *survey, struct loom_list *processes)
{
    if (survey->has_stream || (survey->has_tail && !may_be_starting(survey)))
        take_tail(survey);
    loom_tally_finish(survey->tally, end_of_process(survey));
    struct loom_process_regions *report = loom_list_add(processes, sizeof *report);
    int status =
        report && !survey->tail.failed ? loom_tally_report(survey->tally, report) : -ENOMEM;
    if (report && !report->run.pid)
        report->run.pid = (uint64_t)loom_pid_of_stem(survey->stem);
    loom_tally_free(survey->tally);
    survey->tally = NULL;
    return status;
}

static bool is_of_process(const struct loom_survey *survey, const char *name)
{
    size_t length = strlen(survey->stem);
    return strncmp(name, survey->stem, length) == 0 && name[length] == '.';
}

/* A running process may have started parts between the listing and the reading of its tail. */
static void find_newer_parts(struct loom_survey *survey)
{
    char name[LOOM_PROBE_NAME_SIZE];
    survey->next_part = 0;
    for (size_t i = survey->next - 1; i < survey->names.count; i++) {
        const char *listed = *LOOM_AT(char *, survey->names, i);
        if (!is_of_process(survey, listed))
            break;
        if (loom_is_stream_name(listed))
            survey->next_part = strtoull(listed + strlen(survey->stem) + 1, NULL, 10) + 1;
    }
    survey->end_part = survey->next_part;
    while (faccessat(survey->folder, loom_name_probe_part(name, survey->stem, survey->end_part),
                     F_OK, 0) == 0)
        survey->end_part++;
}

static int open_part(struct loom_survey *survey, const char *name)
{
    survey->file = open_file(survey, name);
    survey->has_stream |= survey->file >= 0;
    return 0;
}

static int take_next_name(struct loom_survey *survey, struct loom_list *processes)
{
    bool is_last = survey->next == survey->names.count;
    const char *name = is_last ? "" : *LOOM_AT(char *, survey->names, survey->next);
    char newer[LOOM_PROBE_NAME_SIZE];
    if (survey->tally && !is_of_process(survey, name))
        return survey->next_part < survey->end_part
                   ? open_part(survey,
                               loom_name_probe_part(newer, survey->stem, survey->next_part++))
                   : finish_process(survey, processes);
    survey->next += !is_last;
    if (!loom_is_probe_name(name))
        return 0;
    if (!survey->tally) {
        survey->tally = loom_tally_new(survey->with_spans ? &survey->spans : NULL, survey->visitor);
        if (!survey->tally)
            return -ENOMEM;
        loom_tally_align(survey->tally, &survey->alignments);
        snprintf(survey->stem, sizeof survey->stem, "%.*s", (int)strcspn(name, "."), name);
        survey->has_stream = false;
        read_tail(survey);
        find_newer_parts(survey);
    }
    return loom_is_stream_name(name) ? open_part(survey, name) : 0;
}

/* Among damaged bytes, some pass for the head of a record that is longer than the file. A record
 * that is only cut short is still in the tail, or shows as a gap in its lane. */
static int take_records(struct loom_survey *survey, bool is_at_end, struct loom_error *error)
{
    struct loom_reader *reader = &survey->reader;
    for (;;) {
        struct loom_frame frame;
        struct loom_error problem;
        int status = loom_reader_next(reader, &frame, &problem);
        if (status == -ENOMEM)
            return loom_fail_memory(error);
        if (status == 0 &&
            !(is_at_end && survey->is_damaged && reader->consumed < reader->pending.size))
            return 0;
        if (status < 0 && !survey->is_damaged)
            loom_tally_note(survey->tally, problem.message);
        survey->is_damaged = status <= 0;
        if (status > 0)
            loom_tally_take(survey->tally, &frame);
        else
            loom_reader_skip_byte(reader);
    }
}

static int read_piece(struct loom_survey *survey, struct loom_error *error)
{
    ssize_t size = read(survey->file, survey->piece, sizeof survey->piece);
    if (size < 0 && errno == EINTR)
        return 0;
    if (size < 0)
        note_errno(survey, "A file can't be read", errno, "Check the file and its disk.");
    if (size > 0)
        loom_reader_feed(&survey->reader, survey->piece, (size_t)size);
    int status = take_records(survey, size <= 0, error);
    if (size <= 0) {
        loom_close(&survey->file);
        loom_reader_free(&survey->reader);
        survey->is_damaged = false;
    }
    return status;
}

int loom_survey_read(struct loom_survey *survey, struct loom_findings *findings,
                     struct loom_error *error)
{
    int status = 0;
    if (survey->file >= 0)
        status = read_piece(survey, error);
    else if (take_next_name(survey, &findings->processes) < 0)
        status = loom_fail_memory(error);
    findings->spans = survey->spans;
    survey->spans = (struct loom_list){0};
    findings->has_more = survey->tally || survey->next < survey->names.count;
    return status;
}

void loom_survey_free(struct loom_survey *survey)
{
    if (!survey)
        return;
    loom_tally_free(survey->tally);
    loom_close(&survey->file);
    loom_close(&survey->folder);
    loom_strings_free(&survey->names);
    loom_list_free(&survey->alignments.items);
    loom_bytes_free(&survey->tail);
    loom_reader_free(&survey->reader);
    free(survey);
}
