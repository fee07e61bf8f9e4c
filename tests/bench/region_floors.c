/* region_floors reads|papi ROUNDS: prints the nanoseconds that one round takes, of two bare group
 * reads or of PAPI_start() and PAPI_stop(). The events are those of common.py. */
#include <linux/perf_event.h>
#include <papi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int leader = -1;
static int event_set = PAPI_NULL;

static int open_group(void)
{
    static const unsigned events[] = {PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_PAGE_FAULTS,
                                      PERF_COUNT_SW_PAGE_FAULTS_MIN};
    for (size_t i = 0; i < 3; i++) {
        struct perf_event_attr attr = {
            .size = sizeof attr,
            .type = PERF_TYPE_SOFTWARE,
            .config = events[i],
            .exclude_kernel = 1,
            .read_format =
                PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        };
        int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, leader, 0);
        if (fd < 0)
            return 0;
        leader = i ? leader : fd;
    }
    return 1;
}

static int read_twice(void)
{
    uint64_t values[6];
    ssize_t first = read(leader, values, sizeof values);
    return first > 0 && read(leader, values, sizeof values) == first;
}

static int open_papi(void)
{
    return PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT &&
           PAPI_create_eventset(&event_set) == PAPI_OK &&
           PAPI_add_named_event(event_set, "perf::TASK-CLOCK") == PAPI_OK &&
           PAPI_add_named_event(event_set, "perf::PAGE-FAULTS") == PAPI_OK &&
           PAPI_add_named_event(event_set, "perf::MINOR-FAULTS") == PAPI_OK;
}

static int start_and_stop(void)
{
    long long values[3];
    return PAPI_start(event_set) == PAPI_OK && PAPI_stop(event_set, values) == PAPI_OK;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    int is_papi = strcmp(argv[1], "papi") == 0;
    long rounds = strtol(argv[2], NULL, 10);
    int works = is_papi ? open_papi() : open_group();
    double start = now();
    for (long i = 0; works && i < rounds; i++)
        works = is_papi ? start_and_stop() : read_twice();
    if (!works) {
        fprintf(stderr, "%s can't count the events here\n", argv[1]);
        return 1;
    }
    printf("%f\n", (now() - start) / (double)rounds);
    return 0;
}
