#include "workload/export/html/lanes.h"

#define FIRST_GRAIN_NS 125

struct bar {
    uint64_t begin; /* on the axis */
    uint64_t end;
    uint64_t busy_ns;
    uint64_t longest_ns;
    uint64_t visits;
    uint32_t label; /* of the longest */
};

struct lane {
    struct loom_lane_owner owner;
    struct loom_bytes rows[LOOM_MOST_DEPTH];
};

static struct bar *first_bar(const struct loom_bytes *row)
{
    return (struct bar *)(void *)row->data;
}

static size_t bar_count(const struct loom_bytes *row)
{
    return row->size / sizeof(struct bar);
}

size_t loom_lanes_add(struct loom_lanes *lanes, struct loom_lane_owner owner)
{
    size_t index = lanes->lanes.count;
    struct lane *lane =
        index < lanes->most_lanes
            ? loom_exporter_slot(lanes->exporter, &lanes->lanes, index, sizeof *lane)
            : NULL;
    if (!lane) {
        lanes->left_out++;
        return LOOM_ABSENT;
    }
    lane->owner = owner;
    return index;
}

static void append(struct loom_lanes *lanes, struct loom_bytes *row, const struct bar *bar)
{
    struct bar *last = row->size ? first_bar(row) + bar_count(row) - 1 : NULL;
    if (!last || bar->end - last->begin >= lanes->grain_ns) {
        loom_bytes_append(row, bar, sizeof *bar);
        lanes->bars += loom_exporter_require(lanes->exporter, !row->failed);
        return;
    }
    last->end = bar->end;
    last->busy_ns += bar->busy_ns;
    last->visits += bar->visits;
    if (bar->longest_ns > last->longest_ns) {
        last->longest_ns = bar->longest_ns;
        last->label = bar->label;
    }
}

static void coarsen(struct loom_lanes *lanes)
{
    lanes->grain_ns = lanes->grain_ns ? 2 * lanes->grain_ns : FIRST_GRAIN_NS;
    lanes->bars = 0;
    LOOM_EACH(struct lane, lane, lanes->lanes) {
        for (struct loom_bytes *row = lane->rows; row < lane->rows + lanes->most_depth; row++) {
            struct loom_bytes finer = *row;
            *row = (struct loom_bytes){0};
            for (size_t i = 0; i < bar_count(&finer); i++)
                append(lanes, row, first_bar(&finer) + i);
            loom_bytes_free(&finer);
        }
    }
}

static bool rejoin(struct loom_bytes *row, const struct bar *rest)
{
    struct bar *last = row->size ? first_bar(row) + bar_count(row) - 1 : NULL;
    if (!last || last->visits > 1 || last->label != rest->label || last->end != rest->begin)
        return false;
    last->end = rest->end;
    last->longest_ns = last->busy_ns += rest->busy_ns;
    return true;
}

void loom_lanes_take(struct loom_lanes *lanes, size_t lane, size_t depth,
                     const struct loom_visit *visit, uint64_t end_ns)
{
    if (lane == LOOM_ABSENT)
        return;
    if (depth >= lanes->most_depth) {
        lanes->is_too_deep = true;
        return;
    }
    uint64_t begin = loom_axis_clamp(&lanes->axis, visit->begin_ns);
    uint64_t end = loom_axis_clamp(&lanes->axis, end_ns);
    if (begin == end && (visit->is_resumed || !loom_axis_has(&lanes->axis, end_ns)))
        return;
    struct bar bar = {begin, end, end - begin, end - begin, 1, visit->label};
    struct loom_bytes *row = &LOOM_AT(struct lane, lanes->lanes, lane)->rows[depth];
    if (!visit->is_resumed || !rejoin(row, &bar))
        append(lanes, row, &bar);
    while (lanes->bars > lanes->most_bars)
        coarsen(lanes);
}

void loom_lanes_write(const struct loom_lanes *lanes, struct loom_sink *sink)
{
    loom_put_shape(sink, 1, 4);
    LOOM_PUT_ROW(sink, (double)lanes->grain_ns, (double)lanes->left_out, (double)lanes->most_depth,
                 lanes->is_too_deep);
    loom_put_shape(sink, lanes->lanes.count * lanes->most_depth, 4);
    LOOM_EACH(struct lane, lane, lanes->lanes)
        for (size_t depth = 0; depth < lanes->most_depth; depth++)
            LOOM_PUT_ROW(sink, lane->owner.rank, (double)lane->owner.pid, lane->owner.tid,
                         (double)bar_count(&lane->rows[depth]));
    loom_put_shape(sink, lanes->bars, 6);
    LOOM_EACH(struct lane, lane, lanes->lanes) {
        for (struct loom_bytes *row = lane->rows; row < lane->rows + lanes->most_depth; row++) {
            for (size_t i = 0; i < bar_count(row); i++) {
                const struct bar *bar = first_bar(row) + i;
                LOOM_PUT_ROW(sink, (double)bar->begin, (double)bar->end, (double)bar->busy_ns,
                             (double)bar->longest_ns, (double)bar->visits, bar->label);
            }
        }
    }
}

void loom_lanes_free(struct loom_lanes *lanes)
{
    LOOM_EACH(struct lane, lane, lanes->lanes)
        for (size_t depth = 0; depth < LOOM_MOST_DEPTH; depth++)
            loom_bytes_free(&lane->rows[depth]);
    loom_list_free(&lanes->lanes);
}
