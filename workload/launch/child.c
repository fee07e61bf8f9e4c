/* What the program's process does between fork and exec. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "workload/base/clock.h"
#include "workload/base/files.h"
#include "workload/launch/keeper.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"
#define SIGNAL_COUNT 64

/* clang-format off */
LOOM_SCHEMA(loom_program,
    LOOM_FIELD(1, TEXTS, loom_program, argv),
    LOOM_FIELD(2, TEXTS, loom_program, env),
    LOOM_FIELD(3, TEXT, loom_program, cwd),
    LOOM_FIELD(4, UNSIGNED, loom_program, blocked_signals),
    LOOM_FIELD(5, UNSIGNED, loom_program, ignored_signals),
    LOOM_FIELD(6, TEXT, loom_program, recording),
    LOOM_FIELD(7, UNSIGNED, loom_program, is_rank),
    LOOM_FIELD(8, UNSIGNED, loom_program, leaves_terminal));
/* clang-format on */

/* For the system call. posix_spawn() leaves the C library's two private signals ignored, and its
 * sigaction() refuses to touch them. */
struct kernel_action {
    void (*handler)(int);
    uint64_t rest[3];
};

void loom_program_inherit_signals(struct loom_program *program)
{
    /* The C library takes one back for the first thread. That must not set later runs apart. */
    static _Atomic uint64_t ignored_private;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &program->blocked_signals, sizeof(uint64_t));
    program->ignored_signals = 0;
    for (int signal = 1; signal <= SIGNAL_COUNT; signal++) {
        struct kernel_action action = {SIG_DFL};
        syscall(SYS_rt_sigaction, signal, NULL, &action, sizeof(uint64_t));
        /* Python ignores these two for its own sake, and subprocess restores them likewise. */
        if (signal != SIGPIPE && signal != SIGXFSZ && action.handler == SIG_IGN)
            program->ignored_signals |= loom_signal_bit(signal);
    }
    ignored_private |= program->ignored_signals & (loom_signal_bit(32) | loom_signal_bit(33));
    program->ignored_signals |= ignored_private;
}

static void restore_signals(const struct loom_program *program)
{
    for (int signal = 1; signal <= SIGNAL_COUNT; signal++) {
        struct kernel_action action = {
            program->ignored_signals & loom_signal_bit(signal) ? SIG_IGN : SIG_DFL};
        syscall(SYS_rt_sigaction, signal, &action, NULL, sizeof(uint64_t));
    }
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &program->blocked_signals, NULL, sizeof(uint64_t));
}

static const char *search_path(const struct loom_program *program)
{
    LOOM_EACH(char *, variable, program->env)
        if (strncmp(*variable, "PATH=", 5) == 0)
            return *variable + 5;
    return DEFAULT_PATH;
}

static bool is_script(const char *path)
{
    char start[3];
    return loom_read_text(AT_FDCWD, start, sizeof start, "%s", path) == 0 &&
           strcmp(start, "#!") == 0;
}

/* The kernel's rule for making a process undumpable at exec, which also removes its counters. */
static bool will_be_hidden(const char *path, const struct stat *file)
{
    bool is_readable = faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) == 0;
    bool asks_for_privileges =
        ((file->st_mode & S_ISUID) && file->st_uid != geteuid()) ||
        ((file->st_mode & S_ISGID) && (file->st_mode & S_IXGRP) && file->st_gid != getegid()) ||
        (geteuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
    if (is_readable && !asks_for_privileges)
        return false;
    char mode[8];
    struct statvfs mount;
    loom_read_text(AT_FDCWD, mode, sizeof mode, "/proc/sys/fs/suid_dumpable");
    if (strcmp(mode, "1") == 0)
        return false;
    return !is_readable ||
           (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1 && statvfs(path, &mount) == 0 &&
            !(mount.f_flag & ST_NOSUID) && !is_script(path));
}

