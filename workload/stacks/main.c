/* perfloom-stacks samples, unwinds and names call stacks for perfloomd. See sampler/unwinder.h. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "workload/base/files.h"
#include "workload/stacks/affinity.h"
#include "workload/stacks/collector.h"
#include "workload/stacks/rings.h"
#include "workload/stacks/sampling_events.h"

#define SOCKET STDIN_FILENO

/* Within this time, samples are read. */
#define ROUND_MS 20

/* After this many wake-ups for mappings in a round, we look every millisecond instead. Their ring
 * then fills up, and the target stops paying for wake-ups. */
#define MOST_WAKEUPS 32

static struct loom_stack_order order;
static struct loom_sampling_events events;
static struct loom_collector collector;
static uintptr_t page_size;

/* A file that elfutils has mapped was cut short, as by `cp` onto it. It then reads as zeros. */
static void map_zeros(int number, siginfo_t *fault, void *context)
{
    (void)context;
    char *page = (char *)fault->si_addr - (uintptr_t)fault->si_addr % page_size;
    if (fault->si_code != BUS_ADRERR ||
        mmap(page, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
             0) == MAP_FAILED)
        signal(number, SIG_DFL);
}

static void prepare_process(void)
{
    /* Whoever reads the target's pipes must see their end when the target closes them. */
    loom_close_all_but(NULL, 0);
    int null = open("/dev/null", O_WRONLY);
    dup2(null, STDOUT_FILENO);
    dup2(null, STDERR_FILENO);
    if (null > STDERR_FILENO)
        close(null);

    page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = map_zeros, .sa_flags = SA_SIGINFO}, NULL);
    sigset_t others;
    sigfillset(&others);
    sigdelset(&others, SIGBUS);
    sigprocmask(SIG_SETMASK, &others, NULL);
    elf_version(EV_CURRENT);
}

static int receive_order(struct loom_error *error)
{
    static struct loom_reader in;
    struct loom_frame frame;
    int status;
    while ((status = loom_reader_next(&in, &frame, error)) == 0) {
        uint8_t buffer[4096];
        ssize_t size = recv(SOCKET, buffer, sizeof buffer, 0);
        if (size <= 0)
            return loom_fail_system(error, ECONNRESET, "hear from perfloomd");
        loom_reader_feed(&in, buffer, (size_t)size);
    }
    return status < 0 ? status : loom_get_record(&frame, &loom_stack_order_schema, &order, error);
}

/* With the settings, unless there is an error. */
static void answer(bool is_first, const struct loom_error *error)
{
    struct loom_bytes out = {0};
    if (is_first)
        loom_put_preamble(&out);
    if (error)
        loom_put_failure(&out, error);
    else
        loom_put_record(&out, LOOM_UNWINDER_READY, &loom_stack_settings_schema, &order.settings);
    send(SOCKET, out.data, out.size, MSG_NOSIGNAL);
    loom_bytes_free(&out);
}

static bool open_and_answer(void)
{
    struct loom_error error = {0};
    struct loom_symbolizer *symbolizer = NULL;
    if (receive_order(&error) == 0 && loom_sampling_events_open(&events, &order, &error) == 0 &&
        !(symbolizer = loom_symbolizer_start(SOCKET)))
        loom_fail_system(&error, EAGAIN, "start the thread that names the stacks");
    loom_collector_init(&collector, symbolizer, &order.settings);
    loom_mounts_read(&collector.tasks.cache.mounts);
    answer(true, symbolizer ? NULL : &error);
    return symbolizer != NULL;
}

static void drain(uint64_t until_ns)
{
    collector.tasks.jit_shared.round++;
    loom_rings_drain(&events.rings, until_ns, loom_collector_take, &collector);
}

/* Until perfloomd has closed its end, or the names can't be written. */
static void collect(void)
{
    struct loom_affinity affinity;
    loom_affinity_init(&affinity, loom_symbolizer_thread(collector.symbolizer));
    size_t count = 1;
    struct pollfd watched[1 + events.rings.count + events.wakeup.rings.count];
    watched[0] = (struct pollfd){SOCKET, POLLIN};
    LOOM_EACH(struct loom_cpu_ring, cpu_ring, events.rings)
        watched[count++] = (struct pollfd){cpu_ring->fd, POLLIN};
    size_t without_wakeup = count;
    LOOM_EACH(struct loom_cpu_ring, cpu_ring, events.wakeup.rings)
        watched[count++] = (struct pollfd){cpu_ring->fd, POLLIN};
    unsigned wakeups = 0;
    bool has_woken = false;
    for (uint64_t swept_at = loom_now(), round_at = 0;;) {
        /* A wake-up may be a moment ahead of the record that it is for. */
        bool is_polling = wakeups >= MOST_WAKEUPS;
        if (poll(watched, is_polling ? without_wakeup : count, has_woken ? 1 : ROUND_MS) > 0 &&
            watched[0].revents)
            return;
        has_woken = is_polling || loom_mmap_wakeup_clear(&events.wakeup);
        wakeups += has_woken;
        uint64_t now = loom_now();
        drain(now - collector.clock_offset);
        if (now - round_at < ROUND_MS * LOOM_MILLISECOND)
            continue;
        round_at = now;
        wakeups = 0;
        loom_affinity_move(&affinity, &events.rings);
        if (!loom_symbolizer_commit(collector.symbolizer, &collector.tally))
            return;
        if (now - swept_at > LOOM_SECOND) {
            loom_sampled_tasks_sweep(&collector.tasks);
            swept_at = now;
        }
    }
}

int main(int argc, char **argv)
{
    if (argc != 2 || strcmp(argv[1], "--private") != 0) {
        fputs("perfloom-stacks is started by perfloom. Try: perfloom record -g -- COMMAND\n",
              stderr);
        return 2;
    }
    prepare_process();
    if (!open_and_answer() || recv(SOCKET, &(char){0}, 1, 0) != 1)
        return 1;
    loom_sampling_events_start(&events);
    LOOM_EACH(char *, note, events.notes)
        loom_symbolizer_note(collector.symbolizer, *note);
    /* Now, in case the process does not last until its first sample is read. */
    LOOM_EACH(int, thread, events.threads)
        loom_sampled_tasks_find(&collector.tasks, (int)order.pid, *thread);
    if (!order.starts_at_exec)
        answer(false, NULL);
    collect();

    loom_sampling_events_stop(&events);
    drain(LOOM_NEVER);
    loom_sampling_events_read(&events, &collector.tally);
    loom_collector_end(&collector);
    collector.tally.has_ended = true;
    return !loom_symbolizer_commit(collector.symbolizer, &collector.tally);
}
