/* The functions of an ELF file that is in memory. The probe can't use libelf. */
#ifndef LOOM_PROBE_ELF_IMAGE_H
#define LOOM_PROBE_ELF_IMAGE_H

#include "workload/base/map.h"

struct loom_elf_image {
    const char *bytes;
    uint64_t size;
    struct loom_map names; /* from an address in the file to the offset of a name in `bytes` */
    bool is_by_clang;
};

/* Fills the last two members from the first two. */
void loom_elf_read(struct loom_elf_image *image);

/* NULL unless the file has all of it. */
const void *loom_elf_part(const struct loom_elf_image *image, uint64_t offset, uint64_t size);

#endif
