/* What to count for the commonest of PAPI's presets when libpapi can't say. */
#ifndef LOOM_EVENTS_STAND_INS_H
#define LOOM_EVENTS_STAND_INS_H

#include <stdbool.h>
#include <stddef.h>

struct loom_stand_in {
    const char *preset; /* without PAPI_ */
    const char *sum[2]; /* the names of one or two events */
    const char *cpus;   /* private */
};

/* The kernel's generic events that come nearest to the preset, or NULL. */
const struct loom_stand_in *loom_stand_in_nearest(const char *preset);

/* One that does not contradict PAPI's definition for this CPU, or NULL. */
const struct loom_stand_in *loom_stand_in_here(const char *preset);

/* Whether it is what PAPI counts on every CPU. */
static inline bool loom_stand_in_is_universal(const struct loom_stand_in *stand_in)
{
    return !stand_in->cpus;
}

/* Appends its names to the string in `text`. */
void loom_stand_in_spell(const struct loom_stand_in *stand_in, char *text, size_t size);

#endif
