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

struct tap {
    int fd;
    int thread;
    struct loom_site site;
};

static int choose_frequency(struct loom_taps *taps, struct loom_error *error)
{
    struct loom_stack_settings *settings = &taps->order->settings;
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

static struct perf_event_attr attr_of(const struct loom_taps *taps,
                                      const struct loom_source *source)
{
    const struct loom_stack_order *order = taps->order;
    const struct loom_stack_settings *settings = &order->settings;
    struct perf_event_attr attr = source->attr;
    attr.freq = !settings->period;
    attr.sample_period = attr.freq ? settings->frequency : settings->period;
    attr.sample_type = LOOM_SAMPLE_TYPE | (attr.freq ? PERF_SAMPLE_PERIOD : 0);
    attr.sample_regs_user = LOOM_REGISTER_MASK;
    attr.sample_stack_user = (uint32_t)settings->bytes;
    attr.exclude_callchain_user = settings->unwinding == LOOM_UNWINDING_DWARF;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
                       (taps->tells_losses ? FORMAT_LOST : 0);
    attr.disabled = 1;
    attr.enable_on_exec = order->starts_at_exec != 0;
    attr.inherit = order->pid != 0;
    attr.exclude_idle = !order->pid && source->kind == LOOM_SOURCE_SOFTWARE;
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = attr.sample_id_all = 1;
    attr.use_clockid = 1;
    attr.clockid = CLOCK_MONOTONIC;
    return attr;
}

static int open_tap(struct loom_taps *taps, const struct loom_source *source, int thread,
                    const struct loom_outlet *outlet)
{
    struct loom_site site = {thread, outlet->cpu, -1};
    if (taps->cgroup >= 0)
        site = (struct loom_site){taps->cgroup, outlet->cpu, -1, PERF_FLAG_PID_CGROUP};
    struct perf_event_attr attr = attr_of(taps, source);
    int fd = loom_event_open(&taps->event, &attr, site);
    if (fd == -EINVAL && taps->tells_losses && !taps->opened.count) {
        attr.read_format &= ~(uint64_t)FORMAT_LOST;
        fd = loom_event_open(&taps->event, &attr, site);
        taps->tells_losses = fd < 0;
    }
    if (fd < 0)
        return fd;
    struct tap *tap = loom_list_add(&taps->opened, sizeof *tap);
    if (!tap) {
        close(fd);
        return -ENOMEM;
    }
    *tap = (struct tap){fd, thread, site};
    return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, outlet->fd) < 0 ? -errno : 0;
}

static void close_taps(struct loom_taps *taps)
{
    LOOM_EACH(struct tap, tap, taps->opened)
        close(tap->fd);
    loom_list_free(&taps->opened);
}

