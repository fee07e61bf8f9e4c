#include "workload/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "workload/base/containers.h"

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

static const struct shortage {
    int code;
    const char *cause;
    const char *remedy;
} SHORTAGES[] = {
    {EMFILE, "out of file descriptors", "Raise the limit with `ulimit -n`."},
    {ENFILE, "the machine is out of file descriptors", "Raise the sysctl fs.file-max."},
    {EAGAIN, "no more processes are allowed", "Raise `ulimit -u`, or the cgroup's pids.max."},
    {ENOMEM, "out of memory", "Free some memory, or raise `ulimit -v`."},
};

static const struct shortage *find_shortage(int code)
{
    for (size_t i = 0; i < LOOM_COUNT(SHORTAGES); i++)
        if (SHORTAGES[i].code == code)
            return &SHORTAGES[i];
    return NULL;
}

bool loom_is_exhaustion(int code)
{
    return code == EMFILE || code == ENFILE || code == ENOMEM;
}

const char *loom_remedy(int code, const char *fallback)
{
    const struct shortage *shortage = find_shortage(code);
    return shortage ? shortage->remedy : fallback;
}

const char *loom_who_raises_descriptors(void)
{
    struct rlimit limit;
    bool is_hard = getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur == limit.rlim_max;
    return is_hard ? " as root, since it is the hard limit" : "";
}

int loom_fail_system(struct loom_error *error, int code, const char *action)
{
    const struct shortage *shortage = find_shortage(code);
    struct rlimit limit;
    if (!shortage)
        return loom_fail(error, LOOM_FAULT_SYSTEM, code, "Cannot %s: %s.", action, strerror(code));
    if (code == EMFILE && getrlimit(RLIMIT_NOFILE, &limit) == 0)
        return loom_fail(error, LOOM_FAULT_SYSTEM, code,
                         "Cannot %s: %s (the limit is %llu, and each event takes one). Raise it "
                         "with `ulimit -n`%s, or count fewer events.",
                         action, shortage->cause, (unsigned long long)limit.rlim_cur,
                         loom_who_raises_descriptors());
    return loom_fail(error, LOOM_FAULT_SYSTEM, code, "Cannot %s: %s. %s", action, shortage->cause,
                     shortage->remedy);
}

int loom_fail_memory(struct loom_error *error)
{
    return loom_fail_system(error, ENOMEM, "go on");
}
