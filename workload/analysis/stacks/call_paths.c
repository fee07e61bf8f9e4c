#include "workload/analysis/stacks/call_paths.h"

#include <stdlib.h>
#include <string.h>

#include "workload/analysis/marks/visitor.h"
#include "workload/analysis/stacks/id_map.h"

struct thread {
    uint32_t task;
    uint32_t stack; /* 0 outside all calls */
    /* Up to when its time has been given to paths, and the tracer's share by then. */
    uint64_t time_ns;
    uint64_t overhead_ns;
    uint64_t slice_start_ns;
    uint64_t slice_end_ns;
    struct loom_id_map samples; /* by stack, the index of the latest */
};

struct loom_call_paths {
    struct loom_visitor visitor;
    struct loom_profile *profile;
    struct loom_stack_table *table;
    bool with_regions;
    bool hides_calls;
    uint64_t start_ns;
    uint64_t slice_ns;
    uint64_t slice_count;

    /* Of the process that is being read. */
    struct loom_task process;
    struct loom_list places;  /* uint32_t for each label, or 0 until it is needed */
    struct loom_list threads; /* by their indexes */
};

/* The item `index` of a list that grows to have it. NULL if out of memory. */
static void *item_at(struct loom_call_paths *paths, struct loom_list *list, size_t index,
                     size_t item_size)
{
    while (list->count <= index && !paths->table->is_out_of_memory)
        paths->table->is_out_of_memory = !loom_list_add(list, item_size);
    return paths->table->is_out_of_memory ? NULL : (char *)list->items + index * item_size;
}

static uint32_t add_place(struct loom_stack_table *table, const struct loom_label *label)
{
    static const enum loom_code codes[] = {
        [LOOM_LABEL_REGION] = LOOM_CODE_REGION,   [LOOM_LABEL_PYTHON] = LOOM_CODE_PYTHON,
        [LOOM_LABEL_BUILTIN] = LOOM_CODE_BUILTIN, [LOOM_LABEL_NATIVE] = LOOM_CODE_NATIVE,
        [LOOM_LABEL_MPI] = LOOM_CODE_MPI,
    };
    struct loom_function function = {
        .name = label->text,
        .code = label->kind < LOOM_COUNT(codes) ? codes[label->kind] : LOOM_CODE_NATIVE,
        .line = label->line,
    };
    if (label->kind == LOOM_LABEL_NATIVE && label->file)
        function.module = loom_intern_module(table, (struct loom_module){.path = label->file});
    else
        function.file = loom_intern_file(table, label->file);
    return loom_intern_place(
        table, (struct loom_place){.function = loom_intern_function(table, function)});
}

static void add(struct loom_call_paths *paths, struct thread *thread, uint64_t time_ns,
                uint64_t weight, uint64_t count)
{
    if (!thread->stack)
        return;
    struct loom_list samples = loom_profile_samples(paths->profile);
    size_t index = loom_id_map_get(&thread->samples, thread->stack);
    struct loom_stack_sample *latest =
        index == LOOM_ABSENT ? NULL : LOOM_AT(struct loom_stack_sample, samples, index);
    if (latest && latest->time_ns >= thread->slice_start_ns) {
        latest->time_ns = time_ns;
        latest->weight += weight;
        latest->count += count;
        return;
    }
    struct loom_stack_sample sample = {time_ns, weight, count, thread->task, thread->stack};
    paths->table->is_out_of_memory |=
        !loom_profile_add(paths->profile, sample) ||
        !loom_id_map_set(&thread->samples, thread->stack, samples.count);
}

/* Gives the time up to `time_ns`, which is in the thread's slice or at its end, to its path. */
static void spend(struct loom_call_paths *paths, struct thread *thread, uint64_t time_ns,
                  uint64_t overhead_ns)
{
    uint64_t own_ns = (time_ns - thread->time_ns) - (overhead_ns - thread->overhead_ns);
    if (own_ns)
        add(paths, thread, time_ns - 1, own_ns, 0);
    thread->time_ns = time_ns;
    thread->overhead_ns = overhead_ns;
}

