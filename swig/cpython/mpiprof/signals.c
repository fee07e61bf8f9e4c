/* Gets the profile written on SIGINT and SIGTERM, wherever the script is. A handler in Python would
 * never run in a rank that waits inside MPI, so ours is in C, in front of whatever Python has set.
 *
 * If the signal is fatal, the main thread writes the profile at its next bytecode and ends the
 * process, unless a new thread gets the GIL first and does so. C code that won't give the GIL up is
 * stopped, and loses it. A watcher ends the process anyway if none of that succeeds.
 *
 * If the script handles the signal and is still running a moment later, SIGKILL may follow. Reading
 * cProfile ends its open calls, so a copy of the process does that, and the script goes on. */
#include "swig/cpython/mpiprof/script.h"

#include <dirent.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "swig/cpython/builtins.h"
#include "workload/base/clock.h"
#include "workload/base/containers.h"

#if PY_VERSION_HEX < 0x030d0000
#define PyThreadState_GetUnchecked _PyThreadState_UncheckedGet
#endif

/* For the script to end, or to give up the GIL. */
#define GRACE (200 * LOOM_MILLISECOND)
/* Open MPI sends SIGKILL as soon as one rank has died, so a quick one leaves the rest this long. */
#define PEERS_TIME (500 * LOOM_MILLISECOND)
#define MOST_SECONDS 5

static const int SIGNALS[] = {SIGINT, SIGTERM};

static const struct loom_script *script;
static _Atomic pid_t owner; /* 0 once the script has ended */
static pthread_t main_thread;
static struct sigaction theirs[NSIG];
static PyObject *python_signal;

static atomic_int fatal_signal;
static _Atomic uint64_t fatal_time;
static atomic_bool is_overdue;
static atomic_bool is_taken; /* the last profile is being written, or has been */

static sem_t news;
static pthread_t watcher;
static _Atomic pid_t watcher_id;
static bool is_watching;
static atomic_bool must_stop;

static _Atomic uint64_t copy_time;
static pthread_t copier;
static bool has_copier;
static pid_t copy;

static void nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 10 * LOOM_MILLISECOND}, NULL);
}

static void handle(int number, void (*handler)(int))
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    sigaction(number, &(struct sigaction){.sa_handler = handler}, NULL);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

static void die_by(int number)
{
    handle(number, SIG_DFL);
    raise(number);
}

/* Our threads take none of the program's signals. */
static int start_thread(pthread_t *thread, void *(*function)(void *))
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, function, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

static void end_copy(void)
{
    if (copy > 0 && waitpid(copy, NULL, WNOHANG | (int)__WCLONE) == 0) {
        kill(copy, SIGKILL);
        while (waitpid(copy, NULL, (int)__WCLONE) < 0 && errno == EINTR)
            continue;
    }
    copy = 0;
}

static void *write_from_copy(void *unused)
{
    PyGILState_STATE state = PyGILState_Ensure();
    if (!is_taken) {
        end_copy();
        /* Unlike fork(), this runs no library's handlers, sends no SIGCHLD and escapes wait(). */
        copy = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
        if (copy == 0) {
            prctl(PR_SET_DUMPABLE, 0L);
            handle(SIGALRM, SIG_DFL); /* a thread that it lacks may hold a lock */
            alarm(MOST_SECONDS);
            loom_script_write(script);
            _exit(0);
        }
    }
    PyGILState_Release(state);
    return unused;
}

static void write_last(void)
{
    if (atomic_exchange(&is_taken, true))
        return;
    end_copy();
    loom_script_write(script);
}

static void on_crash(int unused)
{
    (void)unused;
    die_by(fatal_signal);
}

static int write_and_die(void *unused)
{
    (void)unused;
    if (getpid() != owner && owner)
        return 0; /* a fork has inherited the pending call */
    write_last();
    while (script->has_peers && loom_now() < fatal_time + PEERS_TIME)
        nap();
    die_by(fatal_signal);
    return 0;
}

static void *write_with_gil(void *unused)
{
    PyGILState_Ensure();
    write_and_die(NULL);
    return unused;
}

static void signal_every_thread(void)
{
    DIR *threads = opendir("/proc/self/task");
    if (!threads) {
        pthread_kill(main_thread, fatal_signal);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(threads));)
        syscall(SYS_tgkill, getpid(), strtol(entry->d_name, NULL, 10), fatal_signal);
    closedir(threads);
}

