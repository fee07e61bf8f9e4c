/* Prints the share of a second and a half in which it did not run. It reads the clock without a
 * pause, and adds up the gaps, which is far steadier than timing some work on a machine that others
 * share.
 *
 *     interrupted STACK_BYTES */
#include <alloca.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define RUN_NS 1500000000
#define SHORTEST_GAP_NS 500

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

int main(int argc, char **argv)
{
    size_t size = argc > 1 ? strtoul(argv[1], NULL, 10) + 1 : 1;
    char *stack = memset(alloca(size), 1, size);
    __asm__ volatile("" : : "r"(stack) : "memory");
    int64_t lost = 0;
    int64_t start = now();
    for (int64_t last = start, time; (time = now()) < start + RUN_NS; last = time)
        lost += time - last > SHORTEST_GAP_NS ? time - last : 0;
    printf("%f\n", (double)lost / RUN_NS);
    return 0;
}