static void find_slice(const struct loom_call_paths *paths, struct thread *thread)
{
    thread->slice_start_ns = 0;
    thread->slice_end_ns = paths->slice_count ? paths->start_ns : UINT64_MAX;
    if (!paths->slice_count || thread->time_ns < paths->start_ns)
        return;
    uint64_t slice = (thread->time_ns - paths->start_ns) / paths->slice_ns;
    slice = slice < paths->slice_count ? slice : paths->slice_count;
    thread->slice_start_ns = paths->start_ns + slice * paths->slice_ns;
    if (slice == paths->slice_count ||
        __builtin_add_overflow(thread->slice_start_ns, paths->slice_ns, &thread->slice_end_ns))
        thread->slice_end_ns = UINT64_MAX;
}

/* Between two marks, the tracer's share is spread evenly. */
static void cross_slices(struct loom_call_paths *paths, struct thread *thread,
                         const struct loom_moment *moment)
{
    uint64_t now_ns = *moment->now;
    uint64_t since_ns = thread->time_ns;
    uint64_t earlier_overhead_ns = thread->overhead_ns;
    unsigned __int128 overhead_ns = moment->overhead_ns - earlier_overhead_ns;
    while (thread->stack && thread->slice_end_ns <= now_ns && thread->slice_end_ns != UINT64_MAX) {
        uint64_t end_ns = thread->slice_end_ns;
        uint64_t share_ns = (uint64_t)(overhead_ns * (end_ns - since_ns) / (now_ns - since_ns));
        spend(paths, thread, end_ns, earlier_overhead_ns + share_ns);
        find_slice(paths, thread);
    }
    spend(paths, thread, now_ns, moment->overhead_ns);
    find_slice(paths, thread);
}

static void enter(struct loom_call_paths *paths, struct thread *thread,
                  const struct loom_moment *moment, uint64_t count)
{
    uint32_t *place = item_at(paths, &paths->places, moment->label_index, sizeof *place);
    if (!place)
        return;
    if (!*place && paths->hides_calls)
        *place = add_place(paths->table, &(struct loom_label){.text = moment->label->text});
    else if (!*place)
        *place = add_place(paths->table, moment->label);
    if (!thread->task) {
        /* A probe notes no names of threads, but the first is named after its program. */
        struct loom_task task = paths->process;
        task.tid = moment->tid;
        task.name = task.tid == task.pid ? task.process_name : NULL;
        thread->task = loom_intern_task(paths->table, task);
    }
    thread->stack = loom_intern_stack(paths->table, thread->stack, *place);
    add(paths, thread, thread->time_ns, 0, count);
}

static void visit(struct loom_visitor *visitor, const struct loom_moment *moment)
{
    struct loom_call_paths *paths = (struct loom_call_paths *)visitor;
    enum loom_mark kind = moment->step->kind;
    struct thread *thread = item_at(paths, &paths->threads, moment->thread_index, sizeof *thread);
    if (!thread)
        return;
    if (*moment->now < thread->slice_end_ns)
        spend(paths, thread, *moment->now, moment->overhead_ns);
    else
        cross_slices(paths, thread, moment);

    bool is_of_call = loom_is_of_call(kind) || kind == LOOM_MARK_MORE_CALLS;
    if (is_of_call ? paths->hides_calls : !paths->with_regions)
        return;
    if (kind == LOOM_MARK_CALL || kind == LOOM_MARK_BEGIN)
        enter(paths, thread, moment, 1);
    else if (kind == LOOM_MARK_RESUMED_CALL || kind == LOOM_MARK_RESUME)
        enter(paths, thread, moment, 0);
    else if (kind == LOOM_MARK_RETURN || kind == LOOM_MARK_END)
        thread->stack = LOOM_AT(struct loom_stack, paths->table->stacks, thread->stack)->callers;
    else if (kind == LOOM_MARK_MORE_CALLS || kind == LOOM_MARK_MORE_ENTRIES)
        add(paths, thread, thread->time_ns, 0, moment->step->value);
}

