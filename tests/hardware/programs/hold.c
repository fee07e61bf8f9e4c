/* hold COUNT: takes COUNT counters of CPU 0 for good, as the NMI watchdog takes one. It prints a
 * line when it has them, and keeps them until its standard input ends. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_HARDWARE,
        .config = PERF_COUNT_HW_INSTRUCTIONS,
        .pinned = 1,
    };
    if (argc != 2)
        return 2;
    for (long count = strtol(argv[1], NULL, 10); count > 0; count--) {
        if (syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0) < 0) {
            perror("perf_event_open");
            return 1;
        }
    }
    if (puts("holding") < 0 || fflush(stdout) != 0)
        return 1;
    while (getchar() != EOF) {}
    return 0;
}
