/* Hides the credentials in a command line, before it is stored or shown. */
#ifndef LOOM_BASE_MASKING_H
#define LOOM_BASE_MASKING_H

#include "workload/base/containers.h"

/* Appends each of `words` to the strings `masked`, with *** for every value that is plainly a
 * credential. docs/recordings.md says which those are. Returns false if memory ran out. */
bool loom_mask_command(const struct loom_list *words, struct loom_list *masked);

#endif
