#include "workload/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

int loom_fail(struct loom_error *error, enum loom_fault fault, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->fault = fault;
    error->code = code > 0 ? code : EIO;
    return -error->code;
}

int loom_fail_system(struct loom_error *error, int code, const char *action)
{
    struct rlimit limit = {0};
    switch (code) {
    case EMFILE:
        getrlimit(RLIMIT_NOFILE, &limit);
        return loom_fail(error, LOOM_FAULT_SYSTEM, code,
                         "Cannot %s: out of file descriptors (the limit is %llu, and each event "
                         "takes one). Raise it with `ulimit -n`, or count fewer events.",
                         action, (unsigned long long)limit.rlim_cur);
    case ENFILE:
        return loom_fail(error, LOOM_FAULT_SYSTEM, code,
                         "Cannot %s: the machine is out of file descriptors. Raise the sysctl "
                         "fs.file-max.",
                         action);
    case EAGAIN:
        return loom_fail(error, LOOM_FAULT_SYSTEM, code,
                         "Cannot %s: no more processes are allowed. Raise `ulimit -u`, or the "
                         "cgroup's pids.max.",
                         action);
    case ENOMEM:
        return loom_fail(error, LOOM_FAULT_SYSTEM, code,
                         "Cannot %s: out of memory. Free some, or raise `ulimit -v`.", action);
    default:
        return loom_fail(error, LOOM_FAULT_SYSTEM, code, "Cannot %s: %s.", action, strerror(code));
    }
}

int loom_fail_memory(struct loom_error *error)
{
    return loom_fail_system(error, ENOMEM, "go on");
}
