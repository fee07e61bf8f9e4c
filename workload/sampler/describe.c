#include "workload/sampler/describe.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "workload/base/process.h"
#include "workload/selection/columns.h"

void loom_describe_run(struct loom_bytes *out, const struct loom_request *request,
                       const struct loom_list *events, const struct loom_counters *counters,
                       const struct loom_stack_settings *stacks)
{
    char here[PATH_MAX];
    const struct loom_program *program = &request->program;
    struct loom_run run = {
        .argv = program->argv,
        .cwd = program->cwd ? program->cwd : getcwd(here, sizeof here),
        .period_ns = request->period_ns,
        .every = request->every,
        .trigger = request->trigger,
        .pid = request->pid,
        .cgroup = request->cgroup,
        .system_wide = request->system_wide,
        .probe = request->probe,
        .stacks = *stacks,
    };
    if (request->pid)
        loom_read_command((int)request->pid, &run.pid_argv);
    loom_put_run(out, run, events, &counters->plan);
    loom_strings_free(&run.pid_argv);
}

void loom_describe_threads(struct loom_bytes *out, const struct loom_target *target,
                           const struct loom_counters *counters)
{
    _Static_assert(sizeof(struct loom_number) == sizeof(uint64_t), "a reading is a list of them");
    uint64_t *reading =
        target->thread_names.count ? calloc(counters->width, sizeof *reading) : NULL;
    for (size_t i = 0; reading && i < target->thread_names.count; i++) {
        int tid = *LOOM_AT(int, target->subject.threads, i);
        loom_counters_share(counters, tid, reading);
        struct loom_thread thread = {
            (uint64_t)tid, *LOOM_AT(char *, target->thread_names, i), {reading, counters->width}};
        loom_put_record(out, LOOM_RECORD_THREAD, &loom_thread_schema, &thread);
    }
    free(reading);
}
