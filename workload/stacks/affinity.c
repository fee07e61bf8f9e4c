#include "workload/stacks/affinity.h"

#include "workload/stacks/rings.h"

void loom_affinity_init(struct loom_affinity *affinity, pthread_t other)
{
    *affinity = (struct loom_affinity){{pthread_self(), other}};
    sched_getaffinity(0, sizeof affinity->allowed, &affinity->allowed);
    affinity->chosen = affinity->allowed;
}

void loom_affinity_move(struct loom_affinity *affinity, const struct loom_list *rings)
{
    cpu_set_t quiet = affinity->allowed;
    LOOM_EACH(struct loom_cpu_ring, cpu_ring, *rings) {
        if (cpu_ring->was_busy)
            CPU_CLR((size_t)cpu_ring->cpu, &quiet);
        cpu_ring->was_busy = false;
    }
    if (!CPU_COUNT(&quiet))
        quiet = affinity->allowed;
    if (CPU_EQUAL(&quiet, &affinity->chosen))
        return;
    affinity->chosen = quiet;
    for (size_t i = 0; i < LOOM_COUNT(affinity->threads); i++)
        pthread_setaffinity_np(affinity->threads[i], sizeof quiet, &quiet);
}
