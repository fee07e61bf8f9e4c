#include "workload/probe/spare.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload/base/files.h"
#include "workload/probe/thread.h"

#define NEEDED 3
#define STACK_BYTES (1 << 20)

/* Since Linux 5.9, under one number on every architecture. */
#define CLOSE_RANGE 436
#define CLOSE_RANGE_AND_UNSHARE 2

struct errand {
    void (*work)(void *argument);
    void *argument;
    bool is_done;
};

bool loom_has_descriptors(void)
{
    int fds[NEEDED];
    size_t count = 0;
    while (count < NEEDED && (fds[count] = eventfd(0, EFD_CLOEXEC)) >= 0)
        count++;
    bool has_enough = count == NEEDED || errno != EMFILE;
    while (count)
        close(fds[--count]);
    return has_enough;
}

/* Record locks belong to a table, so closing the copies releases none of the program's. */
static bool take_empty_table(void)
{
    if (syscall(CLOSE_RANGE, 0, ~0U, CLOSE_RANGE_AND_UNSHARE) == 0)
        return true;
    if (unshare(CLONE_FILES) < 0)
        return false;
    for (long fd = sysconf(_SC_OPEN_MAX); fd-- > 0;)
        close((int)fd);
    return true;
}

static void *run(void *argument)
{
    struct errand *errand = argument;
    loom_this_thread.is_in_registry = true;
    errand->is_done = take_empty_table();
    if (errand->is_done)
        errand->work(errand->argument);
    return NULL;
}

bool loom_work_with_spare_descriptors(void (*work)(void *argument), void *argument)
{
    struct errand errand = {work, argument};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    /* The thread inherits the mask, and so takes none of the program's signals. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, run, &errand) == 0)
        pthread_join(thread, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return errand.is_done;
}

void loom_work_with_descriptors(void (*work)(void *argument), void *argument)
{
    if (loom_has_descriptors() || !loom_work_with_spare_descriptors(work, argument))
        work(argument);
}
