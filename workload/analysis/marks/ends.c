#include "workload/analysis/marks/ends.h"

#include <fcntl.h>
#include <unistd.h>

#include "workload/base/files.h"
#include "workload/record/folder.h"
#include "workload/record/rows.h"

static void take(struct loom_ends *ends, const struct loom_frame *frame)
{
    struct loom_error error;
    if (frame->kind == LOOM_RECORD_HEADER) {
        struct loom_header header = {0};
        loom_get_record(frame, &loom_header_schema, &header, &error);
        ends->clock = header.clock;
        loom_schema_clear(&loom_header_schema, &header);
    } else if (frame->kind == LOOM_RECORD_STARTED) {
        loom_get_record(frame, &loom_started_schema, &ends->started, &error);
    } else if (frame->kind == LOOM_RECORD_FINAL_ROW) {
        struct loom_cursor in = {frame->payload, frame->payload + frame->size, false};
        uint64_t rows[2][LOOM_ROW_GROUPS] = {0};
        if (loom_rows_get(&in, rows[1], 1, LOOM_ROW_GROUPS))
            ends->final_ns = ends->started.monotonic_ns + rows[1][LOOM_ROW_TIME];
    }
}

/* Every part repeats the opening, so the last has all that is needed. */
static void read_samples(struct loom_ends *ends, int folder, const struct loom_list *names)
{
    const char *last = NULL;
    LOOM_EACH(char *, name, *names)
        last = loom_is_part_name(*name) ? *name : last;
    int file = last ? openat(folder, last, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    struct loom_reader reader = {0};
    struct loom_frame frame;
    struct loom_error error;
    uint8_t piece[8 << 10];
    int status = 0;
    for (ssize_t size; status == 0 && (size = read(file, piece, sizeof piece)) > 0;) {
        loom_reader_feed(&reader, piece, (size_t)size);
        while ((status = loom_reader_next(&reader, &frame, &error)) > 0)
            take(ends, &frame);
    }
    loom_reader_free(&reader);
    loom_close(&file);
    ends->has_read_samples = true;
}

uint64_t loom_ends_find(struct loom_ends *ends, int folder, const struct loom_list *names,
                        const struct loom_header *header, const char *next, uint64_t seen_ns)
{
    /* An exec keeps the pid. */
    uint64_t successor_ns =
        (uint64_t)loom_pid_of_stem(next) == header->pid ? loom_time_of_stem(next) : 0;
    if (successor_ns)
        return seen_ns && seen_ns < successor_ns ? seen_ns : successor_ns;
    if (!ends->has_read_samples)
        read_samples(ends, folder, names);
    /* The recorder notices an end a moment after it, and so perhaps after the final row. */
    bool is_program = header->pid == ends->started.pid && header->clock == ends->clock;
    return is_program && ends->final_ns && (!seen_ns || ends->final_ns < seen_ns) ? ends->final_ns
                                                                                  : seen_ns;
}
