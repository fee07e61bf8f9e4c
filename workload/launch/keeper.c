/* The program's parent. By pid it signals only its parent and children, whose pids can't have been
 * reused.
 */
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
#include "workload/base/process.h"
#include "workload/base/text.h"
#include "workload/launch/shells.h"
#include "workload/launch/supervisor.h"
#include "workload/record/folder.h"

#define GRACE_WITHOUT_LAUNCHER LOOM_SECOND

/* A program that lives this long after Ctrl-C or SIGHUP has taken it for something else than its
 * end.
 */
#define LONGEST_SHUTDOWN (30 * LOOM_SECOND)

/* Helpers such as those of multiprocessing end by themselves once the program is gone. */
#define PATIENCE_WITH_STRAGGLERS (500 * LOOM_MILLISECOND)

struct keeper {
    const struct loom_program *program;
    int launcher; /* -1 once it has gone */
    int pid;      /* 0 once the program has ended */
    int signals;
    int parent;           /* the launcher, which is outside the process group */
    uint64_t heard;       /* a bit for each signal that seems to have reached the process group */
    uint64_t received;    /* and for each that may have, as the keeper got it too */
    uint64_t asked_until; /* if the program ends before then, perfloom was told to end */
    uint64_t kill_at;     /* LOOM_NEVER unless stopping */
    uint64_t scan_at;     /* until then the program alone is told, as most have no orphans */
    struct loom_list told;

