#include "swig/cpython/regions/at_exit.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "swig/cpython/builtins.h"
#include "workload/base/files.h"
#include "workload/record/broker_calls.h"
#include "workload/record/tail.h"

#define FURTHER_WORDS 3
#define STACK_SIZE (256 << 10)

struct command {
    struct loom_list words;
    struct loom_list variables;
};

static struct command armed;
static _Atomic pid_t owner; /* 0 while there is no command to run */
static uid_t user;
static struct loom_live_totals *live;

static atomic_bool is_held;
static atomic_bool is_terminated; /* while it was held */

static int take_strings(PyObject *given, struct loom_list *strings)
{
    if (!PyList_Check(given)) {
        PyErr_SetString(PyExc_TypeError, "a list of bytes is required");
        return -1;
    }
    for (Py_ssize_t i = 0; i < PyList_Size(given); i++) {
        const char *text = PyBytes_AsString(PyList_GetItem(given, i));
        if (!text)
            return -1;
        if (!loom_strings_add(strings, text, strlen(text))) {
            PyErr_NoMemory();
            return -1;
        }
    }
    return 0;
}

static void free_command(struct command *command)
{
    loom_strings_free(&command->words);
    loom_strings_free(&command->variables);
}

static int take_command(struct command *command, PyObject *words, PyObject *variables)
{
    free_command(command);
    if (take_strings(words, &command->words) < 0)
        return -1;
    if (!command->words.count) {
        PyErr_SetString(PyExc_ValueError, "a command is required");
        return -1;
    }
    return take_strings(variables, &command->variables);
}

static char *const *variables_of(const struct command *command)
{
    static char *const none[] = {NULL};
    return command->variables.count ? command->variables.items : none;
}

/* Returns 0 or an error number. */
static int spawn(pid_t *child, char *const *argv, char *const *variables, short flags)
{
    sigset_t all;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, (short)(flags | POSIX_SPAWN_SETSIGMASK));
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    loom_give_sign(LOOM_SIGN_NO_CODE);
    int code = posix_spawn(child, argv[0], &actions, &attributes, argv, variables);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return code;
}

struct detachment {
    struct command command;
    const char *folder;
    pid_t pid;
    int code;
};

static int spawn_orphan(void *argument)
{
    struct detachment *job = argument;
    job->code = chdir(job->folder) < 0 ? errno
                                       : spawn(&job->pid, job->command.words.items,
                                               variables_of(&job->command), POSIX_SPAWN_SETSID);
    return 0;
}

/* Unlike a fork, the process in between copies no memory, runs no library's handlers, sends no
 * SIGCHLD and escapes wait(). */
static void detach(struct detachment *job, char *stack)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t between = clone(spawn_orphan, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK, job);
    if (between < 0)
        job->code = errno;
    else
        waitpid(between, NULL, (int)__WCLONE);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

PyObject *loom_at_exit_detach(PyObject *command, PyObject *environment, const char *folder)
{
    struct detachment job = {.folder = folder, .code = ENOMEM};
    int status = take_command(&job.command, command, environment);
    char *stack = status == 0 ? malloc(STACK_SIZE) : NULL;
    if (stack)
        detach(&job, stack);
    free(stack);
    free_command(&job.command);
    if (status < 0)
        return NULL;
    errno = job.code;
    return job.code ? PyErr_SetFromErrno(PyExc_OSError) : PyLong_FromLong(job.pid);
}

static bool has_children(void)
{
    siginfo_t unused;
    return waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* `argv` has room for the further words and a NULL. A signal's handler may call this. */
static char **complete(char **argv, const char *ending, const char *problem)
{
    const char *further[FURTHER_WORDS + 1] = {ending, has_children() ? "1" : "0", problem, NULL};
    memcpy((void *)argv, armed.words.items, armed.words.count * sizeof *argv);
    memcpy((void *)(argv + armed.words.count), (const void *)further, sizeof further);
    return argv;
}

static void run(const char *ending, bool stops_live)
{
    struct loom_error error = {0};
    bool has_failed = stops_live && live && loom_live_totals_stop(live, &error) < 0;
    const char *problem = has_failed ? error.message : NULL;
    char *argv[armed.words.count + FURTHER_WORDS + 1];
    pid_t child;
    int code = spawn(&child, complete(argv, ending, problem), variables_of(&armed), 0);
    if (code != 0)
        dprintf(STDERR_FILENO, "perfloom: Cannot run %s to write the results: %s. %s\n", argv[0],
                strerror(code), "The recording stays, so use `perfloom export`.");
    while (code == 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
}

static void on_termination(int number);

static bool is_handler(void (*handler)(int))
{
    struct sigaction action;
    return sigaction(SIGTERM, NULL, &action) == 0 && action.sa_handler == handler;
}

/* The exec ends the program's other threads, as the signal would have. */
static void on_termination(int number)
{
    /* A later handler has passed the signal on, which it would not have done to the default. */
    if (!is_handler(on_termination))
        return;
    bool is_ours = getpid() == owner;
    if (is_ours && is_held) {
        is_terminated = true;
        return;
    }
    /* As another user, Python might fail to start, and so change the exit status. */
    if (is_ours && geteuid() == user) {
        char *argv[armed.words.count + FURTHER_WORDS + 1];
        complete(argv, "terminated", NULL);
        execve(argv[0], argv, variables_of(&armed));
    }
    signal(number, SIG_DFL);
    raise(number);
}

static void on_exit_at_once(void)
{
    if (getpid() == owner && geteuid() == user && !atomic_exchange(&is_held, true))
        run("exited", !has_children());
}

PyObject *loom_at_exit_arm(PyObject *command, PyObject *environment)
{
    if (take_command(&armed, command, environment) < 0 || loom_before_exit(on_exit_at_once) < 0)
        return NULL;
    is_held = is_terminated = false;
    live = NULL;
    user = geteuid();
    owner = getpid();
    struct sigaction action = {.sa_handler = on_termination, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    /* The first process of a container ignores the signals that it has no handler for. */
    if (owner != 1 && is_handler(SIG_DFL))
        sigaction(SIGTERM, &action, NULL);
    Py_RETURN_NONE;
}

void loom_at_exit_hold(void)
{
    is_held = true;
}

void loom_at_exit_release(void)
{
    owner = 0;
    if (is_handler(on_termination))
        signal(SIGTERM, SIG_DFL);
    if (is_terminated)
        kill(getpid(), SIGTERM);
}

void loom_at_exit_note_end(const char *folder, int pid, long long end_ns)
{
    struct loom_turnover end = {pid, (uint64_t)end_ns};
    struct loom_list names = {0};
    int opened = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    loom_tails_settle(opened, &(struct loom_list){.items = &end, .count = 1}, &names);
    loom_strings_free(&names);
    loom_close(&opened);
}

static void after_python(void)
{
    if (getpid() != owner)
        return;
    loom_at_exit_hold();
    run("stopped", true);
    loom_at_exit_release();
}

bool loom_at_exit_reserve(void)
{
    return Py_AtExit(after_python) == 0;
}

void loom_at_exit_set(struct loom_live_totals *given_live)
{
    live = given_live;
}