static void begin_process(struct loom_visitor *visitor, const struct loom_header *header,
                          const struct loom_run *run, struct loom_table *table)
{
    (void)table;
    struct loom_task *process = &((struct loom_call_paths *)visitor)->process;
    char *program = run->pid_argv.count ? basename(*LOOM_AT(char *, run->pid_argv, 0)) : NULL;
    process->pid = header->pid;
    process->process_name = program;
}

static void end_process(struct loom_visitor *visitor)
{
    struct loom_call_paths *paths = (struct loom_call_paths *)visitor;
    LOOM_EACH(struct thread, thread, paths->threads)
        loom_id_map_free(&thread->samples);
    loom_list_free(&paths->threads);
    loom_list_free(&paths->places);
}

struct loom_call_paths *loom_call_paths_new(struct loom_profile *profile, bool with_regions,
                                            struct loom_error *error)
{
    struct loom_call_paths *paths = malloc(sizeof *paths);
    if (paths)
        *paths = (struct loom_call_paths){{begin_process, visit, end_process},
                                          profile,
                                          loom_profile_edit_table(profile),
                                          with_regions};
    else
        loom_fail_memory(error);
    return paths;
}

void loom_call_paths_hide_calls(struct loom_call_paths *paths)
{
    paths->hides_calls = true;
}

void loom_call_paths_slice(struct loom_call_paths *paths, uint64_t start_ns, uint64_t length_ns,
                           uint64_t count)
{
    paths->start_ns = start_ns;
    paths->slice_ns = length_ns;
    paths->slice_count = length_ns ? count : 0;
}

struct loom_visitor *loom_call_paths_visitor(struct loom_call_paths *paths, uint64_t rank)
{
    paths->process.rank = rank;
    return &paths->visitor;
}

void loom_call_paths_watch(struct loom_call_paths *paths, struct loom_mark_reader *reader,
                           uint64_t rank)
{
    loom_mark_reader_visit(reader, loom_call_paths_visitor(paths, rank));
}

uint32_t loom_call_paths_stack(const struct loom_call_paths *paths, size_t thread_index)
{
    const struct loom_list *threads = &paths->threads;
    return thread_index < threads->count ? LOOM_AT(struct thread, *threads, thread_index)->stack
                                         : 0;
}

void loom_call_paths_forget(struct loom_call_paths *paths)
{
    struct loom_stack_table *table = paths->table;
    const struct loom_stack *stacks = table->stacks.items;
    size_t count = table->stacks.count;
    struct loom_list kept = {0};
    uint32_t *ids = calloc(count, sizeof *ids); /* for each old stack, 0 unless it is kept */
    if (!ids || !loom_list_add(&kept, sizeof *stacks)) {
        table->is_out_of_memory = true;
        free(ids);
        return;
    }
    LOOM_EACH(struct thread, thread, paths->threads)
        for (uint32_t id = thread->stack; id && !ids[id]; id = stacks[id].callers)
            ids[id] = id;
    struct loom_list old = table->stacks;
    table->stacks = kept;
    loom_map_free(&table->stack_ids);
    for (size_t id = 1; id < count; id++)
        if (ids[id])
            ids[id] = loom_intern_stack(table, ids[stacks[id].callers], stacks[id].place);
    LOOM_EACH(struct thread, thread, paths->threads) {
        thread->stack = ids[thread->stack];
        loom_id_map_free(&thread->samples);
    }
    loom_profile_drop_samples(paths->profile);
    loom_list_free(&old);
    free(ids);
}

int loom_call_paths_check(const struct loom_call_paths *paths, struct loom_error *error)
{
    return paths->table->is_out_of_memory ? loom_fail_memory(error) : 0;
}

void loom_call_paths_free(struct loom_call_paths *paths)
{
    if (paths)
        end_process(&paths->visitor);
    free(paths);
}
