/* The kernel's own events, which have the same code on every machine. */
#ifndef LOOM_EVENTS_GENERIC_H
#define LOOM_EVENTS_GENERIC_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

struct loom_generic {
    uint32_t type;
    uint64_t config;
    const char *description;
    const char *names[4]; /* perf's, the kernel header's, and any other; then NULL */
    const char *arm_name; /* of the same event in an Arm core PMU's sysfs folder */
};

const struct loom_generic *loom_generic_of(uint32_t type, uint64_t config);
const struct loom_generic *loom_generic_named(const char *name);

static inline bool loom_is_generic_hardware(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

#endif
