#include "workload/stacks/sampling_events.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "workload/base/files.h"
#include "workload/base/process.h"
#include "workload/base/text.h"
#include "workload/events/open.h"
#include "workload/sampler/attach.h"
#include "workload/selection/threads.h"
#include "workload/stacks/rings.h"
#include "workload/stacks/sample.h"

/* Out of step with anything that a program does every millisecond. */
#define DEFAULT_FREQUENCY 999

#define ATTACH_PATIENCE (500 * LOOM_MILLISECOND)
#define FORMAT_LOST (1U << 4) /* since Linux 6.0 */

struct instance {
    int fd;
    int thread;
    struct loom_site site;
};

static int choose_frequency(struct loom_sampling_events *events, struct loom_error *error)
{
    struct loom_stack_settings *settings = &events->order->settings;
    char text[32];
    uint64_t most = UINT64_MAX;
    loom_read_text(AT_FDCWD, text, sizeof text, "/proc/sys/kernel/perf_event_max_sample_rate");
    loom_parse_number(text, &most);
    if (settings->frequency > most)
        return loom_fail(error, LOOM_FAULT_ARGUMENT, EINVAL,
                         "The kernel allows %" PRIu64 " samples a second, not %" PRIu64
                         ". Ask for fewer, or raise the sysctl kernel.perf_event_max_sample_rate.",
                         most, settings->frequency);
    settings->most_frequency = most < LOOM_MAX_STACK_FREQUENCY ? most : LOOM_MAX_STACK_FREQUENCY;
    if (!settings->frequency && !settings->period)
        settings->frequency = most < DEFAULT_FREQUENCY ? most : DEFAULT_FREQUENCY;
    return 0;
}

static struct perf_event_attr attr_of(const struct loom_sampling_events *events,
                                      const struct loom_source *source)
{
    const struct loom_stack_order *order = events->order;
    const struct loom_stack_settings *settings = &order->settings;
    struct perf_event_attr attr = source->attr;
    attr.freq = !settings->period;
    attr.sample_period = attr.freq ? settings->frequency : settings->period;
    attr.sample_type = LOOM_SAMPLE_TYPE | (attr.freq ? PERF_SAMPLE_PERIOD : 0);
    attr.sample_regs_user = LOOM_REGISTER_MASK;
    attr.sample_stack_user = (uint32_t)settings->bytes;
    attr.exclude_callchain_user = settings->unwinding == LOOM_UNWINDING_DWARF;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
                       (events->tells_losses ? FORMAT_LOST : 0);
    attr.disabled = 1;
    attr.enable_on_exec = order->starts_at_exec != 0;
    attr.inherit = order->pid != 0;
    attr.exclude_idle = !order->pid && source->kind == LOOM_SOURCE_SOFTWARE;
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = attr.sample_id_all = 1;
    attr.use_clockid = 1;
    attr.clockid = CLOCK_MONOTONIC;
    return attr;
}

static int open_instance(struct loom_sampling_events *events, const struct loom_source *source,
                         int thread, const struct loom_cpu_ring *cpu_ring)
{
    struct loom_site site = {thread, cpu_ring->cpu, -1};
    if (events->cgroup >= 0)
        site = (struct loom_site){events->cgroup, cpu_ring->cpu, -1, PERF_FLAG_PID_CGROUP};
    struct perf_event_attr attr = attr_of(events, source);
    int fd = loom_event_open(&events->event, &attr, site);
    if (fd == -EINVAL && events->tells_losses && !events->opened.count) {
        attr.read_format &= ~(uint64_t)FORMAT_LOST;
        fd = loom_event_open(&events->event, &attr, site);
        events->tells_losses = fd < 0;
    }
    if (fd < 0)
        return fd;
    struct instance *instance = loom_list_add(&events->opened, sizeof *instance);
    if (!instance) {
        close(fd);
        return -ENOMEM;
    }
    *instance = (struct instance){fd, thread, site};
    return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, cpu_ring->fd) < 0 ? -errno : 0;
}

static void close_instances(struct loom_sampling_events *events)
{
    LOOM_EACH(struct instance, instance, events->opened)
        close(instance->fd);
    loom_list_free(&events->opened);
}

