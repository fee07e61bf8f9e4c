#include "workload/record/mpi_records.h"

/* clang-format off */
LOOM_SCHEMA(loom_rank_range,
    LOOM_FIELD(1, SIGNED, loom_rank_range, first),
    LOOM_FIELD(2, UNSIGNED, loom_rank_range, count),
    LOOM_FIELD(3, SIGNED, loom_rank_range, step));

LOOM_SCHEMA(loom_communicator,
    LOOM_FIELD(1, UNSIGNED, loom_communicator, index),
    LOOM_FIELD(2, UNSIGNED, loom_communicator, identity),
    LOOM_FIELD(3, UNSIGNED, loom_communicator, parent),
    LOOM_FIELD(4, UNSIGNED, loom_communicator, rank),
    LOOM_FIELD(5, TEXT, loom_communicator, name),
    LOOM_ITEMS(6, loom_rank_range, loom_communicator, members),
    LOOM_ITEMS(7, loom_rank_range, loom_communicator, remote));

LOOM_SCHEMA(loom_clock_offset,
    LOOM_FIELD(1, UNSIGNED, loom_clock_offset, local_ns),
    LOOM_FIELD(2, SIGNED, loom_clock_offset, offset_ns),
    LOOM_FIELD(3, UNSIGNED, loom_clock_offset, round_trip_ns),
    LOOM_FIELD(4, UNSIGNED, loom_clock_offset, reference));
/* clang-format on */

bool loom_ranges_add(struct loom_list *ranges, const int *ranks, size_t count)
{
    struct loom_rank_range *last = NULL;
    for (size_t i = 0; i < count; i++) {
        int64_t step = i ? (int64_t)ranks[i] - ranks[i - 1] : 0;
        if (last && (last->count == 1 || step == last->step)) {
            last->step = step;
            last->count++;
        } else if ((last = loom_list_add(ranges, sizeof *last))) {
            *last = (struct loom_rank_range){ranks[i], 1};
        } else {
            return false;
        }
    }
    return true;
}

bool loom_message_get(const struct loom_step *step, struct loom_message *message)
{
    const uint8_t *bytes = (const uint8_t *)step->text;
    struct loom_cursor cursor = {bytes, bytes + step->value, false};
    uint64_t fields[LOOM_MESSAGE_FIELDS] = {0};
    for (size_t i = 0; i < LOOM_MESSAGE_FIELDS && cursor.at < cursor.end; i++)
        fields[i] = loom_varint_get(&cursor);
    if (cursor.failed || fields[0] >= LOOM_MPI_KINDS)
        return false;
    *message = (struct loom_message){
        .kind = (enum loom_message_kind)fields[0],
        .communicator = (uint32_t)fields[1],
        .peer = (int32_t)loom_unzigzag(fields[2]),
        .tag = (int32_t)fields[3],
        .bytes = fields[4],
        .received = fields[5],
        .request = fields[6],
    };
    return true;
}
