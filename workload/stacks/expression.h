/* The DWARF expressions of call frame information: in PLTs, signal frames and realigned stacks. */
#ifndef LOOM_STACKS_EXPRESSION_H
#define LOOM_STACKS_EXPRESSION_H

#include <elfutils/libdw.h>

#include "workload/stacks/registers.h"

/* False if it needs memory that was not copied, or an operation that compilers don't use there. */
bool loom_evaluate(const Dwarf_Op *operations, size_t count, struct loom_context *context,
                   uint64_t frame_address, uint64_t *result);

#endif
