#include "workload/export/html/lanes.h"

#define FIRST_GRAIN_NS 125

struct loom_bar {
    uint64_t begin; /* on the axis */
    uint64_t end;
    uint64_t busy_ns;
    uint64_t longest_ns;
    uint64_t visits;
    uint64_t function; /* of the longest */
};

struct loom_lane_row {
    struct loom_list bars;
    struct loom_visit open;
};

struct loom_bar_lane {
    struct loom_lane_owner owner;
    struct loom_list rows; /* by depth */
};

/* clang-format off */
LOOM_SCHEMA(loom_bar,
    LOOM_FIELD(1, UNSIGNED, loom_bar, begin),
    LOOM_FIELD(2, UNSIGNED, loom_bar, end),
    LOOM_FIELD(3, UNSIGNED, loom_bar, busy_ns),
    LOOM_FIELD(4, UNSIGNED, loom_bar, longest_ns),
    LOOM_FIELD(5, UNSIGNED, loom_bar, visits),
    LOOM_FIELD(6, UNSIGNED, loom_bar, function));

LOOM_SCHEMA(loom_lane_row,
    LOOM_TABLE(1, loom_bar, loom_lane_row, bars));

LOOM_SCHEMA(loom_lane_owner,
    LOOM_FIELD(1, SIGNED, loom_lane_owner, rank),
    LOOM_FIELD(2, UNSIGNED, loom_lane_owner, pid),
    LOOM_FIELD(3, UNSIGNED, loom_lane_owner, tid));

LOOM_SCHEMA(loom_bar_lane,
    LOOM_STRUCT(1, loom_lane_owner, loom_bar_lane, owner),
    LOOM_ITEMS(2, loom_lane_row, loom_bar_lane, rows));

LOOM_SCHEMA(loom_lanes,
    LOOM_FIELD(1, UNSIGNED, loom_lanes, most_depth),
    LOOM_ITEMS(2, loom_bar_lane, loom_lanes, lanes),
    LOOM_FIELD(3, UNSIGNED, loom_lanes, grain_ns),
    LOOM_FIELD(4, UNSIGNED, loom_lanes, left_out),
    LOOM_FIELD(5, UNSIGNED, loom_lanes, is_too_deep));
/* clang-format on */

static struct loom_bar *last_bar(const struct loom_lane_row *row)
{
    return row->bars.count ? LOOM_AT(struct loom_bar, row->bars, row->bars.count - 1) : NULL;
}

size_t loom_lanes_add(struct loom_lanes *lanes, struct loom_lane_owner owner)
{
    size_t index = lanes->lanes.count;
    struct loom_bar_lane *lane =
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

static void append(struct loom_lanes *lanes, struct loom_lane_row *row, const struct loom_bar *bar)
{
    struct loom_bar *last = last_bar(row);
    if (!last || bar->end - last->begin >= lanes->grain_ns) {
        struct loom_bar *added = loom_list_add(&row->bars, sizeof *added);
        lanes->bars += loom_exporter_require(lanes->exporter, added);
        if (added)
            *added = *bar;
        return;
    }
    last->end = bar->end;
    last->busy_ns += bar->busy_ns;
    last->visits += bar->visits;
    if (bar->longest_ns > last->longest_ns) {
        last->longest_ns = bar->longest_ns;
        last->function = bar->function;
    }
}

static void coarsen(struct loom_lanes *lanes)
{
    lanes->grain_ns = lanes->grain_ns ? 2 * lanes->grain_ns : FIRST_GRAIN_NS;
    lanes->bars = 0;
    LOOM_EACH(struct loom_bar_lane, lane, lanes->lanes) {
        LOOM_EACH(struct loom_lane_row, row, lane->rows) {
            struct loom_list finer = row->bars;
            row->bars = (struct loom_list){0};
            LOOM_EACH(struct loom_bar, bar, finer)
                append(lanes, row, bar);
            loom_list_free(&finer);
        }
    }
}

static bool rejoin(struct loom_lane_row *row, const struct loom_bar *rest)
{
    struct loom_bar *last = last_bar(row);
    if (!last || last->visits > 1 || last->function != rest->function || last->end != rest->begin)
        return false;
    last->end = rest->end;
    last->longest_ns = last->busy_ns += rest->busy_ns;
    return true;
}

/* NULL if it is not drawn. */
static struct loom_lane_row *row_at(struct loom_lanes *lanes, size_t lane, size_t depth)
{
    if (lane == LOOM_ABSENT)
        return NULL;
    if (depth >= lanes->most_depth) {
        lanes->is_too_deep = true;
        return NULL;
    }
    struct loom_list *rows = &LOOM_AT(struct loom_bar_lane, lanes->lanes, lane)->rows;
    return loom_exporter_slot(lanes->exporter, rows, depth, sizeof(struct loom_lane_row));
}

void loom_lanes_enter(struct loom_lanes *lanes, size_t lane, size_t depth, struct loom_visit visit)
{
    struct loom_lane_row *row = row_at(lanes, lane, depth);
    if (row)
        row->open = visit;
}

void loom_lanes_leave(struct loom_lanes *lanes, size_t lane, size_t depth, uint64_t end_ns)
{
    struct loom_lane_row *row = row_at(lanes, lane, depth);
    if (!row)
        return;
    const struct loom_visit *visit = &row->open;
    uint64_t begin = loom_axis_clamp(&lanes->axis, visit->begin_ns);
    uint64_t end = loom_axis_clamp(&lanes->axis, end_ns);
    if (begin == end && (visit->is_resumed || !loom_axis_has(&lanes->axis, end_ns)))
        return;
    struct loom_bar bar = {begin, end, end - begin, end - begin, 1, visit->function};
    if (!visit->is_resumed || !rejoin(row, &bar))
        append(lanes, row, &bar);
    while (lanes->bars > lanes->most_bars)
        coarsen(lanes);
}
