#include "workload/analysis/tally.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "workload/analysis/table.h"
#include "workload/analysis/walker.h"

#define MOST_PROBLEMS 5

struct lane {
    uint32_t tid;
    uint32_t next_sequence;
    struct loom_walker walker;
};

struct loom_tally {
    struct loom_list *spans;
    uint64_t pid;
    struct loom_bytes run_record; /* its payload */
    bool has_run;
    struct loom_table table; /* for its formulas */
    struct loom_list names;
    struct loom_map names_by_id;
    struct loom_list lanes;
    struct loom_map lanes_by_id;
    uint32_t tid; /* of the marks that are being read */
    uint64_t part;
    bool has_marks;
    bool starts_late;
    bool has_ended;
    bool is_out_of_memory;
    struct loom_list problems;
};

struct loom_tally *loom_tally_new(struct loom_list *spans)
{
    struct loom_tally *tally = calloc(1, sizeof *tally);
    if (tally)
        tally->spans = spans;
    return tally;
}

static void clear(struct loom_tally *tally)
{
    LOOM_EACH(struct lane, lane, tally->lanes)
        loom_walker_free(&lane->walker);
    loom_list_free(&tally->lanes);
    loom_map_free(&tally->lanes_by_id);
    loom_strings_free(&tally->names);
    loom_map_free(&tally->names_by_id);
    loom_table_free(&tally->table);
    loom_bytes_free(&tally->run_record);
    loom_strings_free(&tally->problems);
    *tally = (struct loom_tally){.spans = tally->spans};
}

void loom_tally_free(struct loom_tally *tally)
{
    if (tally)
        clear(tally);
    free(tally);
}

void loom_tally_note(struct loom_tally *tally, const char *problem)
{
    LOOM_EACH(char *, known, tally->problems)
        if (strcmp(*known, problem) == 0)
            return;
    if (tally->problems.count < MOST_PROBLEMS)
        tally->is_out_of_memory |= !loom_strings_add(&tally->problems, problem, strlen(problem));
}

bool loom_tally_has_ended(const struct loom_tally *tally)
{
    return tally->has_ended;
}

static int take_header(struct loom_tally *tally, const struct loom_frame *frame,
                       struct loom_error *error)
{
    struct loom_header header = {0};
    int status = loom_get_record(frame, &loom_header_schema, &header, error);
    if (status == 0 && tally->pid && header.pid != tally->pid)
        clear(tally);
    if (status == 0)
        tally->pid = header.pid;
    loom_schema_clear(&loom_header_schema, &header);
    return status;
}

static int take_run(struct loom_tally *tally, const struct loom_frame *frame,
                    struct loom_error *error)
{
    struct loom_run run = {0};
    if (tally->has_run)
        return 0;
    int status = loom_get_record(frame, &loom_run_schema, &run, error);
    if (status == 0)
        status = loom_table_build(&tally->table, &run);
    tally->has_run = status == 0;
    if (tally->has_run)
        loom_bytes_append(&tally->run_record, frame->payload, frame->size);
    else
        loom_table_free(&tally->table);
    loom_schema_clear(&loom_run_schema, &run);
    return tally->run_record.failed ? -ENOMEM : status;
}

static int take_name(struct loom_tally *tally, const struct loom_frame *frame,
                     struct loom_error *error)
{
    struct loom_label name = {0};
    int status = loom_get_record(frame, &loom_label_schema, &name, error);
    if (status == 0 && name.text && loom_map_get(&tally->names_by_id, name.id) == LOOM_ABSENT &&
        !(loom_strings_add(&tally->names, name.text, strlen(name.text)) &&
          loom_map_set(&tally->names_by_id, name.id, tally->names.count - 1)))
        status = -ENOMEM;
    loom_schema_clear(&loom_label_schema, &name);
    return status;
}

static char *copy_name(struct loom_tally *tally, uint32_t id)
{
    size_t index = loom_map_get(&tally->names_by_id, id);
    char *text = strdup(index == LOOM_ABSENT ? "(lost)" : *LOOM_AT(char *, tally->names, index));
    tally->is_out_of_memory |= !text;
    return text;
}

static int take_part(struct loom_tally *tally, const struct loom_frame *frame,
                     struct loom_error *error)
{
    struct loom_part part = {0};
    int status = loom_get_record(frame, &loom_part_schema, &part, error);
    if (!tally->has_marks)
        tally->starts_late = true;
    else if (part.index != tally->part + 1)
        loom_tally_note(tally, "A part of its stream is missing.");
    tally->part = part.index;
    return status;
}

static void add_span(void *context, uint32_t name, uint64_t begin_ns, uint64_t end_ns)
{
    struct loom_tally *tally = context;
    struct loom_span *span = loom_list_add(tally->spans, sizeof *span);
    tally->is_out_of_memory |= !span;
    if (span)
        *span =
            (struct loom_span){copy_name(tally, name), tally->pid, tally->tid, begin_ns, end_ns};
}

static struct lane *known_lane(const struct loom_tally *tally, uint32_t id)
{
    size_t index = loom_map_get(&tally->lanes_by_id, id);
    return index == LOOM_ABSENT ? NULL : LOOM_AT(struct lane, tally->lanes, index);
}

static struct lane *add_lane(struct loom_tally *tally, const struct loom_chunk *chunk)
{
    struct lane *lane = loom_list_add(&tally->lanes, sizeof *lane);
    if (!lane || !loom_map_set(&tally->lanes_by_id, chunk->lane, tally->lanes.count - 1))
        return NULL;
    *lane = (struct lane){chunk->tid, tally->starts_late ? chunk->sequence : 0};
    lane->walker = (struct loom_walker){
        .width = 1 + tally->table.width - LOOM_ROW_GROUPS,
        .forgives_ends = chunk->sequence || (chunk->flags & LOOM_CHUNK_IS_OF_FORK),
        .on_end = tally->spans ? add_span : NULL,
        .context = tally,
    };
    return lane;
}

