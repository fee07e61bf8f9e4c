#ifndef LOOM_LAUNCH_INSTRUMENTED_H
#define LOOM_LAUNCH_INSTRUMENTED_H

#include <stdbool.h>

/* Whether the ELF file was built with -finstrument-functions. A library then needs the hooks from
 * another. A program may have them itself, as a static one does. */
bool loom_is_instrumented(const char *path, bool is_program);

#endif
