/* Keeps our threads off the CPUs on which the target runs. The scheduler would often wake them just
 * there, as it leaves the idle CPUs of a virtual machine asleep. */
#ifndef LOOM_STACKS_AFFINITY_H
#define LOOM_STACKS_AFFINITY_H

#include <pthread.h>
#include <sched.h>

#include "workload/base/containers.h"

struct loom_affinity {
    pthread_t threads[2];
    cpu_set_t allowed; /* empty where there are too many CPUs for it */
    cpu_set_t chosen;
};

void loom_affinity_init(struct loom_affinity *affinity, pthread_t other);

/* To the CPUs whose rings have been quiet since the last call, or to all if there is none. */
void loom_affinity_move(struct loom_affinity *affinity, const struct loom_list *rings);

#endif
