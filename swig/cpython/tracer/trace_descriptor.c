/* Shows a process's traces to descendants that get another environment.
 * python/_perfloom_ancestry.py looks for this descriptor. */
#include "swig/cpython/tracer/tracer.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload/base/files.h"

#define TRACE_DESCRIPTOR 500

void loom_tracer_show(const char *traces)
{
    static struct stat identity;
    if (loom_is_same_file(TRACE_DESCRIPTOR, &identity))
        close(TRACE_DESCRIPTOR);
    size_t size = strlen(traces);
    int file = size ? memfd_create("perfloom-traces", MFD_CLOEXEC) : -1;
    int copy = file >= 0 && write(file, traces, size) == (ssize_t)size
                   ? fcntl(file, F_DUPFD_CLOEXEC, TRACE_DESCRIPTOR)
                   : -1;
    if (copy != TRACE_DESCRIPTOR || fstat(copy, &identity) < 0)
        loom_close(&copy);
    loom_close(&file);
}
