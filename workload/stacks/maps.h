/* What the kernel tells of mappings, in a record or in /proc/PID/maps. */
#ifndef LOOM_STACKS_MAPS_H
#define LOOM_STACKS_MAPS_H

#include "workload/base/containers.h"

struct loom_mapped_file {
    int pid;
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t inode;
    uint64_t generation; /* 0 if unknown */
    const char *path;
    uint64_t device;  /* as in struct stat */
    uint64_t wall_ns; /* when it was mapped, or 0 if it is from /proc */
    int tid;          /* through whose folder of /proc the process can be seen */
    int parent;       /* 0 if unknown */
    bool is_data;
    bool is_shared;
};

/* A line of /proc/PID/maps, which it changes and `mapped` borrows. */
bool loom_parse_mapping(char *line, struct loom_mapped_file *mapped);

/* Fills a list of struct loom_mapped_file, in order. Returns 0 or -errno. */
int loom_maps_read(struct loom_list *maps, int pid, int tid);

/* The one that holds `address`, or NULL. */
const struct loom_mapped_file *loom_maps_find(const struct loom_list *maps, uint64_t address);

/* The nearest mapping of the same file's start, from `mapped` downwards, or NULL. */
const struct loom_mapped_file *loom_maps_head(const struct loom_list *maps,
                                              const struct loom_mapped_file *mapped);

void loom_maps_free(struct loom_list *maps);

/* Without the mark that the kernel appends for a file that has no name any more. */
size_t loom_path_length(const char *path);

#endif
