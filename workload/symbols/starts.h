/* Where functions start, as the search table of .eh_frame_hdr has it. Stripping leaves that in. */
#ifndef LOOM_SYMBOLS_STARTS_H
#define LOOM_SYMBOLS_STARTS_H

#include <gelf.h>

/* It borrows from the file, and is empty when zeroed. */
struct loom_starts {
    const uint8_t *pairs;
    size_t count;
    uint64_t base;
};

struct loom_starts loom_starts_read(Elf *elf);

/* The last one up to `address`, or `address` itself if there is none. */
uint64_t loom_starts_last(const struct loom_starts *starts, uint64_t address);

/* The first one after `address`, or UINT64_MAX. */
uint64_t loom_starts_next(const struct loom_starts *starts, uint64_t address);

#endif
