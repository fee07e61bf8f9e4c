/* `phases PERCENT` sorts, hashes and chases pointers, each in a region. At 110, it does a tenth
 * more of each than at 100. */
#include <stdint.h>
#include <stdlib.h>

#include "workload/probe/perfloom.h"

#define SORTED 2000
#define LINKS (1 << 16)

static uint32_t numbers[LINKS];
static volatile uint32_t sink;

static uint32_t scramble(uint32_t state)
{
    return state * 1664525U + 1013904223U;
}

static int order(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *)a;
    uint32_t right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

__attribute__((noinline)) static void sort(long rounds)
{
    uint32_t state = 1;
    for (long round = 0; round < rounds; round++) {
        for (int i = 0; i < SORTED; i++)
            numbers[i] = state = scramble(state);
        qsort(numbers, SORTED, sizeof *numbers, order);
    }
}

__attribute__((noinline)) static void hash(long rounds)
{
    uint32_t state = 1;
    for (long i = 0; i < rounds * 100000; i++)
        state = scramble(state ^ (state >> 15));
    sink = state;
}

__attribute__((noinline)) static void chase(long rounds)
{
    for (uint32_t i = 0; i < LINKS; i++)
        numbers[i] = scramble(i) % LINKS;
    uint32_t at = 0;
    for (long i = 0; i < rounds * 50000; i++)
        at = numbers[at];
    sink = at;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long rounds);
    } phases[] = {{"sort", sort}, {"hash", hash}, {"chase", chase}};
    if (argc != 2)
        return 2;
    for (size_t i = 0; i < sizeof phases / sizeof *phases; i++) {
        perfloom_region_begin(phases[i].name);
        phases[i].run(strtol(argv[1], NULL, 10));
        perfloom_region_end(phases[i].name);
    }
    return 0;
}
