#include "swig/cpython/mpiprof/watcher.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "workload/base/files.h"

static struct {
    /* The script's main thread holds it. It is robust, so the kernel passes it on when that
     * process ends or makes an exec, and the script has no descriptor of ours. */
    pthread_mutex_t life;
    _Atomic bool is_dismissed;
} * shared;

static bool has_closed_standard_error(pid_t script)
{
    char path[64];
    struct stat theirs;
    snprintf(path, sizeof path, "/proc/%d/fd/2", script);
    return stat(path, &theirs) == 0 ? !loom_is_same_file(STDERR_FILENO, &theirs) : errno == ENOENT;
}

/* Whoever reads standard error to its end then finds the profile. But they must not wait for us
 * while the script, which has closed it, runs on. */
static void await_end(pid_t script)
{
    while (pthread_mutex_timedlock(&shared->life, &(struct timespec){time(NULL) + 2, 0}) ==
           ETIMEDOUT) {
        if (!has_closed_standard_error(script))
            continue;
        if (pthread_mutex_trylock(&shared->life) != EBUSY) /* its end has closed it, just now */
            return;
        close(STDERR_FILENO);
    }
}

static void watch(const struct loom_pstats_file *file, pid_t script)
{
    prctl(PR_SET_NAME, "mpiprof-watcher");
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    loom_close_all_but(NULL, 0);
    await_end(script);
    if (!shared->is_dismissed && file->profile->functions)
        loom_pstats_write(file);
}

static bool hold_life(void)
{
    void *memory =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    shared = memory;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    return pthread_mutex_init(&shared->life, &attributes) == 0 &&
           pthread_mutex_lock(&shared->life) == 0;
}

void loom_watcher_start(const struct loom_pstats_file *file)
{
    pid_t script = getpid();
    /* When the first process of a container ends, all others do. */
    if (script == 1 || !hold_life())
        return;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t between = fork();
    if (between == 0) {
        setsid();
        if (fork() == 0)
            watch(file, script);
        _exit(0);
    }
    if (between > 0)
        waitpid(between, NULL, 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void loom_watcher_dismiss(void)
{
    if (shared)
        shared->is_dismissed = true;
}
