/* Why the kernel refused to open an event, and what to do about it. */
#include <errno.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "workload/base/files.h"
#include "workload/base/text.h"
#include "workload/events/generic.h"
#include "workload/events/open.h"

#define CAP_PERFMON_NUMBER 38 /* since Linux 5.8 */

static long read_sysctl(const char *name)
{
    char text[16];
    loom_read_text(AT_FDCWD, text, sizeof text, "/proc/sys/kernel/%s", name);
    return strtol(text, NULL, 10);
}

long loom_paranoid_level(void)
{
    return read_sysctl("perf_event_paranoid");
}

static void explain_blocked_call(struct loom_event *event)
{
    if (prctl(PR_GET_SECCOMP) > 0)
        loom_event_refuse(event,
                          "a seccomp filter blocks perf_event_open, as container runtimes do "
                          "by default. Start the container with `--cap-add PERFMON` (for Podman "
                          "and Docker 20, add SYS_ADMIN too), or "
                          "allow that system call in its seccomp profile.");
    else
        loom_event_refuse(event, "this kernel has no perf_event_open. Use one that was built with "
                                 "CONFIG_PERF_EVENTS, outside any sandbox that emulates Linux.");
}

static bool may_count_user_mode(void)
{
    struct loom_event clock = {.modes = LOOM_MODE_USER};
    struct loom_source source = {.attr = {.type = PERF_TYPE_SOFTWARE}};
    return loom_source_try(&clock, &source) == 0;
}

/* The kernel checks permissions first, and more of them would not help with an event that the PMU
 * lacks. Returns the answer to the least demanding open if that says so, and otherwise `code`. */
static int look_behind_denial(const struct loom_source *source, int code)
{
    if ((code != EACCES && code != EPERM) || source->kind != LOOM_SOURCE_CORE)
        return code;
    struct loom_event in_user_mode = {.modes = LOOM_MODE_USER};
    struct loom_source on_this_thread = {.attr = source->attr};
    int answer = -loom_source_try(&in_user_mode, &on_this_thread);
    /* x86 answers EINVAL for some generic events that it lacks. Elsewhere it may mean the mode. */
    bool is_lacking = answer == ENOENT || answer == ENXIO ||
                      (answer == EINVAL && loom_is_generic_hardware(&source->attr));
    return is_lacking ? answer : code;
}

/* The first one maps all 2^32 - 1 users. */
static bool is_in_user_namespace(void)
{
    char map[64];
    return loom_read_text(AT_FDCWD, map, sizeof map, "/proc/self/uid_map") == 0 &&
           !strstr(map, " 4294967295");
}

/* Ends the reason with the ways to get what perf_event_paranoid `level` gives to everybody. */
static void add_remedy(struct loom_event *event, int level)
{
    /* Where a distribution's level 3 refuses everything, it does not heed CAP_PERFMON. */
    bool knows_perfmon = read_sysctl("cap_last_cap") >= CAP_PERFMON_NUMBER && may_count_user_mode();
    const char *capability = knows_perfmon ? "CAP_PERFMON" : "CAP_SYS_ADMIN";
    char *text = event->reason;
    size_t size = sizeof event->reason;
    loom_append(text, size, " Run `sudo sysctl kernel.perf_event_paranoid=%d`", level);
    if (is_in_user_namespace())
        loom_append(text, size,
                    " on the host. Root and capabilities inside a user namespace, as in "
                    "a rootless container, don't count.");
    else if (geteuid() == 0)
        loom_append(text, size,
                    " on the host, or give this container or service %s, which its root lacks.",
                    capability);
    else
        loom_append(text, size, ", or run with %s or as root.", capability);
}

