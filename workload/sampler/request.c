#include "workload/sampler/request.h"

#include <errno.h>

/* clang-format off */
LOOM_SCHEMA(loom_request,
    LOOM_STRUCT(1, loom_program, loom_request, program),
    LOOM_ITEMS(2, loom_wanted, loom_request, events),
    LOOM_FIELD(3, UNSIGNED, loom_request, period_ns),
    LOOM_FIELD(4, UNSIGNED, loom_request, timeout_ns),
    LOOM_FIELD(5, UNSIGNED, loom_request, strict),
    LOOM_FIELD(6, UNSIGNED, loom_request, every),
    LOOM_FIELD(7, UNSIGNED, loom_request, trigger),
    LOOM_FIELD(8, UNSIGNED, loom_request, pid),
    LOOM_FIELD(9, TEXT, loom_request, cgroup),
    LOOM_FIELD(10, UNSIGNED, loom_request, system_wide),
    LOOM_FIELD(11, UNSIGNED, loom_request, per_thread),
    LOOM_FIELD(12, UNSIGNED, loom_request, per_cpu),
    LOOM_FIELD(13, UNSIGNED, loom_request, is_one_of_many),
    LOOM_STRUCT(14, loom_probe_settings, loom_request, probe),
    LOOM_STRUCT(15, loom_stack_settings, loom_request, stacks),
    LOOM_FIELD(16, TEXT, loom_request, unwinder));
/* clang-format on */

static bool is_sound(const struct loom_list *events)
{
    LOOM_EACH(struct loom_wanted, wanted, *events)
        if (!wanted->name || wanted->group >= LOOM_MAX_EVENTS)
            return false;
    return events->count <= LOOM_MAX_EVENTS;
}

static const char *problem_of(const struct loom_request *request)
{
    int others = (request->pid != 0) + (request->cgroup != NULL) + (request->system_wide != 0);
    if (others == 0 && request->program.argv.count == 0)
        return "it names no program";
    if (others > 1 || request->pid > INT32_MAX || (request->per_thread && !request->pid) ||
        (request->per_cpu && (others == 0 || request->pid || request->every)))
        return "its target and its options don't go together";
    if (request->events.count == 0 || !is_sound(&request->events) ||
        !is_sound(&request->probe.events))
        return "it has no events, too many, or one without a name or a group";
    if ((request->period_ns && request->period_ns < LOOM_SHORTEST_PERIOD_NS) ||
        request->period_ns > LOOM_LONGEST_TIME_NS || request->timeout_ns > LOOM_LONGEST_TIME_NS)
        return "its period or timeout is out of range";
    if (request->every && (request->period_ns || request->every > INT64_MAX ||
                           request->trigger >= request->events.count))
        return "its trigger is out of range, or comes with a period";
    const struct loom_stack_settings *stacks = &request->stacks;
    if (stacks->unwinding > LOOM_UNWINDING_FRAME_POINTERS ||
        (stacks->unwinding && !request->unwinder) || stacks->frequency > LOOM_MAX_STACK_FREQUENCY ||
        stacks->period > INT64_MAX || (stacks->frequency && stacks->period) ||
        stacks->bytes > LOOM_MAX_STACK_BYTES)
        return "its settings for stacks are out of range";
    return NULL;
}

int loom_request_check(const struct loom_request *request, struct loom_error *error)
{
    const char *problem = problem_of(request);
    if (!problem)
        return 0;
    return loom_fail(error, LOOM_FAULT_ARGUMENT, EINVAL,
                     "perfloomd refuses the request: %s. Use the client that came with it.",
                     problem);
}
