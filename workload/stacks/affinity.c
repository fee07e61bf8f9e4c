#include "workload/stacks/affinity.h"

#include "workload/stacks/rings.h"

void loom_courtesy_init(struct loom_courtesy *courtesy, pthread_t other)
{
    *courtesy = (struct loom_courtesy){{pthread_self(), other}};
    sched_getaffinity(0, sizeof courtesy->allowed, &courtesy->allowed);
    courtesy->chosen = courtesy->allowed;
}

void loom_courtesy_move(struct loom_courtesy *courtesy, const struct loom_list *outlets)
{
    cpu_set_t quiet = courtesy->allowed;
    LOOM_EACH(struct loom_outlet, outlet, *outlets) {
        if (outlet->was_busy)
            CPU_CLR((size_t)outlet->cpu, &quiet);
        outlet->was_busy = false;
    }
    if (!CPU_COUNT(&quiet))
        quiet = courtesy->allowed;
    if (CPU_EQUAL(&quiet, &courtesy->chosen))
        return;
    courtesy->chosen = quiet;
    for (size_t i = 0; i < LOOM_COUNT(courtesy->threads); i++)
        pthread_setaffinity_np(courtesy->threads[i], sizeof quiet, &quiet);
}