static void explain_permission(struct loom_event *event, const struct loom_source *source)
{
    long level = loom_paranoid_level();
    if (source->cpus && level > 0) {
        loom_event_refuse(event,
                          "counting the whole machine, or a cgroup, needs perf_event_paranoid 0 or "
                          "less, and it is %ld.",
                          level);
    } else if (level > 2 && !may_count_user_mode()) {
        loom_event_refuse(
            event, "perf_event_paranoid is %ld, which lets ordinary users count nothing.", level);
    } else if (level > 1 && event->needs_kernel) {
        loom_event_refuse(event,
                          "it happens in kernel mode, which needs perf_event_paranoid 1 or "
                          "less, and that is %ld.",
                          level);
    } else if (level > 1 && (event->modes & LOOM_MODE_KERNEL)) {
        loom_event_refuse(
            event, "counting kernel mode needs perf_event_paranoid 1 or less, and it is %ld.%s",
            level, event->modes_chosen ? " The modifier :u needs no permission." : "");
    } else {
        loom_event_refuse(event,
                          "the kernel denies it although perf_event_paranoid (%ld) allows "
                          "it. %s for a denial by SELinux, AppArmor or lockdown in the system log.",
                          level, geteuid() == 0 ? "Look" : "Run as root, and look");
        return;
    }
    add_remedy(event, source->cpus ? 0 : 1);
}

static void explain_breakpoint(struct loom_event *event, const struct perf_event_attr *attr,
                               int code)
{
    if (code == ENOSPC)
        loom_event_refuse(event, "every breakpoint register of the CPU is taken (most have four). "
                                 "Watch fewer addresses in one run.");
    else if (attr->bp_type == HW_BREAKPOINT_R)
        loom_event_refuse(event, "this CPU can't watch reads alone. Use :rw.");
    else
        loom_event_refuse(event,
                          "the CPU can't watch that address (%s). Give a user-space "
                          "address that is a multiple of the length.",
                          strerror(code));
}

static void explain_pebs(struct loom_event *event, const struct loom_source *source)
{
    struct loom_event asked = *event;
    asked.precision = 1;
    int code = -loom_source_try(&asked, source);
    if (code == EACCES || code == EPERM)
        explain_permission(event, source);
    else if (code == 0 && !event->precision)
        loom_event_refuse(event, "the CPU counts it only under PEBS, and then only the accesses "
                                 "that it picks as samples. Add :p to count those, or sample it "
                                 "with `perfloom record --stack-event`.");
    else
        loom_event_refuse(event, "the CPU counts it only under PEBS, which the kernel refuses for "
                                 "it, as is usual in a virtual machine. Use a bare-metal host.");
}

void loom_event_explain(struct loom_event *event, const struct loom_source *source,
                        struct loom_machine *machine, int code)
{
    if (!loom_event_is_usable(event))
        return;
    code = look_behind_denial(source, code);
    if (loom_call_is_blocked())
        explain_blocked_call(event);
    else if (source->kind == LOOM_SOURCE_CORE && loom_machine_core_count(machine) == 0 &&
             (code != EACCES || may_count_user_mode()))
        loom_event_refuse_without_pmu(event);
    else if (code == EACCES || code == EPERM)
        explain_permission(event, source);
    else if (source->attr.type == PERF_TYPE_BREAKPOINT)
        explain_breakpoint(event, &source->attr, code);
    else if (code == EINVAL && source->needs_slots)
        loom_event_refuse(event, "the CPU counts it only as a share of `slots`, which has to lead "
                                 "its group. Write it like '{slots,topdown-retiring}'.");
    else if (event->needs_pebs && code != EBUSY)
        explain_pebs(event, source);
    else if (code == ENXIO && source->kind == LOOM_SOURCE_CORE)
        loom_event_refuse(event, "it needs a register beside the PMU's counters, as offcore events "
                                 "do, and the hypervisor hides that. Use a bare-metal host, or "
                                 "another event, such as cache-misses.");
    else if (code == EBUSY)
        loom_event_refuse(event, "another program has the PMU to itself. End that program first.");
    else if (code == EINVAL && event->modes_chosen && source->kind != LOOM_SOURCE_CORE)
        loom_event_refuse(event,
                          "its PMU can't tell user from kernel mode. Leave the modifier out.");
    else
        loom_event_refuse(event,
                          "this %s does not offer it (%s). `perfloom list` shows the events "
                          "that can be counted.",
                          source->kind == LOOM_SOURCE_CORE ? "CPU's PMU" : "kernel",
                          strerror(code));
}
