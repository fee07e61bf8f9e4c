/* Reads a running process's memory, where no file tells what its code is. That neither stops nor
 * changes it, but needs the permission to attach a debugger. */
#ifndef LOOM_STACKS_MEMORY_H
#define LOOM_STACKS_MEMORY_H

#include "workload/stacks/maps.h"

enum loom_likeness { LOOM_LIKENESS_UNKNOWN, LOOM_LIKENESS_SAME, LOOM_LIKENESS_OTHER };

/* Compares the memory from `address` with the file `fd` from `offset`, for at most 4 KiB. Zeros
 * in the memory prove nothing, as it may be about to be filled. */
enum loom_likeness loom_memory_compare(int tid, uint64_t address, int fd, uint64_t offset,
                                       uint64_t size);

/* Makes a file of what was loaded of the ELF file that `mapped`, one of `maps`, is part of. It has
 * the build id, the call frame information and the exported symbols. Returns a descriptor, or -1.
 */
int loom_memory_rebuild(const struct loom_list *maps, const struct loom_mapped_file *mapped);

#endif