static struct loom_attempt try_exec(const struct loom_program *program, const char *path, int gate)
{
    struct stat file;
    bool exists = stat(path, &file) == 0;
    if (exists) {
        struct loom_attempt notice = {.is_hidden =
                                          S_ISREG(file.st_mode) && will_be_hidden(path, &file)};
        notice.monotonic_ns = loom_now();
        send(gate, &notice, sizeof notice, MSG_NOSIGNAL);
        char *const no_variables[] = {NULL};
        execve(path, program->argv.items, program->env.count ? program->env.items : no_variables);
    }
    struct loom_attempt attempt = {LOOM_ATTEMPT_EXEC, errno};
    if (attempt.code == ENOENT && exists)
        attempt.step = LOOM_ATTEMPT_INTERPRETER;
    else if (attempt.code == EACCES && exists && S_ISDIR(file.st_mode))
        attempt.code = EISDIR;
    else if (attempt.code == ENOTDIR || (!exists && path != *(char **)program->argv.items))
        attempt.code = ENOENT;
    return attempt;
}

/* Returns the most telling failure. Unlike execvp(), it never hands a binary to the shell. */
static struct loom_attempt exec_program(const struct loom_program *program, int gate)
{
    const char *name = *(char **)program->argv.items;
    if (strchr(name, '/'))
        return try_exec(program, name, gate);

    struct loom_attempt worst = {LOOM_ATTEMPT_EXEC, ENOENT};
    for (const char *folder = search_path(program);; folder++) {
        char path[PATH_MAX];
        int length = (int)strcspn(folder, ":");
        if (snprintf(path, sizeof path, "%.*s%s%s", length, folder, length ? "/" : "", name) <
            (int)sizeof path) {
            struct loom_attempt attempt = try_exec(program, path, gate);
            if (attempt.step != LOOM_ATTEMPT_EXEC ||
                (attempt.code != ENOENT && attempt.code != EISDIR))
                worst = attempt;
        }
        folder += length;
        if (!*folder)
            return worst;
    }
}

static void leave_terminal(void)
{
    int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (terminal >= 0)
        ioctl(terminal, TIOCNOTTY);
    loom_close(&terminal);
}

_Noreturn void loom_child_run(const struct loom_program *program, const int stdio[3], int gate)
{
    if (program->leaves_terminal)
        leave_terminal();
    for (int fd = 0; fd < 3; fd++)
        if (stdio[fd] >= 0)
            dup2(stdio[fd], fd);
    struct loom_attempt attempt = {LOOM_ATTEMPT_CHDIR};
    if (program->cwd && chdir(program->cwd) < 0)
        attempt.code = errno;
    restore_signals(program);

    char go;
    if (recv(gate, &go, 1, 0) != 1)
        _exit(127);
    if (attempt.code == 0)
        attempt = exec_program(program, gate);
    send(gate, &attempt, sizeof attempt, MSG_NOSIGNAL);
    _exit(127);
}

static const char *exec_problem(const char *name, const struct loom_attempt *attempt)
{
    if (attempt->step == LOOM_ATTEMPT_INTERPRETER)
        return "it exists, but its interpreter does not. Check its #! line (Windows line ends "
               "spoil it), or the loader that `file` names for it";
    switch (attempt->code) {
    case ENOENT:
        if (strchr(name, ' '))
            return "there is no such file. Check the path, and give each argument as a string of "
                   "its own";
        return strchr(name, '/') ? "there is no such file. Check the path"
                                 : "there is no such program in PATH. Check the name, or give its "
                                   "path, such as ./NAME for one in this folder";
    case EACCES:
        return "it is not executable. Run `chmod +x` on it, and check that this user may enter its "
               "folder and that the file system is not mounted noexec";
    case EISDIR:
        return "it is a folder. Name a program";
    case ENOEXEC:
        return "it is neither a program for this machine nor a script with a #! line. Put its "
               "interpreter before it";
    case E2BIG:
        return "its arguments and environment are too long. Shorten them";
    default:
        return strerror(attempt->code);
    }
}

int loom_child_explain(const struct loom_program *program, const struct loom_attempt *attempt,
                       struct loom_error *error)
{
    /* The names are cut so that the cause always fits in the message. */
    const char *name = *(char **)program->argv.items;
    if (attempt->step == LOOM_ATTEMPT_CHDIR)
        return loom_fail(error, LOOM_FAULT_ARGUMENT, attempt->code,
                         "Cannot run '%.300s' in the folder '%.300s': %s. Give another cwd.", name,
                         program->cwd, strerror(attempt->code));
    return loom_fail(error, LOOM_FAULT_LAUNCH, attempt->code, "Cannot run '%.600s': %s.", name,
                     exec_problem(name, attempt));
}
