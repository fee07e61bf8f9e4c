#include "workload/export/otf2/samples.h"

/* One region is new, and the one around it has made progress. */
#define DISTANCE_OF_ENTER 2

void loom_otf2_put_samples(struct loom_otf2_thread *thread, uint64_t time)
{
    if (!thread->sampled)
        return;
    struct loom_exporter *exporter = thread->output->archive.exporter;
    struct loom_definitions *all = &thread->output->definitions;
    const struct loom_stack_sample *sample;
    while (!exporter->error.code &&
           (sample = loom_sample_index_take(&exporter->stacks, thread->sampled, time))) {
        uint32_t context = loom_trie_add_stack(&all->contexts.tree, thread->entered, sample->stack,
                                               &all->contexts.keys);
        uint32_t distance = loom_contexts_distance(&all->contexts, thread->context, context);
        thread->context = context;
        loom_definitions_note_time(all, sample->time_ns);
        loom_location_put(thread, &(struct loom_otf2_event){SAMPLE + distance, context - 1,
                                                            sample->time_ns, sample->weight});
    }
}

void loom_otf2_enter_context(struct loom_otf2_thread *thread, uint32_t region, uint64_t time)
{
    thread->context = thread->entered =
        loom_contexts_enter(&thread->output->definitions.contexts, thread->entered, region);
    loom_location_put(thread, &(struct loom_otf2_event){ENTER_CONTEXT, thread->entered - 1, time,
                                                        DISTANCE_OF_ENTER});
}

void loom_otf2_leave_context(struct loom_otf2_thread *thread, uint64_t time)
{
    loom_location_put(thread, &(struct loom_otf2_event){LEAVE_CONTEXT, thread->entered - 1, time});
    thread->context = thread->entered =
        loom_trie_at(&thread->output->definitions.contexts.tree, thread->entered).parent;
}

static size_t process_of(struct loom_otf2_output *output, const char *host, uint64_t pid)
{
    struct loom_exporter *exporter = output->archive.exporter;
    int32_t rank = loom_exporter_rank_with(exporter, pid);
    size_t process = rank >= 0 ? LOOM_ABSENT : loom_map_get(&output->definitions.by_pid, pid);
    return process != LOOM_ABSENT ? process
                                  : loom_definitions_add_process(&output->definitions, host, pid,
                                                                 rank, exporter->folder_rank);
}

void loom_otf2_put_other_threads(struct loom_otf2_output *output, const char *host)
{
    struct loom_exporter *exporter = output->archive.exporter;
    /* In the order of their first samples. */
    LOOM_EACH(struct loom_stack_sample, sample, exporter->stacks.samples) {
        struct loom_sampled_thread *sampled =
            loom_sample_index_thread_of(&exporter->stacks, sample);
        if (sampled->next !=
            (size_t)(sample - (struct loom_stack_sample *)exporter->stacks.samples.items))
            continue;
        if (exporter->error.code)
            return;
        /* The idle task has the tid 0, which here is the sampler's. */
        size_t location = loom_definitions_add_location(
            &output->definitions, process_of(output, host, sampled->pid), sampled->pid,
            sampled->tid ? sampled->tid : LOOM_UNKNOWN_ID);
        struct loom_otf2_thread thread = {.sampled = sampled};
        loom_location_begin(output, &thread, location, sample->time_ns);
        loom_otf2_put_samples(&thread, UINT64_MAX);
        loom_location_end(&thread);
    }
}