static void see_to_the_end(void)
{
    /* A thread that loses the GIL may have left the interpreter in the middle of a change. */
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT};
    for (size_t i = 0; i < LOOM_COUNT(crashes); i++)
        handle(crashes[i], on_crash);
    pthread_t writer;
    start_thread(&writer, write_with_gil);
    for (; loom_now() < fatal_time + MOST_SECONDS * LOOM_SECOND; nap()) {
        is_overdue = loom_now() > fatal_time + GRACE;
        if (is_overdue && !is_taken)
            signal_every_thread();
    }
    die_by(fatal_signal);
}

static void *watch(void *unused)
{
    watcher_id = (pid_t)syscall(SYS_gettid);
    while (!must_stop && !fatal_signal) {
        if (!copy_time) {
            sem_wait(&news);
        } else if (loom_now() < copy_time || (has_copier && pthread_tryjoin_np(copier, NULL))) {
            nap();
        } else {
            copy_time = 0;
            has_copier = start_thread(&copier, write_from_copy) == 0;
        }
    }
    if (fatal_signal)
        see_to_the_end();
    return unused;
}

static int start_watcher(void *unused)
{
    (void)unused;
    if (!is_watching && getpid() == owner) {
        must_stop = false;
        is_watching = start_thread(&watcher, watch) == 0;
    }
    return 0;
}

static void stop_watcher(void)
{
    if (!is_watching)
        return;
    must_stop = true;
    sem_post(&news);
    pthread_join(watcher, NULL);
    /* The kernel counts a thread for a moment longer. */
    while (syscall(SYS_tgkill, getpid(), watcher_id, 0) == 0)
        sched_yield();
    is_watching = false;
}

/* PyGILState_Check() says yes to every thread once there has been a sub-interpreter. */
static bool has_gil(void)
{
    const PyThreadState *running = PyThreadState_GetUnchecked();
    return running && running->thread_id == (unsigned long)pthread_self();
}

/* Python warns of a fork in a process that has threads, so ours is away until that has returned. */
static void before_fork(void)
{
    if (getpid() == owner && pthread_equal(pthread_self(), main_thread) && has_gil() &&
        Py_AddPendingCall(start_watcher, NULL) == 0)
        stop_watcher();
}

/* This thread may be inside malloc(), so it must not write. The writer has an arena of its own. */
static void yield_for_good(void)
{
    PyEval_SaveThread();
    for (;;)
        pause();
}

static void on_signal(int number)
{
    int saved = errno;
    uint64_t none = 0;
    bool is_ours = getpid() == owner;
    if (is_ours && fatal_signal) {
        if (is_overdue && !is_taken && has_gil())
            yield_for_good();
    } else if (theirs[number].sa_handler != SIG_DFL) {
        theirs[number].sa_handler(number);
        if (is_ours && atomic_compare_exchange_strong(&copy_time, &none, loom_now() + GRACE))
            sem_post(&news);
    } else if (is_ours) {
        fatal_time = loom_now();
        fatal_signal = number;
        sem_post(&news);
        /* It takes a lock. Should this thread hold that, the watcher still ends the process. */
        Py_AddPendingCall(write_and_die, NULL);
    } else {
        die_by(number);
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
    if (is_default)
        action.sa_flags = SA_RESTART;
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

static void on_abrupt_end(void)
{
    if (getpid() == owner)
        write_last();
}

int loom_script_watch(const struct loom_script *watched)
{
    if (follow_python_handlers() < 0 || loom_before_exit(on_abrupt_end) < 0 ||
        loom_before_abort(on_abrupt_end) < 0)
        return -1;
    script = watched;
    owner = getpid();
    main_thread = pthread_self();
    sem_init(&news, 0, 0);
    pthread_atfork(before_fork, NULL, NULL);
    start_watcher(NULL);
    /* Without the watcher, a rank inside MPI would outlive its signal. */
    if (!is_watching) {
        PyErr_SetString(PyExc_RuntimeError, "mpiprof can't start a thread. Raise `ulimit -u`.");
        return -1;
    }
    for (size_t i = 0; i < LOOM_COUNT(SIGNALS); i++)
        stand_before(SIGNALS[i]);
    return 0;
}

void loom_script_finish(void)
{
    write_last();
    for (size_t i = 0; i < LOOM_COUNT(SIGNALS); i++) {
        struct sigaction action;
        if (sigaction(SIGNALS[i], NULL, &action) == 0 && action.sa_handler == on_signal)
            sigaction(SIGNALS[i], &theirs[SIGNALS[i]], NULL);
    }
    if (fatal_signal)
        write_and_die(NULL);
    PyThreadState *state = PyEval_SaveThread();
    stop_watcher();
    if (has_copier)
        pthread_join(copier, NULL);
    PyEval_RestoreThread(state);
    owner = 0;
}
