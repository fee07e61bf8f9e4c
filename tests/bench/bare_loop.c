/* The floor for any sampler: wait for an absolute deadline, read one group, keep the time.
 *
 *     bare_loop sleep|spin PERIOD_NS TIMES_FILE COMMAND ARG...
 *
 * The file gets the seconds of each read, and then of the command's exit, as doubles. */
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SECOND 1000000000L
#define MOST_ROWS (1 << 22)

static volatile sig_atomic_t has_exited;
static double times[MOST_ROWS + 1];

static void note_exit(int signal)
{
    has_exited = signal;
}

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static int open_group(int pid)
{
    static const int events[] = {PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_PAGE_FAULTS,
                                 PERF_COUNT_SW_PAGE_FAULTS_MIN};
    int leader = -1;
    for (int i = 0; i < 3; i++) {
        struct perf_event_attr attr = {
            .type = PERF_TYPE_SOFTWARE,
            .size = sizeof attr,
            .config = (__u64)events[i],
            .read_format = PERF_FORMAT_GROUP,
            .disabled = i == 0,
            .enable_on_exec = i == 0,
            .inherit = 1,
            .exclude_kernel = geteuid() != 0,
        };
        int fd = (int)syscall(SYS_perf_event_open, &attr, pid, -1, leader, 0);
        if (fd < 0)
            return -1;
        leader = i == 0 ? fd : leader;
    }
    return leader;
}

int main(int argc, char **argv)
{
    int gate[2];
    char go = 0;
    if (argc < 5 || pipe(gate) < 0)
        return 2;
    int spins = strcmp(argv[1], "spin") == 0;
    long period = strtol(argv[2], NULL, 10);
    int pid = fork();
    if (pid == 0) {
        close(gate[1]);
        if (read(gate[0], &go, 1) == 1)
            execv(argv[4], argv + 4);
        _exit(127);
    }
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = note_exit}, NULL);
    prctl(PR_SET_TIMERSLACK, 1);
    int group = open_group(pid);
    if (group < 0 || write(gate[1], &go, 1) != 1)
        return 1;

    size_t rows = 0;
    long start = now();
    for (long time = start; !has_exited && rows < MOST_ROWS;) {
        long due = time + period - (time - start) % period;
        if (!spins)
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                            &(struct timespec){due / SECOND, due % SECOND}, NULL);
        while (spins && now() < due) {}
        __u64 values[4];
        if (read(group, values, sizeof values) < 0)
            return 1;
        time = now();
        if (!has_exited)
            times[rows++] = (double)(time - start) / SECOND;
    }
    times[rows++] = (double)(now() - start) / SECOND;
    waitpid(pid, NULL, 0);
    FILE *file = fopen(argv[3], "wb");
    return !file || fwrite(times, sizeof *times, rows, file) != rows || fclose(file) != 0;
}
