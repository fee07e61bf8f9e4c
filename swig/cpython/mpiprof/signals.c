#include "swig/cpython/mpiprof/signals.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "swig/cpython/builtins.h"
#include "swig/cpython/mpiprof/abort.h"
#include "swig/cpython/mpiprof/watcher.h"
#include "workload/base/clock.h"
#include "workload/base/containers.h"

/* Open MPI sends SIGKILL as soon as one rank has died, so a quick one leaves the rest this long. */
#define PEERS_TIME (500 * LOOM_MILLISECOND)
/* A file system may hang, and that must not keep a signal from ending the process. */
#define MOST_SECONDS 5

static const int SIGNALS[] = {SIGINT, SIGTERM};

static const struct loom_pstats_file *file;
static uint64_t stay_ns;
static _Atomic pid_t owner; /* 0 once the script has ended */
static struct sigaction theirs[NSIG];
static PyObject *python_signal;

static atomic_bool is_dying;
static timer_t killer;
static bool has_killer;

static atomic_flag is_writing = ATOMIC_FLAG_INIT;
static bool has_written_last;

/* Signals wait meanwhile, so a handler can find only another thread writing. */
static void write_profile(bool is_last)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (is_last)
        loom_call_profile_end();
    while (atomic_flag_test_and_set(&is_writing))
        poll(NULL, 0, 1);
    if (!has_written_last)
        loom_pstats_write(file);
    if (is_last) {
        has_written_last = true;
        loom_watcher_dismiss();
    }
    atomic_flag_clear(&is_writing);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void write_before_death(void)
{
    uint64_t end = loom_now() + stay_ns;
    if (has_killer)
        timer_settime(killer, 0, &(struct itimerspec){.it_value.tv_sec = MOST_SECONDS}, NULL);
    write_profile(true);
    while (loom_now() < end)
        poll(NULL, 0, loom_poll_timeout(end));
}

static void on_signal(int number)
{
    int saved = errno;
    bool is_ours = getpid() == owner;
    if (theirs[number].sa_handler != SIG_DFL) {
        if (is_ours) /* SIGKILL may follow, for the watcher too */
            write_profile(false);
        theirs[number].sa_handler(number);
    } else if (!is_ours || !atomic_exchange(&is_dying, true)) {
        if (is_ours)
            write_before_death();
        signal(number, SIG_DFL);
        raise(number); /* which arrives when this handler returns */
    }
    errno = saved;
}

static void stand_before(int number)
{
    struct sigaction action;
    sigaction(number, NULL, &action);
    bool is_default = action.sa_handler == SIG_DFL;
    /* The first process of a container ignores the signals that it has no handler for. */
    if (action.sa_handler == on_signal || action.sa_handler == SIG_IGN ||
        (is_default ? owner == 1 : action.sa_flags & SA_SIGINFO))
        return;
    theirs[number] = action;
    action.sa_handler = on_signal;
    if (is_default) {
        action.sa_flags = SA_RESTART;
        sigfillset(&action.sa_mask);
    }
    sigaction(number, &action, NULL);
}

static PyObject *set_handler(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    PyObject *result = PyObject_Vectorcall(python_signal, arguments, (size_t)count, NULL);
    long number = result && PyLong_Check(arguments[0]) ? PyLong_AsLong(arguments[0]) : 0;
    if ((number == SIGINT || number == SIGTERM) && getpid() == owner)
        stand_before((int)number);
    return result;
}

static int follow_python_handlers(void)
{
    static PyMethodDef definition = {"signal", (PyCFunction)(void (*)(void))set_handler,
                                     METH_FASTCALL, NULL};
    python_signal = loom_replace_builtin("_signal", &definition);
    return python_signal ? 0 : -1;
}

static void write_at_end(void)
{
    if (getpid() != owner)
        return;
    write_profile(true);
    while (is_dying) /* another thread has the signal, which is to give the exit status */
        pause();
}

int loom_signals_take(const struct loom_pstats_file *given_file, bool has_peers)
{
    if (follow_python_handlers() < 0 || loom_before_exit(write_at_end) < 0 ||
        loom_before_abort(write_at_end) < 0)
        return -1;
    file = given_file;
    stay_ns = has_peers ? PEERS_TIME : 0;
    owner = getpid();
    struct sigevent kill = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    has_killer = timer_create(CLOCK_MONOTONIC, &kill, &killer) == 0;
    for (size_t i = 0; i < LOOM_COUNT(SIGNALS); i++)
        stand_before(SIGNALS[i]);
    return 0;
}

void loom_signals_finish(void)
{
    write_at_end();
    owner = 0;
    for (size_t i = 0; i < LOOM_COUNT(SIGNALS); i++) {
        struct sigaction action;
        if (sigaction(SIGNALS[i], NULL, &action) == 0 && action.sa_handler == on_signal)
            sigaction(SIGNALS[i], &theirs[SIGNALS[i]], NULL);
    }
}
