/* The target of the benchmarks: a fixed amount of arithmetic on one thread. It prints the seconds
 * that the work took, so that no tool's start-up is in that figure. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    unsigned long steps = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
    unsigned long state = 1;
    double start = now();
    for (unsigned long i = 0; i < steps; i++) {
        state = state * 6364136223846793005UL + i;
        __asm__ volatile("" : "+r"(state));
    }
    printf("%.9f\n", now() - start);
    return 0;
}