static void explain(struct loom_sampling_events *events, const struct loom_source *source, int code)
{
    struct loom_event counted = events->event;
    if (code != EACCES && code != EPERM && loom_source_try(&counted, source) == 0)
        loom_event_refuse(&events->event,
                          "it can be counted, but the kernel refuses to sample it (%s). Choose "
                          "another event%s.",
                          strerror(code), events->is_clock ? "" : ", such as cpu-clock");
    loom_event_explain(&events->event, source, &events->machine, code);
}

/* On a hybrid CPU each kind of core has a source. Where the event is not to be had, that is one of
 * weight 0, which counts something else. */
static bool leaves_out_cores(const struct loom_event *event)
{
    LOOM_EACH(struct loom_source, source, event->sources)
        if (!source->weight)
            return true;
    return false;
}

/* An event that is refused gets a reason. */
static int open_on_thread(struct loom_sampling_events *events, int thread, struct loom_error *error)
{
    LOOM_EACH(struct loom_cpu_ring, cpu_ring, events->rings) {
        LOOM_EACH(struct loom_source, source, events->event.sources) {
            const char *cpus = source->pmu ? source->pmu->cpus : NULL;
            if (!loom_event_is_usable(&events->event) || !source->weight ||
                (cpus && !loom_ranges_have(cpus, cpu_ring->cpu)))
                continue;
            int code = -open_instance(events, source, thread, cpu_ring);
            if (code == ESRCH)
                return 0;
            if (code == EMFILE)
                return loom_fail(error, LOOM_FAULT_SYSTEM, code,
                                 "Sampling stacks needs a descriptor for each thread on each CPU, "
                                 "%zu in all. Raise the hard limit of `ulimit -n`.",
                                 events->threads.count * events->rings.count);
            if (loom_is_exhaustion(code))
                return loom_fail_system(error, code, "sample stacks");
            if (code)
                explain(events, source, code);
        }
    }
    return 0;
}

/* As for the counters, a thread that starts meanwhile may or may not have inherited the events. */
static int attach(struct loom_sampling_events *events, struct loom_error *error)
{
    static const char note[] = "Threads that started during the attach may have no stacks.";
    int pid = (int)events->order->pid;
    for (uint64_t start = loom_now();;) {
        close_instances(events);
        if (!loom_read_threads(pid, &events->threads))
            return loom_fail_system(error, errno, "list the threads");
        LOOM_EACH(int, thread, events->threads)
            if (open_on_thread(events, *thread, error) < 0)
                return -error->code;
        if (!loom_event_is_usable(&events->event) || !loom_has_new_threads(pid, &events->threads))
            return 0;
        if (loom_now() - start > ATTACH_PATIENCE)
            return loom_strings_add(&events->notes, note, sizeof note) ? 0
                                                                       : loom_fail_memory(error);
    }
}

static int try_event(struct loom_sampling_events *events, const char *name,
                     struct loom_error *error)
{
    const struct loom_stack_order *order = events->order;
    struct loom_event *event = &events->event;
    close_instances(events);
    loom_event_free(event);
    if (loom_event_resolve(event, &events->machine, name, error) < 0)
        return -error->code;
    /* A clock counts in all modes alike, but is sampled only in those that are asked for. */
    events->is_clock = event->ignores_modes;
    event->ignores_modes = false;
    if (event->term_count > 1)
        loom_event_refuse(event, "it is computed from several counters. Choose one of them.");
    if (event->machine_wide)
        loom_event_refuse(event, "it is counted for the whole machine, and belongs to no thread. "
                                 "Choose an event of the CPU's cores.");
    if (order->pid && !order->starts_at_exec)
        return attach(events, error);
    return open_on_thread(events, order->pid ? (int)order->pid : -1, error);
}

