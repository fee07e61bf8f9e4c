/* What the kernel says about this machine's counters, read from sysfs when first needed. */
#ifndef LOOM_EVENTS_MACHINE_H
#define LOOM_EVENTS_MACHINE_H

#include <linux/limits.h>

#include "workload/base/containers.h"

struct loom_pmu {
    uint64_t arm_codes[2]; /* the events that it lists; 0 until loom_machine_lacks_code() looks */
    char *name;
    char family[NAME_MAX + 1]; /* what the names of all its boxes have in common */
    uint32_t type;
    bool is_core;
    /* For a core PMU, those that it serves, if not all. For another, where to open it, if anywhere.
     */
    char *cpus;
};

/* Ready for use after loom_machine_init(). One thread uses it at a time. */
struct loom_machine {
    const char *sysfs;
    bool has_read_pmus;
    struct loom_list pmus;
    size_t core_count;
    char *online_cpus;
    int tracefs; /* its events folder; -errno if it can't be read; 0 if not tried */
};

/* `sysfs` is "/sys", unless a test made one up. It is borrowed. */
void loom_machine_init(struct loom_machine *machine, const char *sysfs);
void loom_machine_free(struct loom_machine *machine);

/* A list of struct loom_pmu, which stays valid until the machine is freed. */
const struct loom_list *loom_machine_pmus(struct loom_machine *machine);

/* The number of kinds of core that have a PMU: 0 in most virtual machines, 2 on a hybrid CPU. */
size_t loom_machine_core_count(struct loom_machine *machine);

const struct loom_pmu *loom_machine_pmu_of_type(struct loom_machine *machine, uint32_t type);
bool loom_machine_has_pmu(struct loom_machine *machine, const char *prefix);
const char *loom_machine_online_cpus(struct loom_machine *machine);

/* Reads the PMU's file `folder`/`name``suffix`. Returns 0 or -errno. */
int loom_pmu_read(const struct loom_machine *machine, const struct loom_pmu *pmu,
                  const char *folder, const char *name, const char *suffix, char *text,
                  size_t size);

/* Appends the names in the PMU's `folder`, leaving out attributes such as NAME.scale. */
void loom_pmu_list(const struct loom_machine *machine, const struct loom_pmu *pmu,
                   const char *folder, struct loom_list *names);

/* Whether the core PMU (NULL for the only one) is known not to implement the raw `code`. */
bool loom_machine_lacks_code(struct loom_machine *machine, const struct loom_pmu *core,
                             uint64_t code);

/* Whether the core PMU (NULL for the only one) counts the raw `code` only in a group that its event
 * `slots` leads. */
bool loom_machine_needs_slots(struct loom_machine *machine, const struct loom_pmu *core,
                              uint64_t code);

/* A borrowed descriptor of tracefs's events folder, or -errno. */
int loom_machine_tracefs(struct loom_machine *machine);

#endif
