/* One version of a file that is mapped as code, read for unwinding. */
#ifndef LOOM_STACKS_IMAGE_H
#define LOOM_STACKS_IMAGE_H

#include <sys/stat.h>

#include "workload/base/map.h"
#include "workload/stacks/code_address.h"
#include "workload/symbols/starts.h"

/* A part of the file that is loaded. */
struct loom_segment {
    uint64_t offset;
    uint64_t size;
    uint64_t address;
    bool is_code;
};

struct loom_image {
    char *path;
    char *root;       /* of the first that mapped it, where its debug files may lie; or NULL */
    int fd;           /* -1 if it could not be opened */
    int code;         /* why not */
    uint64_t version; /* see loom_file_version() */
    char build_id[41];
    bool is_elf;
    bool is_from_memory; /* and so has only what was loaded */

    bool is_read;
    bool is_foreign; /* for another kind of CPU */
    Elf *elf;
    uint64_t entry;
    struct loom_list segments;
    struct loom_starts starts;
    Dwarf_CFI *eh_frame;
    bool has_debug_frame;           /* that is yet to be read */
    Dwarf *dwarf;                   /* for that */
    struct loom_map code_addresses; /* by offset */

    /* These are the symbolizer's. */
    uint32_t module;
    bool has_told; /* of its debug information's problem */
    struct loom_binary *binary;
};

/* Differs between two files, and after a file has been written to. */
uint64_t loom_file_version(const struct stat *file);

/* Whether its file is still what was mapped. Writing changes it under us, as removing does not. */
bool loom_image_is_intact(const struct loom_image *image);

/* Of struct loom_segment. */
const struct loom_list *loom_image_segments(struct loom_image *image);

/* `offset` is in the file. NULL if out of memory. */
struct loom_code_address *loom_image_code_at(struct loom_image *image, uint64_t offset);

#endif