static void explain(struct loom_taps *taps, const struct loom_source *source, int code)
{
    struct loom_event counted = taps->event;
    if (code != EACCES && code != EPERM && loom_source_try(&counted, source) == 0)
        loom_event_refuse(&taps->event,
                          "it can be counted, but the kernel refuses to sample it (%s). Choose "
                          "another event%s.",
                          strerror(code), taps->is_clock ? "" : ", such as cpu-clock");
    loom_event_explain(&taps->event, source, &taps->machine, code);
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
static int open_on_thread(struct loom_taps *taps, int thread, struct loom_error *error)
{
    LOOM_EACH(struct loom_outlet, outlet, taps->outlets) {
        LOOM_EACH(struct loom_source, source, taps->event.sources) {
            const char *cpus = source->pmu ? source->pmu->cpus : NULL;
            if (!loom_event_is_usable(&taps->event) || !source->weight ||
                (cpus && !loom_ranges_have(cpus, outlet->cpu)))
                continue;
            int code = -open_tap(taps, source, thread, outlet);
            if (code == ESRCH)
                return 0;
            if (code == EMFILE)
                return loom_fail(error, LOOM_FAULT_SYSTEM, code,
                                 "Sampling stacks needs a descriptor for each thread on each CPU, "
                                 "%zu in all. Raise the hard limit of `ulimit -n`.",
                                 taps->threads.count * taps->outlets.count);
            if (loom_is_exhaustion(code))
                return loom_fail_system(error, code, "sample stacks");
            if (code)
                explain(taps, source, code);
        }
    }
    return 0;
}

/* As for the counters, a thread that starts meanwhile may or may not have inherited the events. */
static int attach(struct loom_taps *taps, struct loom_error *error)
{
    static const char note[] = "Threads that started during the attach may have no stacks.";
    int pid = (int)taps->order->pid;
    for (uint64_t start = loom_now();;) {
        close_taps(taps);
        if (!loom_read_threads(pid, &taps->threads))
            return loom_fail_system(error, errno, "list the threads");
        LOOM_EACH(int, thread, taps->threads)
            if (open_on_thread(taps, *thread, error) < 0)
                return -error->code;
        if (!loom_event_is_usable(&taps->event) || !loom_has_new_threads(pid, &taps->threads))
            return 0;
        if (loom_now() - start > ATTACH_PATIENCE)
            return loom_strings_add(&taps->notes, note, sizeof note) ? 0 : loom_fail_memory(error);
    }
}

static int try_event(struct loom_taps *taps, const char *name, struct loom_error *error)
{
    const struct loom_stack_order *order = taps->order;
    struct loom_event *event = &taps->event;
    close_taps(taps);
    loom_event_free(event);
    if (loom_event_resolve(event, &taps->machine, name, error) < 0)
        return -error->code;
    /* A clock counts in all modes alike, but is sampled only in those that are asked for. */
    taps->is_clock = event->ignores_modes;
    event->ignores_modes = false;
    if (event->term_count > 1)
        loom_event_refuse(event, "it is computed from several counters. Choose one of them.");
    if (event->machine_wide)
        loom_event_refuse(event, "it is counted for the whole machine, and belongs to no thread. "
                                 "Choose an event of the CPU's cores.");
    if (order->pid && !order->starts_at_exec)
        return attach(taps, error);
    return open_on_thread(taps, order->pid ? (int)order->pid : -1, error);
}

static int open_event(struct loom_taps *taps, struct loom_error *error)
{
    struct loom_stack_settings *settings = &taps->order->settings;
    const struct loom_event *event = &taps->event;
    if (try_event(taps, settings->event ? settings->event : "cycles", error) < 0 ||
        (!settings->event && !loom_event_is_usable(event) &&
         try_event(taps, "cpu-clock", error) < 0))
        return -error->code;
    if (!loom_event_is_usable(event))
        return loom_fail(error, LOOM_FAULT_UNSUPPORTED, EOPNOTSUPP,
                         "Cannot sample stacks on %s: %s", event->name, event->reason);
    if (!taps->opened.count)
        return loom_fail_no_process((int)taps->order->pid, error);
    /* The kernel would sample less often, and each sample would stand for more than it says. */
    if (taps->is_clock && settings->period && settings->period < LOOM_SHORTEST_PERIOD_NS)
        return loom_fail(error, LOOM_FAULT_ARGUMENT, EINVAL,
                         "The period of %s is in nanoseconds, and at least %d. Give a longer one, "
                         "or a frequency.",
                         event->name, LOOM_SHORTEST_PERIOD_NS);
    static const char note[] =
        "Only one kind of core has the event, so the others have no samples.";
    if (leaves_out_cores(event) && !loom_strings_add(&taps->notes, note, sizeof note))
        return loom_fail_memory(error);
    static const char skid[] = "This machine can't sample the event as precisely as :p asks, so a "
                               "sample may land a few instructions late.";
    if (event->is_less_precise && !loom_strings_add(&taps->notes, skid, sizeof skid))
        return loom_fail_memory(error);
    free(settings->event);
    free(settings->unit);
    settings->event = strdup(event->name);
    settings->unit = taps->is_clock ? strdup("ns") : NULL;
    settings->modes = event->modes;
    return settings->event ? 0 : loom_fail_memory(error);
}

static void open_bell(struct loom_taps *taps)
{
    struct loom_list sites = {0};
    LOOM_EACH(struct tap, tap, taps->opened) {
        struct loom_site *site = loom_list_add(&sites, sizeof *site);
        if (site)
            *site = tap->site;
    }
    loom_bell_open(&taps->bell, loom_machine_online_cpus(&taps->machine), &sites,
                   taps->order->starts_at_exec != 0);
    loom_list_free(&sites);
}

int loom_taps_open(struct loom_taps *taps, struct loom_stack_order *order, struct loom_error *error)
{
    *taps = (struct loom_taps){order, .cgroup = -1, .tells_losses = true};
    loom_machine_init(&taps->machine, "/sys");
    if (order->cgroup && (taps->cgroup = loom_find_cgroup(order->cgroup, error)) < 0)
        return -error->code;
    if (choose_frequency(taps, error) < 0 ||
        loom_outlets_open(&taps->outlets, loom_machine_online_cpus(&taps->machine),
                          &order->settings, error) < 0)
        return -error->code;
    if (open_event(taps, error) < 0)
        return -error->code;
    open_bell(taps);
    return 0;
}

void loom_taps_start(const struct loom_taps *taps)
{
    LOOM_EACH(struct tap, tap, taps->opened)
        if (!taps->order->starts_at_exec)
            ioctl(tap->fd, PERF_EVENT_IOC_ENABLE, 0);
}

void loom_taps_stop(const struct loom_taps *taps)
{
    LOOM_EACH(struct tap, tap, taps->opened)
        ioctl(tap->fd, PERF_EVENT_IOC_DISABLE, 0);
}

void loom_taps_read(const struct loom_taps *taps, struct loom_stack_tally *tally)
{
    uint64_t lost = 0;
    uint64_t enabled = 0;
    uint64_t of_thread = 0;
    const struct tap *first = taps->opened.items;
    LOOM_EACH(struct tap, tap, taps->opened) {
        struct {
            uint64_t count, enabled, running, lost;
        } reading = {0};
        if (read(tap->fd, &reading, sizeof reading) < 0)
            continue;
        /* A thread's events are all enabled while it runs, and the one of its CPU counts. */
        if (tap == first || tap->thread != tap[-1].thread || !taps->order->pid)
            of_thread = 0;
        if (reading.enabled > of_thread) {
            enabled += reading.enabled - of_thread;
            of_thread = reading.enabled;
        }
        tally->count += reading.count;
        tally->running_ns += reading.running;
        lost += reading.lost;
    }
    const struct loom_source *source = taps->event.sources.items;
    if (source->kind != LOOM_SOURCE_SOFTWARE && !leaves_out_cores(&taps->event) &&
        enabled > tally->running_ns)
        tally->lost_ns = enabled - tally->running_ns;
    if (!taps->order->pid && taps->is_clock)
        tally->count = 0;
    /* A ring tells of a loss only with its next record, and there may have been none. */
    if (lost > tally->lost)
        tally->lost = lost;
}