    enum { RUNNING, AWAITING_STRAGGLERS, HAS_REPORTED } stage;
    bool is_counted;
    struct loom_exit end;
    uint64_t report_at;
    char stragglers[LOOM_MAX_LOSS / 2];
    struct loom_losses losses;
    struct loom_supervisor supervisor;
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

/* Fills a list of int. */
static void list_children(struct loom_list *children)
{
    struct loom_list names = {0};
    loom_read_folder(AT_FDCWD, &names, "/proc");
    LOOM_EACH(char *, name, names) {
        int pid = (int)strtol(*name, NULL, 10);
        int *child = is_child(pid) ? loom_list_add(children, sizeof *child) : NULL;
        if (child)
            *child = pid;
    }
    loom_strings_free(&names);
}

size_t loom_signal_children(int signal, struct loom_list *told)
{
    struct loom_list children = {0};
    size_t count = 0;
    list_children(&children);
    LOOM_EACH(int, pid, children) {
        if (kill(*pid, 0) < 0)
            continue;
        count++;
        tell(*pid, signal, told);
    }
    loom_list_free(&children);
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
        keeper->end.faults += (uint64_t)(usage.ru_minflt + usage.ru_majflt);
        keeper->end.waits += (uint64_t)usage.ru_nvcsw;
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

/* Under nohup, SIGHUP asks for nothing. */
static void note_signal(struct keeper *keeper, int signal)
{
    bool is_ignored = keeper->program->ignored_signals & loom_signal_bit(signal);
    if (signal == SIGTERM)
        keeper->asked_until = LOOM_NEVER;
    else if ((signal == SIGINT || signal == SIGHUP || signal == SIGQUIT) && !is_ignored &&
             keeper->asked_until != LOOM_NEVER)
        keeper->asked_until = loom_now() + LONGEST_SHUTDOWN;
}

/* A launcher signals a rank's whole process group. Another sender, such as `pkill perfloom`, may
 * have picked us by name. The kernel, and whoever is outside our namespace, have no pid. */
static bool may_be_for_group(const struct keeper *keeper, int sender)
{
    int pid = getpid();
    for (int steps = 0; pid && pid != sender && steps < 1000; steps++)
        pid = loom_read_parent(pid, NULL);
    return pid == sender || sender == keeper->pid;
}

/* One for the process group is here before the program can have died of it. */
static void take_signals(struct keeper *keeper)
{
    struct signalfd_siginfo taken;
    while (read(keeper->signals, &taken, sizeof taken) == sizeof taken) {
        int signal = (int)taken.ssi_signo;
        if (signal != SIGCHLD && may_be_for_group(keeper, (int)taken.ssi_pid))
            keeper->heard |= loom_signal_bit(signal);
        keeper->received |= loom_signal_bit(signal);
        note_signal(keeper, signal);
        if (signal == SIGTERM && (int)taken.ssi_pid != keeper->pid && getppid() == keeper->parent)
            kill(keeper->parent, SIGTERM);
    }
}

/* Only for a rank: elsewhere a shell may have signalled each of our processes by its pid. */
static bool has_it_already(struct keeper *keeper, int signal)
{
    take_signals(keeper);
    bool has_heard = keeper->heard & loom_signal_bit(signal);
    keeper->heard &= ~loom_signal_bit(signal);
    return keeper->program->is_rank && has_heard && getpgid(keeper->pid) == getpgrp();
}

static void pass_on(struct keeper *keeper, int signal)
{
    bool has_it = has_it_already(keeper, signal);
    bool is_ours_alone = !(keeper->received & loom_signal_bit(signal));
    keeper->received &= ~loom_signal_bit(signal);
    if (is_ours_alone && (signal == SIGINT || signal == SIGQUIT))
        loom_signal_with_commands(keeper->pid, signal);
    else if (!has_it)
        kill(keeper->pid, signal);
}

static void obey(struct keeper *keeper)
{
    struct loom_order order;
    if (recv(keeper->launcher, &order, sizeof order, 0) != sizeof order) {
        loom_close(&keeper->launcher);
        stop(keeper, GRACE_WITHOUT_LAUNCHER);
    } else if (order.kind == LOOM_ORDER_STOP) {
        stop(keeper, order.argument);
    } else if (order.kind == LOOM_ORDER_SIGNAL && order.argument) {
        note_signal(keeper, (int)order.argument);
        if (keeper->pid)
            pass_on(keeper, (int)order.argument);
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

/* A wrapper that dies of the signal would leave the real program running. */
static void end_family_if_asked(struct keeper *keeper)
{
    bool all_know = keeper->program->is_rank || keeper->heard & loom_signal_bit(SIGTERM);
    if (!keeper->pid && keeper->kill_at == LOOM_NEVER &&
        keeper->end.monotonic_ns < keeper->asked_until)
        stop(keeper, all_know ? LOOM_GRACE_AFTER_SIGTERM : LOOM_GRACE_AFTER_PROGRAM);
}

static void send_news(const struct keeper *keeper, struct loom_news news, const char *text)
{
    snprintf(news.text, sizeof news.text, "%s", text);
    send(keeper->launcher, &news, sizeof news, MSG_NOSIGNAL);
}

static void send_loss(void *context, const struct loom_loss *loss)
{
    const struct keeper *keeper = context;
    if (keeper->stage != HAS_REPORTED)
        send_news(keeper, (struct loom_news){loss->is_notice ? LOOM_NEWS_NOTICE : LOOM_NEWS_LOSS},
                  loss->message);
}

static void name_stragglers(struct keeper *keeper, bool are_lost)
{
    struct loom_list children = {0};
    list_children(&children);
    keeper->stragglers[0] = '\0';
    LOOM_EACH(int, pid, children) {
        char name[LOOM_PROCESS_NAME_SIZE] = "";
        loom_read_parent(*pid, name);
        if (are_lost)
            loom_losses_add(&keeper->losses, *pid, name, LOOM_LEFT_RUNNING);
        else if (pid < LOOM_AT(int, children, 0) + 5)
            loom_append(keeper->stragglers, sizeof keeper->stragglers, "%s %d (%s)",
                        keeper->stragglers[0] ? "," : "Process", *pid, name);
    }
    loom_list_free(&children);
}

/* Once the program has ended, and whatever is being stopped. */
static void report(struct keeper *keeper, bool has_children)
{
    bool has_stragglers = has_children && keeper->is_counted && keeper->launcher >= 0;
    if (keeper->stage == RUNNING) {
        send_news(keeper, (struct loom_news){LOOM_NEWS_END, keeper->end}, "");
        keeper->stage = AWAITING_STRAGGLERS;
        keeper->report_at = loom_now() + PATIENCE_WITH_STRAGGLERS;
        if (has_stragglers)
            name_stragglers(keeper, false);
    }
    if (keeper->stage == HAS_REPORTED || (has_stragglers && loom_now() < keeper->report_at))
        return;
    if (has_stragglers)
        name_stragglers(keeper, true);
    loom_supervisor_finish(&keeper->supervisor);
    loom_losses_finish(&keeper->losses);
    send_news(keeper, (struct loom_news){LOOM_NEWS_LAST}, keeper->stragglers);
    keeper->stage = HAS_REPORTED;
}

static void await_work(struct keeper *keeper)
{
    struct pollfd watched[2 + LOOM_SUPERVISOR_WATCHED] = {{keeper->signals, POLLIN},
                                                          {keeper->launcher, POLLIN}};
    uint64_t deadline = loom_supervisor_watch(&keeper->supervisor, watched + 2);
    if (keeper->kill_at != LOOM_NEVER && loom_now() + LOOM_RESCAN_INTERVAL < deadline)
        deadline = loom_now() + LOOM_RESCAN_INTERVAL;
    if (keeper->stage == AWAITING_STRAGGLERS && keeper->report_at < deadline)
        deadline = keeper->report_at;
    poll(watched, LOOM_COUNT(watched), loom_poll_timeout(deadline));
    take_signals(keeper);
    if (watched[1].revents)
        obey(keeper);
}

static _Noreturn void keep(struct keeper *keeper)
{
    for (;;) {
        bool has_children = reap(keeper);
        if (!keeper->pid && has_children) {
            take_signals(keeper);
            end_family_if_asked(keeper);
        }
        bool awaits_family = has_children && keeper->kill_at != LOOM_NEVER && press_on(keeper);
        keeper->end.was_outlived |= awaits_family && !keeper->pid;
        if (!keeper->pid && !awaits_family)
            report(keeper, has_children);
        if (keeper->launcher < 0 && !awaits_family &&
            (!keeper->pid || loom_now() > keeper->kill_at))
            _exit(0);
        loom_supervisor_attend(&keeper->supervisor);
        await_work(keeper);
    }
}

static int enter_recording(const struct loom_program *program)
{
    char path[PATH_MAX] = "/";
    if (program->recording)
        snprintf(path, sizeof path, "%s" LOOM_NEW_SUFFIX, program->recording);
    return chdir(path);
}

_Noreturn void loom_keeper_run(const struct loom_program *program, struct loom_duties duties,
                               const int stdio[3], int launcher, int gate)
{
    /* Under a name of its own it outlives `pkill perfloomd`, and cleans up. */
    bool traces = program->recording && duties.probe->calls.is_wanted;
    prctl(PR_SET_NAME, traces ? LOOM_TRACING_KEEPER_NAME : LOOM_KEEPER_NAME);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    sigset_t all;
    sigfillset(&all);
    int signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);

    int self = getpid();
    int parent = getppid();
    int pid = signals < 0 ? -1 : fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != self)
            _exit(127);
        loom_child_run(program, stdio, gate);
    }
    int news = pid < 0 ? -errno : pid;
    if (pid > 0 && enter_recording(program) < 0)
        news = -errno;
    struct keeper keeper = {program,
                            launcher,
                            pid,
                            signals,
                            parent,
                            .kill_at = LOOM_NEVER,
                            .is_counted = duties.is_counted,
                            .losses = {send_loss, &keeper}};
    if (news > 0 && program->recording) {
        loom_raise_descriptor_limit();
        loom_supervisor_open(&keeper.supervisor, pid, duties.is_counted, duties.probe,
                             &keeper.losses);
    }
    send(launcher, &news, sizeof news, MSG_NOSIGNAL);
    if (news < 0)
        _exit(1);

    close(gate);
    for (int fd = 0; fd < 3; fd++)
        if (stdio[fd] >= 0)
            close(stdio[fd]);
    keep(&keeper);
}
