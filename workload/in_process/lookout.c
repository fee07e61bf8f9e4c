#include "workload/in_process/lookout.h"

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
#include "workload/launch/absentees.h"

struct loom_lookout {
    struct loom_lookout *next;
    struct loom_probe_settings settings;
    struct loom_census census;
    struct loom_absentees absentees;
    struct loom_losses losses;
    struct loom_map threads; /* those of this process that the census covers */
    struct loom_descendants descendants;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct loom_lookout *lookouts;
static char own_interpreter[PATH_MAX];

static void forget_in_fork(void)
{
    pthread_mutex_init(&lock, NULL);
    lookouts = NULL;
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
    struct loom_lookout *lookout = context;
    loom_absentees_see(&lookout->absentees, seen);
    if (seen->kind == LOOM_SAW_GAP) {
        lookout->descendants.are_all_known = false;
    } else if (seen->pid == lookout->census.owner) {
        if (seen->kind == LOOM_SAW_EXIT)
            loom_map_remove(&lookout->threads, (uint64_t)seen->tid);
        else
            loom_map_set(&lookout->threads, (uint64_t)seen->tid, true);
    } else if (seen->pid == seen->tid && seen->kind != LOOM_SAW_NAME &&
               seen->kind != LOOM_SAW_CODE) {
        struct loom_turnover *added = loom_list_add(&lookout->descendants.turnovers, sizeof *added);
        if (added)
            *added = (struct loom_turnover){seen->pid, seen->time};
    }
}

static void read_news(struct loom_lookout *lookout)
{
    uint64_t time = loom_now();
    loom_absentees_trust(&lookout->absentees, own_interpreter);
    loom_census_read(&lookout->census, time, take, lookout);
    loom_absentees_review(&lookout->absentees, time);
}

static void cover_thread(struct loom_lookout *lookout)
{
    uint64_t tid = (uint64_t)syscall(SYS_gettid);
    if (loom_map_get(&lookout->threads, tid) == LOOM_ABSENT &&
        loom_map_set(&lookout->threads, tid, true))
        lookout->descendants.are_all_known &=
            loom_census_add_own(&lookout->census, lookout->settings.calls.is_wanted);
}

struct loom_lookout *loom_lookout_open(const struct loom_call_settings *calls)
{
    struct loom_lookout *lookout = calloc(1, sizeof *lookout);
    if (!lookout)
        return NULL;
    lookout->settings.calls.is_wanted = calls->is_wanted;
    lookout->settings.calls.has_native_calls = calls->has_native_calls;
    lookout->losses = (struct loom_losses){keep_loss, &lookout->descendants.problems};
    lookout->absentees =
        (struct loom_absentees){&lookout->settings, &lookout->losses, .is_late = true};
    /* The children of an earlier child, such as a forkserver, may join unseen. So may those of an
     * earlier thread, unless a tracer says when it starts one. */
    struct loom_list threads = {0};
    lookout->descendants.are_all_known =
        waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) < 0 &&
        (calls->is_wanted || (loom_read_threads(getpid(), &threads) && threads.count == 1));
    loom_list_free(&threads);
    cover_thread(lookout);
    sigset_t before = enter();
    lookout->next = lookouts;
    lookouts = lookout;
    leave(&before);
    return lookout;
}

void loom_lookouts_trust(const char *interpreter)
{
    snprintf(own_interpreter, sizeof own_interpreter, "%s", interpreter);
}

void loom_lookouts_attend(bool starts_child)
{
    sigset_t before = enter();
    for (struct loom_lookout *lookout = lookouts; lookout; lookout = lookout->next) {
        read_news(lookout);
        if (starts_child)
            cover_thread(lookout);
    }
    leave(&before);
}

const struct loom_descendants *loom_lookout_finish(struct loom_lookout *lookout)
{
    if (!lookout)
        return NULL;
    sigset_t before = enter();
    struct loom_lookout **link = &lookouts;
    while (*link && *link != lookout)
        link = &(*link)->next;
    bool is_running = *link;
    if (is_running)
        *link = lookout->next;
    leave(&before);
    if (is_running) {
        read_news(lookout);
        loom_absentees_finish(&lookout->absentees);
        loom_losses_finish(&lookout->losses);
    }
    loom_census_close(&lookout->census);
    return is_running ? &lookout->descendants : NULL;
}

void loom_lookout_free(struct loom_lookout *lookout)
{
    if (!lookout)
        return;
    loom_lookout_finish(lookout);
    loom_map_free(&lookout->threads);
    loom_list_free(&lookout->descendants.turnovers);
    loom_strings_free(&lookout->descendants.problems);
    free(lookout);
}
