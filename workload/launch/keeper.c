/* The program's parent. It signals only its own children, whose pids can't have been reused. */
#include "workload/launch/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload/base/clock.h"
#include "workload/base/files.h"
#include "workload/record/folder.h"

#define GRACE_WITHOUT_LAUNCHER LOOM_SECOND

/* No signal announces an orphan whose parent was not our child. */
#define RESCAN_INTERVAL (50 * LOOM_MILLISECOND)

struct keeper {
    int launcher; /* -1 once it has gone */
    int pid;      /* 0 once the program has ended */
    bool is_rank;
    bool has_reported;
    uint64_t kill_at; /* LOOM_NEVER unless stopping */
    uint64_t scan_at; /* until then the program alone is told, as most have no orphans */
    struct loom_list told;
    struct loom_exit end;
};

static bool is_news(struct loom_list *told, int pid)
{
    LOOM_EACH(int, known, *told)
        if (*known == pid)
            return false;
    int *slot = loom_list_add(told, sizeof *slot);
    if (slot)
        *slot = pid;
    return true;
}

/* Far cheaper than reading each process's parent, which adds up when many keepers stop at once. */
static bool is_child(int pid)
{
    siginfo_t state;
    return pid > 0 && waitid(P_PID, (id_t)pid, &state, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

static void tell(int pid, int signal, struct loom_list *told)
{
    if (!told || is_news(told, pid)) {
        kill(pid, signal);
        kill(pid, SIGCONT);
    }
}

size_t loom_signal_children(int signal, struct loom_list *told)
{
    struct loom_list names = {0};
    size_t count = 0;
    loom_read_folder(AT_FDCWD, &names, "/proc");
    LOOM_EACH(char *, name, names) {
        int pid = (int)strtol(*name, NULL, 10);
        if (!is_child(pid) || kill(pid, 0) < 0)
            continue;
        count++;
        tell(pid, signal, told);
    }
    loom_strings_free(&names);
    return count;
}

static uint64_t nanoseconds(struct timeval time)
{
    return (uint64_t)time.tv_sec * LOOM_SECOND + (uint64_t)time.tv_usec * LOOM_MICROSECOND;
}

/* Returns whether any children are left. */
static bool reap(struct keeper *keeper)
{
    int status;
    struct rusage usage;
    int pid;
    while ((pid = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0) {
        /* An orphan's time is in no parent's, but it is in the counts. */
        keeper->end.user_ns += nanoseconds(usage.ru_utime);
        keeper->end.system_ns += nanoseconds(usage.ru_stime);
        if (pid != keeper->pid)
            continue;
        keeper->pid = 0;
        keeper->end.returncode = WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
        keeper->end.monotonic_ns = loom_now();
    }
    return pid == 0;
}

static void stop(struct keeper *keeper, uint64_t grace)
{
    bool is_first = keeper->kill_at == LOOM_NEVER;
    if (is_first && keeper->pid)
        tell(keeper->pid, SIGTERM, &keeper->told);
    uint64_t now = loom_now();
    if (is_first || now + grace / 5 < keeper->scan_at)
        keeper->scan_at = now + grace / 5;
    if (now + grace < keeper->kill_at)
        keeper->kill_at = now + grace;
}

/* Only for a rank: elsewhere it may well be `pkill perfloom` that has signalled the keeper too. */
static bool has_it_already(const struct keeper *keeper, int signal)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, signal);
    return keeper->is_rank && sigtimedwait(&wanted, NULL, &(struct timespec){0}) == signal &&
           getpgid(keeper->pid) == getpgrp();
}

static void obey(struct keeper *keeper)
{
    struct loom_order order;
    if (recv(keeper->launcher, &order, sizeof order, 0) != sizeof order) {
        loom_close(&keeper->launcher);
        stop(keeper, GRACE_WITHOUT_LAUNCHER);
    } else if (order.kind == LOOM_ORDER_STOP) {
        stop(keeper, order.argument);
    } else if (order.kind == LOOM_ORDER_SIGNAL && keeper->pid) {
        if (!has_it_already(keeper, (int)order.argument))
            kill(keeper->pid, (int)order.argument);
    } else if (order.kind == LOOM_ORDER_LEAVE && !keeper->pid) {
        _exit(0);
    }
}

/* Returns whether there is a child that may still end. */
static bool press_on(struct keeper *keeper)
{
    if (loom_now() < keeper->kill_at)
        return (keeper->pid && loom_now() < keeper->scan_at) ||
               loom_signal_children(SIGTERM, &keeper->told) > 0;
    if (keeper->pid)
        kill(keeper->pid, SIGKILL);
    return loom_signal_children(SIGKILL, NULL) > 0;
}

static _Noreturn void keep(struct keeper *keeper, int deaths)
{
    for (;;) {
        bool stopping = keeper->kill_at != LOOM_NEVER;
        bool awaits_family = reap(keeper) && stopping && press_on(keeper);
        if (!keeper->pid && !awaits_family && !keeper->has_reported) {
            send(keeper->launcher, &keeper->end, sizeof keeper->end, MSG_NOSIGNAL);
            keeper->has_reported = true;
        }
        if (keeper->launcher < 0 && !awaits_family &&
            (!keeper->pid || loom_now() > keeper->kill_at))
            _exit(0);

        struct pollfd watched[] = {{deaths, POLLIN}, {keeper->launcher, POLLIN}};
        poll(watched, LOOM_COUNT(watched),
             loom_poll_timeout(stopping ? loom_now() + RESCAN_INTERVAL : LOOM_NEVER));
        struct signalfd_siginfo death;
        if (watched[0].revents && read(deaths, &death, sizeof death) < 0)
            continue;
        if (watched[1].revents)
            obey(keeper);
    }
}

static int enter_recording(const struct loom_program *program)
{
    char path[PATH_MAX] = "/";
    if (program->recording)
        snprintf(path, sizeof path, "%s" LOOM_NEW_SUFFIX, program->recording);
    return chdir(path);
}

_Noreturn void loom_keeper_run(const struct loom_program *program, const int stdio[3], int launcher,
                               int gate)
{
    /* Under a name of its own it outlives `pkill perfloomd`, and cleans up. */
    prctl(PR_SET_NAME, LOOM_KEEPER_NAME);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    int deaths = signalfd(-1, &child_signal, SFD_CLOEXEC | SFD_NONBLOCK);

    int self = getpid();
    int pid = deaths < 0 ? -1 : fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != self)
            _exit(127);
        loom_child_run(program, stdio, gate);
    }
    int news = pid < 0 ? -errno : pid;
    if (pid > 0 && enter_recording(program) < 0)
        news = -errno;
    send(launcher, &news, sizeof news, MSG_NOSIGNAL);
    if (news < 0)
        _exit(1);

    close(gate);
    for (int fd = 0; fd < 3; fd++)
        if (stdio[fd] >= 0)
            close(stdio[fd]);
    keep(&(struct keeper){launcher, pid, program->is_rank, .kill_at = LOOM_NEVER}, deaths);
}
