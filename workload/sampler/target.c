#include "workload/sampler/target.h"

#include <errno.h>
#include <unistd.h>

#include "workload/base/files.h"
#include "workload/sampler/attach.h"
#include "workload/selection/threads.h"

static bool has_program(const struct loom_target *target)
{
    return target->request && target->request->program.argv.count > 0;
}

static int attach(struct loom_target *target, struct loom_selection *selection,
                  struct loom_counters *counters, struct loom_error *error)
{
    int pid = (int)target->request->pid;
    const struct loom_list *threads = &target->subject.threads;
    target->process = loom_find_process(pid, error);
    if (target->process < 0)
        return target->process;
    int status = loom_attach(pid, &target->subject, selection, counters, error);
    if (status == -EMFILE && threads->count > 1)
        return loom_fail(
            error, LOOM_FAULT_SYSTEM, EMFILE,
            "The process %d has %zu threads, each of which takes a descriptor for each "
            "event, and the limit is %ld. Raise it with `ulimit -n`%s, count fewer "
            "events, or measure its cgroup.",
            pid, threads->count, sysconf(_SC_OPEN_MAX), loom_who_raises_descriptors());
    if (status == 0 && target->request->per_thread &&
        !loom_name_threads(pid, threads, &target->thread_names))
        return loom_fail_memory(error);
    return status;
}

int loom_target_open(struct loom_target *target, const struct loom_request *request,
                     const int stdio[3], struct loom_selection *selection,
                     struct loom_counters *counters, struct loom_error *error)
{
    *target = (struct loom_target){.request = request, .subject.cgroup = -1, .process = -1};
    struct loom_duties duties = {&request->probe,
                                 !request->pid && !request->cgroup && !request->system_wide};
    if (has_program(target) &&
        loom_launch_prepare(&target->launch, &request->program, duties, stdio, error) < 0)
        return -error->code;
    /* Only now, so that the program keeps the limit that it would have had. */
    loom_raise_descriptor_limit();

    if (request->pid)
        return attach(target, selection, counters, error);
    if (request->cgroup) {
        target->subject.cgroup = loom_find_cgroup(request->cgroup, error);
        if (target->subject.cgroup < 0)
            return -error->code;
    } else if (!request->system_wide) {
        int *pid = loom_list_add(&target->subject.threads, sizeof *pid);
        if (!pid)
            return loom_fail_memory(error);
        *pid = target->launch.pid;
        target->subject.starts_at_exec = true;
    }
    return loom_counters_open(counters, &selection->events, &selection->machine, &target->subject,
                              error);
}

int loom_target_start(struct loom_target *target, const struct loom_counters *counters,
                      uint64_t *start_ns, struct loom_error *error)
{
    uint64_t exec_ns = 0;
    *start_ns = loom_now();
    loom_counters_start(counters);
    int status = has_program(target) ? loom_launch_start(&target->launch, &exec_ns, error) : 0;
    if (target->subject.starts_at_exec)
        *start_ns = exec_ns;
    return status;
}

int loom_target_pid(const struct loom_target *target)
{
    return target->request->pid ? (int)target->request->pid : target->launch.pid;
}

int loom_target_watch(const struct loom_target *target)
{
    return has_program(target) ? target->launch.keeper : target->process;
}

void loom_target_signal(const struct loom_target *target, int signal)
{
    if (has_program(target))
        loom_launch_signal(&target->launch, signal);
}

void loom_target_stop(struct loom_target *target, uint64_t grace_ns)
{
    if (has_program(target))
        loom_launch_stop(&target->launch, grace_ns);
    else
        target->is_over = true;
}

int loom_target_listen(struct loom_target *target, struct loom_bytes *out, struct loom_error *error)
{
    int status = has_program(target) ? loom_launch_listen(&target->launch, out, error) : 0;
    target->is_over = !has_program(target) || target->launch.has_ended;
    return status;
}

void loom_target_close(struct loom_target *target, bool spare_orphans)
{
    if (!target->request)
        return;
    if (has_program(target))
        loom_launch_close(&target->launch, spare_orphans);
    loom_close(&target->process);
    loom_close(&target->subject.cgroup);
    loom_list_free(&target->subject.threads);
    loom_strings_free(&target->thread_names);
    target->request = NULL;
}
