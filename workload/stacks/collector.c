#include "workload/stacks/collector.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "workload/base/anchor.h"
#include "workload/base/clock.h"
#include "workload/base/ring.h"

struct mmap_record {
    struct perf_event_header header;
    int32_t pid, tid;
    uint64_t start, size, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
};

struct comm_record {
    struct perf_event_header header;
    int32_t pid, tid;
    char name[];
};

struct task_record {
    struct perf_event_header header;
    int32_t pid, parent_pid, tid, parent_tid;
};

void loom_collector_init(struct loom_collector *collector, struct loom_symbolizer *symbolizer,
                         const struct loom_stack_settings *settings)
{
    *collector = (struct loom_collector){symbolizer, settings->period, loom_kernel_clock_offset()};
    collector->tasks.jit_shared =
        (struct loom_jit_shared){symbolizer, settings->asks_python != 0, .round = 1};
    collector->walk.jit_shared = &collector->tasks.jit_shared;
    collector->walk.cache = &collector->tasks.cache;
    collector->walk.follows_frame_pointers = settings->unwinding == LOOM_UNWINDING_FRAME_POINTERS;
}

static void take_sample(struct loom_collector *collector, const struct perf_event_header *record)
{
    struct loom_sample sample;
    struct loom_target_thread *thread =
        loom_sample_parse(record, collector->period, &sample)
            ? loom_sampled_tasks_find(&collector->tasks, sample.pid, sample.tid)
            : NULL;
    if (!thread) {
        collector->tally.lost++;
        return;
    }
    sample.time_ns += collector->clock_offset;
    enum loom_stack_end stack_end = loom_unwind(&collector->walk, thread->process, &sample);
    loom_symbolizer_add(collector->symbolizer, &sample, thread, &collector->walk, stack_end);
}

static void take_mapping(struct loom_collector *collector, const struct mmap_record *record)
{
    uint64_t age = loom_now() - (loom_record_time(&record->header) + collector->clock_offset);
    struct loom_mapped_file mapped = {.pid = record->pid,
                                      .start = record->start,
                                      .end = record->start + record->size,
                                      .offset = record->offset,
                                      .inode = record->inode,
                                      .generation = record->generation,
                                      .path = record->path,
                                      .device = makedev(record->major, record->minor),
                                      .wall_ns = loom_clock(CLOCK_REALTIME) - age,
                                      .tid = record->tid,
                                      .is_shared = record->flags & MAP_SHARED};
    loom_sampled_tasks_map(&collector->tasks, mapped);
}

void loom_collector_take(void *context, const struct perf_event_header *record)
{
    struct loom_collector *collector = context;
    const struct comm_record *comm = (const void *)record;
    const struct task_record *task = (const void *)record;
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        take_sample(collector, record);
        break;
    case PERF_RECORD_MMAP2:
        take_mapping(collector, (const void *)record);
        break;
    case PERF_RECORD_COMM:
        loom_sampled_tasks_name(&collector->tasks, comm->pid, comm->tid, comm->name,
                                record->misc & PERF_RECORD_MISC_COMM_EXEC);
        break;
    case PERF_RECORD_FORK:
        loom_sampled_tasks_fork(&collector->tasks, task->pid, task->tid, task->parent_pid,
                                task->parent_tid);
        break;
    case PERF_RECORD_EXIT:
        loom_sampled_tasks_exit(&collector->tasks, task->tid);
        break;
    case PERF_RECORD_LOST:
        collector->tally.lost += loom_ring_lost(record);
        collector->tasks.losses++;
        break;
    case PERF_RECORD_THROTTLE:
        collector->tally.throttled++;
        break;
    default:
        break;
    }
}

void loom_collector_end(struct loom_collector *collector)
{
    char note[256];
    snprintf(note, sizeof note,
             "This user may not read what the process %d has mapped, so its functions are "
             "[unknown]. That needs CAP_SYS_PTRACE%s.",
             collector->tasks.hidden_pid, geteuid() ? ", which root has" : "");
    if (collector->tasks.hidden_pid)
        loom_symbolizer_note(collector->symbolizer, note);
    const struct loom_jit_shared *jit_shared = &collector->tasks.jit_shared;
    if (jit_shared->has_python && jit_shared->removes_python_maps)
        loom_symbolizer_note(
            collector->symbolizer,
            "Python's functions come from its perf trampoline, which --python turned on. "
            "That slows calls, can crash a program that recurses deeply or has small "
            "thread stacks, and can overwrite the files of one that closes all its "
            "descriptors.");
    loom_sampled_tasks_end(&collector->tasks);
}