static int take_marks(struct loom_tally *tally, const uint8_t *payload, size_t size)
{
    struct loom_chunk chunk;
    if (size < sizeof chunk || !tally->has_run)
        return -EBADMSG;
    memcpy(&chunk, payload, sizeof chunk);
    tally->has_marks = true;
    struct lane *lane = known_lane(tally, chunk.lane);
    if (!lane && !(lane = add_lane(tally, &chunk)))
        return -ENOMEM;
    if (chunk.sequence < lane->next_sequence)
        return 0;
    if (chunk.sequence > lane->next_sequence) {
        loom_tally_note(tally, "Some of its marks are missing, so the totals are too low.");
        loom_walker_lose_track(&lane->walker);
    }
    lane->next_sequence = chunk.sequence + 1;
    tally->tid = lane->tid;
    int status = loom_walker_read(
        &lane->walker, (struct loom_cursor){payload + sizeof chunk, payload + size, false});
    if (status < 0 || (chunk.flags & LOOM_CHUNK_IS_LAST))
        loom_walker_rest(&lane->walker);
    return status;
}

static void note_status(struct loom_tally *tally, int status)
{
    if (status == -ENOMEM)
        tally->is_out_of_memory = true;
    else if (status < 0)
        loom_tally_note(tally, "A record is malformed or out of order.");
}

void loom_tally_take(struct loom_tally *tally, const struct loom_frame *frame)
{
    struct loom_error error;
    switch (frame->kind) {
    case LOOM_RECORD_HEADER:
        note_status(tally, take_header(tally, frame, &error));
        break;
    case LOOM_RECORD_RUN:
        note_status(tally, take_run(tally, frame, &error));
        break;
    case LOOM_RECORD_NAME:
        note_status(tally, take_name(tally, frame, &error));
        break;
    case LOOM_RECORD_PART:
        note_status(tally, take_part(tally, frame, &error));
        break;
    case LOOM_RECORD_MARKS:
        note_status(tally, take_marks(tally, frame->payload, frame->size));
        break;
    case LOOM_RECORD_FAILURE:
        loom_get_failure(frame, &error);
        loom_tally_note(tally, error.message);
        break;
    default:
        tally->has_ended |= frame->kind == LOOM_RECORD_END;
    }
}

void loom_tally_take_slot(struct loom_tally *tally, const struct loom_slot *slot)
{
    const uint8_t *payload = (const uint8_t *)slot + offsetof(struct loom_slot, chunk);
    if (slot->size > sizeof slot->chunk + sizeof slot->marks)
        note_status(tally, -EBADMSG);
    else if (slot->size)
        note_status(tally, take_marks(tally, payload, slot->size));
}

static int fill_share(struct loom_tally *tally, struct loom_share *share,
                      const struct loom_account *account, const uint64_t *sum, size_t width)
{
    share->time_ns = sum[0];
    int status = loom_table_total_reading(&tally->table, sum + 1, width - 1, &share->totals);
    LOOM_EACH(struct loom_total, total, share->totals)
        if (!account->is_measured && total->status != LOOM_STATUS_UNSUPPORTED)
            total->status = LOOM_STATUS_NOT_COUNTED;
    return status;
}

static int report_account(struct loom_tally *tally, const struct lane *lane,
                          const struct loom_account *account, struct loom_list *regions)
{
    struct loom_region *region = loom_list_add(regions, sizeof *region);
    if (!region)
        return -ENOMEM;
    *region = (struct loom_region){
        .name = copy_name(tally, account->name),
        .tid = lane->tid,
        .calls = account->calls,
        .unfinished = account->open + account->abandoned,
        .stray_ends = account->stray_ends,
        .is_measured = account->is_measured,
    };
    size_t width = lane->walker.width;
    const uint64_t *sums = account->sums;
    int status =
        fill_share(tally, &region->inclusive, account, sums + LOOM_SUM_INCLUSIVE * width, width);
    return status < 0 ? status
                      : fill_share(tally, &region->exclusive, account,
                                   sums + LOOM_SUM_EXCLUSIVE * width, width);
}

int loom_tally_report(struct loom_tally *tally, struct loom_process_regions *report)
{
    struct loom_error error;
    struct loom_frame run = {LOOM_RECORD_RUN, tally->run_record.data, tally->run_record.size};
    int status = run.size ? loom_get_record(&run, &loom_run_schema, &report->run, &error) : 0;
    report->starts_late = tally->starts_late;
    LOOM_EACH(char *, problem, tally->problems)
        tally->is_out_of_memory |= !loom_strings_add(&report->problems, *problem, strlen(*problem));
    LOOM_EACH(struct lane, lane, tally->lanes) {
        report->stray_ends += lane->walker.stray_ends;
        LOOM_EACH(struct loom_account, account, lane->walker.accounts)
            if (status == 0 && (account->calls || account->is_measured || account->open ||
                                account->abandoned || account->stray_ends))
                status = report_account(tally, lane, account, &report->regions);
    }
    return status < 0 || tally->is_out_of_memory ? -ENOMEM : 0;
}

void loom_tally_reset(struct loom_tally *tally)
{
    LOOM_EACH(struct lane, lane, tally->lanes) {
        lane->walker.stray_ends = 0;
        LOOM_EACH(struct loom_account, account, lane->walker.accounts) {
            *account =
                (struct loom_account){account->name, .open = account->open, .sums = account->sums};
            memset(account->sums, 0, LOOM_SUM_SINCE * lane->walker.width * sizeof *account->sums);
        }
    }
}
