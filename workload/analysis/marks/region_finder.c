#include "workload/analysis/marks/region_finder.h"

#include <string.h>

#include "workload/base/keyed.h"

/* Of one region on one thread. */
struct open_entries {
    uint64_t count;
    uint64_t since_ns;
};

static void begin_process(struct loom_visitor *visitor, const struct loom_header *header,
                          const struct loom_run *run, struct loom_table *table)
{
    (void)table;
    struct loom_region_finder *finder = (struct loom_region_finder *)visitor;
    finder->pid = header->pid;
    finder->is_per_thread = run->probe.per_thread;
}

static bool is_wanted(const struct loom_region_finder *finder, const char *region)
{
    return !finder->only || strcmp(region, finder->only) == 0;
}

static void visit(struct loom_visitor *visitor, const struct loom_moment *moment)
{
    struct loom_region_finder *finder = (struct loom_region_finder *)visitor;
    enum loom_mark kind = moment->step->kind;
    if (kind > LOOM_MARK_END || !is_wanted(finder, moment->label->text))
        return;
    uint64_t key = (uint64_t)moment->thread_index << 32 | moment->label_index;
    struct open_entries *open =
        loom_keyed_item(&finder->by_thread_and_label, key, &finder->open, sizeof *open);
    if (!open) {
        finder->is_out_of_memory = true;
    } else if (kind != LOOM_MARK_END) {
        if (open->count++ == 0)
            open->since_ns = *moment->now;
    } else if (open->count && --open->count == 0) {
        finder->is_out_of_memory |=
            !finder->take(finder, moment->label->text, finder->pid,
                          finder->is_per_thread ? moment->tid : 0, open->since_ns, *moment->now);
    }
}

static void end_process(struct loom_visitor *visitor)
{
    loom_region_finder_free((struct loom_region_finder *)visitor);
}

struct loom_region_finder loom_region_finder_for(loom_entry_handler *take)
{
    return (struct loom_region_finder){{begin_process, visit, end_process}, take};
}

void loom_region_finder_watch(struct loom_region_finder *finder, struct loom_mark_reader *reader)
{
    loom_mark_reader_visit(reader, &finder->visitor);
}

void loom_region_finder_add_endless(struct loom_region_finder *finder, const char *region,
                                    uint64_t pid, uint64_t tid, uint64_t begin_ns)
{
    if (is_wanted(finder, region))
        finder->is_out_of_memory |= !finder->take(finder, region, pid, tid, begin_ns, UINT64_MAX);
}

void loom_region_finder_free(struct loom_region_finder *finder)
{
    loom_list_free(&finder->open);
    loom_map_free(&finder->by_thread_and_label);
}
