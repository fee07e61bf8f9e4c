/* A process may have several C++ runtimes, and ones that only a library of Python's can see. */
#ifndef LOOM_PROBE_CXX_RUNTIME_H
#define LOOM_PROBE_CXX_RUNTIME_H

#include <stdint.h>

/* The __cxa_begin_catch() that the code at `address` would have called without us. */
void *loom_find_begin_catch(uintptr_t address);

#endif
