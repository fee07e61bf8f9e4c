#include "workload/in_process/child_watch.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload/base/clock.h"
#include "workload/base/process.h"
#include "workload/launch/missing_processes.h"

struct loom_child_watch {
    struct loom_child_watch *next;
    struct loom_probe_settings settings;
    struct loom_census census;
    struct loom_missing_processes missing;
    struct loom_losses losses;
    struct loom_map threads; /* those of this process that the census covers */
    struct loom_descendants descendants;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct loom_child_watch *watches;
static char own_interpreter[PATH_MAX];

static void forget_in_fork(void)
{
    pthread_mutex_init(&lock, NULL);
    watches = NULL;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_in_fork);
}

/* A signal's handler may stop a recording. */
static sigset_t enter(void)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_mutex_lock(&lock);
    return before;
}

static void leave(const sigset_t *before)
{
    pthread_mutex_unlock(&lock);
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

static void keep_loss(void *problems, const struct loom_loss *loss)
{
    if (!loss->is_notice)
        loom_strings_add(problems, loss->message, strlen(loss->message));
}

static void take(void *context, const struct loom_sighting *seen)
{
    struct loom_child_watch *watch = context;
    loom_missing_processes_see(&watch->missing, seen);
    if (seen->kind == LOOM_SAW_GAP) {
        watch->descendants.are_all_known = false;
    } else if (seen->pid == watch->census.owner) {
        if (seen->kind == LOOM_SAW_EXIT)
            loom_map_remove(&watch->threads, (uint64_t)seen->tid);
        else
            loom_map_set(&watch->threads, (uint64_t)seen->tid, true);
    } else if (seen->pid == seen->tid && seen->kind != LOOM_SAW_NAME &&
               seen->kind != LOOM_SAW_CODE) {
        struct loom_turnover *added = loom_list_add(&watch->descendants.turnovers, sizeof *added);
        if (added)
            *added = (struct loom_turnover){seen->pid, seen->time};
    }
}

static void read_news(struct loom_child_watch *watch)
{
    uint64_t time = loom_now();
    loom_missing_processes_trust(&watch->missing, own_interpreter);
    loom_census_read(&watch->census, time, take, watch);
    loom_missing_processes_review(&watch->missing, time);
}

static void cover_thread(struct loom_child_watch *watch)
{
    uint64_t tid = (uint64_t)syscall(SYS_gettid);
    if (loom_map_get(&watch->threads, tid) == LOOM_ABSENT &&
        loom_map_set(&watch->threads, tid, true))
        watch->descendants.are_all_known &=
            loom_census_add_own(&watch->census, watch->settings.calls.is_wanted);
}

struct loom_child_watch *loom_child_watch_open(const struct loom_call_settings *calls)
{
    struct loom_child_watch *watch = calloc(1, sizeof *watch);
    if (!watch)
        return NULL;
    watch->settings.calls.is_wanted = calls->is_wanted;
    watch->settings.calls.has_native_calls = calls->has_native_calls;
    watch->losses = (struct loom_losses){keep_loss, &watch->descendants.problems};
    watch->missing =
        (struct loom_missing_processes){&watch->settings, &watch->losses, .is_late = true};
    /* The children of an earlier child, such as a forkserver, may join unseen. So may those of an
     * earlier thread, unless a tracer says when it starts one. */
    struct loom_list threads = {0};
    watch->descendants.are_all_known =
        waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) < 0 &&
        (calls->is_wanted || (loom_read_threads(getpid(), &threads) && threads.count == 1));
    loom_list_free(&threads);
    cover_thread(watch);
    sigset_t before = enter();
    watch->next = watches;
    watches = watch;
    leave(&before);
    return watch;
}

void loom_child_watches_trust(const char *interpreter)
{
    snprintf(own_interpreter, sizeof own_interpreter, "%s", interpreter);
}

void loom_child_watches_attend(bool starts_child)
{
    sigset_t before = enter();
    for (struct loom_child_watch *watch = watches; watch; watch = watch->next) {
        read_news(watch);
        if (starts_child)
            cover_thread(watch);
    }
    leave(&before);
}

const struct loom_descendants *loom_child_watch_finish(struct loom_child_watch *watch)
{
    if (!watch)
        return NULL;
    sigset_t before = enter();
    struct loom_child_watch **link = &watches;
    while (*link && *link != watch)
        link = &(*link)->next;
    bool is_running = *link;
    if (is_running)
        *link = watch->next;
    leave(&before);
    if (is_running) {
        read_news(watch);
        loom_missing_processes_finish(&watch->missing);
        loom_losses_finish(&watch->losses);
    }
    loom_census_close(&watch->census);
    return is_running ? &watch->descendants : NULL;
}

void loom_child_watch_free(struct loom_child_watch *watch)
{
    if (!watch)
        return;
    loom_child_watch_finish(watch);
    loom_map_free(&watch->threads);
    loom_list_free(&watch->descendants.turnovers);
    loom_strings_free(&watch->descendants.problems);
    free(watch);
}