static int open_event(struct loom_sampling_events *events, struct loom_error *error)
{
    struct loom_stack_settings *settings = &events->order->settings;
    const struct loom_event *event = &events->event;
    if (try_event(events, settings->event ? settings->event : "cycles", error) < 0 ||
        (!settings->event && !loom_event_is_usable(event) &&
         try_event(events, "cpu-clock", error) < 0))
        return -error->code;
    if (!loom_event_is_usable(event))
        return loom_fail(error, LOOM_FAULT_UNSUPPORTED, EOPNOTSUPP,
                         "Cannot sample stacks on %s: %s", event->name, event->reason);
    if (!events->opened.count)
        return loom_fail_no_process((int)events->order->pid, error);
    /* The kernel would sample less often, and each sample would stand for more than it says. */
    if (events->is_clock && settings->period && settings->period < LOOM_SHORTEST_PERIOD_NS)
        return loom_fail(error, LOOM_FAULT_ARGUMENT, EINVAL,
                         "The period of %s is in nanoseconds, and at least %d. Give a longer one, "
                         "or a frequency.",
                         event->name, LOOM_SHORTEST_PERIOD_NS);
    static const char note[] =
        "Only one kind of core has the event, so the others have no samples.";
    if (leaves_out_cores(event) && !loom_strings_add(&events->notes, note, sizeof note))
        return loom_fail_memory(error);
    static const char skid[] = "This machine can't sample the event as precisely as :p asks, so a "
                               "sample may land a few instructions late.";
    if (event->is_less_precise && !loom_strings_add(&events->notes, skid, sizeof skid))
        return loom_fail_memory(error);
    free(settings->event);
    free(settings->unit);
    settings->event = strdup(event->name);
    settings->unit = events->is_clock ? strdup("ns") : NULL;
    settings->modes = event->modes;
    return settings->event ? 0 : loom_fail_memory(error);
}

static void open_wakeup(struct loom_sampling_events *events)
{
    struct loom_list sites = {0};
    LOOM_EACH(struct instance, instance, events->opened) {
        struct loom_site *site = loom_list_add(&sites, sizeof *site);
        if (site)
            *site = instance->site;
    }
    loom_mmap_wakeup_open(&events->wakeup, loom_machine_online_cpus(&events->machine), &sites,
                          events->order->starts_at_exec != 0);
    loom_list_free(&sites);
}

int loom_sampling_events_open(struct loom_sampling_events *events, struct loom_stack_order *order,
                              struct loom_error *error)
{
    *events = (struct loom_sampling_events){order, .cgroup = -1, .tells_losses = true};
    loom_machine_init(&events->machine, "/sys");
    if (order->cgroup && (events->cgroup = loom_find_cgroup(order->cgroup, error)) < 0)
        return -error->code;
    if (choose_frequency(events, error) < 0 ||
        loom_rings_open(&events->rings, loom_machine_online_cpus(&events->machine),
                        &order->settings, error) < 0)
        return -error->code;
    if (open_event(events, error) < 0)
        return -error->code;
    open_wakeup(events);
    return 0;
}

void loom_sampling_events_start(const struct loom_sampling_events *events)
{
    LOOM_EACH(struct instance, instance, events->opened)
        if (!events->order->starts_at_exec)
            ioctl(instance->fd, PERF_EVENT_IOC_ENABLE, 0);
}

void loom_sampling_events_stop(const struct loom_sampling_events *events)
{
    LOOM_EACH(struct instance, instance, events->opened)
        ioctl(instance->fd, PERF_EVENT_IOC_DISABLE, 0);
}

void loom_sampling_events_read(const struct loom_sampling_events *events,
                               struct loom_stack_tally *tally)
{
    uint64_t lost = 0;
    uint64_t enabled = 0;
    uint64_t of_thread = 0;
    const struct instance *first = events->opened.items;
    LOOM_EACH(struct instance, instance, events->opened) {
        struct {
            uint64_t count, enabled, running, lost;
        } reading = {0};
        if (read(instance->fd, &reading, sizeof reading) < 0)
            continue;
        /* A thread's events are all enabled while it runs, and the one of its CPU counts. */
        if (instance == first || instance->thread != instance[-1].thread || !events->order->pid)
            of_thread = 0;
        if (reading.enabled > of_thread) {
            enabled += reading.enabled - of_thread;
            of_thread = reading.enabled;
        }
        tally->count += reading.count;
        tally->running_ns += reading.running;
        lost += reading.lost;
    }
    const struct loom_source *source = events->event.sources.items;
    if (source->kind != LOOM_SOURCE_SOFTWARE && !leaves_out_cores(&events->event) &&
        enabled > tally->running_ns)
        tally->lost_ns = enabled - tally->running_ns;
    if (!events->order->pid && events->is_clock)
        tally->count = 0;
    /* A ring tells of a loss only with its next record, and there may have been none. */
    if (lost > tally->lost)
        tally->lost = lost;
}
