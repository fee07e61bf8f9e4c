/* PAPI's definitions of its presets for this CPU, from libpapi if it is installed. */
#ifndef LOOM_EVENTS_LIBPAPI_H
#define LOOM_EVENTS_LIBPAPI_H

#include <stdbool.h>
#include <stdint.h>

#define LOOM_PAPI_MAX_TERMS 12

/* PAPI_event_info_t, so that building needs no PAPI. A test compares it with PAPI's header. */
struct loom_papi_info {
    unsigned code;
    char symbol[1024];
    char short_description[64];
    char long_description[1024];
    int component;
    char units[64];
    int kinds[6];
    unsigned count;
    unsigned type;
    char derived[64];
    char postfix[256];
    unsigned codes[LOOM_PAPI_MAX_TERMS];
    char names[LOOM_PAPI_MAX_TERMS][256];
    char rest[1 << 16]; /* what follows differs between versions */
};

/* Returns 0, -ENOENT if there is no libpapi that starts, or -EOPNOTSUPP if it lacks the preset. */
int loom_libpapi_describe(uint32_t code, struct loom_papi_info *info);

/* Writes the preset as a sum of its native events. False if it is something else, like a rate. */
bool loom_papi_weights(const struct loom_papi_info *info, int64_t weights[LOOM_PAPI_MAX_TERMS]);

#endif
