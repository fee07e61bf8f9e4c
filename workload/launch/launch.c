#include "workload/launch/launch.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload/base/files.h"
#include "workload/base/process.h"
#include "workload/launch/keeper.h"

static int keeper_was_killed(struct loom_error *error)
{
    return loom_fail(error, LOOM_FAULT_DAEMON, ECHILD,
                     "perfloom-keeper, the target's parent process, was killed, and the target "
                     "with it. If nobody did that on purpose, look for the out-of-memory killer "
                     "in the system log.");
}

int loom_launch_prepare(struct loom_launch *launch, const struct loom_program *program,
                        struct loom_duties duties, const int stdio[3], struct loom_error *error)
{
    *launch = (struct loom_launch){.program = program, .keeper = -1, .gate = -1};
    /* Should the keeper be killed, its children come to this process. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGCHLD, SIG_DFL);

    int keeper[2] = {-1, -1};
    int gate[2] = {-1, -1};
    int pid = -1;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, keeper) == 0 &&
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, gate) == 0)
        pid = fork();
    if (pid == 0) {
        close(keeper[0]);
        close(gate[0]);
        loom_keeper_run(program, duties, stdio, keeper[1], gate[1]);
    }
    int code = errno;
    loom_close(&keeper[1]);
    loom_close(&gate[1]);
    launch->keeper = keeper[0];
    launch->gate = gate[0];
    if (pid < 0)
        return loom_fail_system(error, code, "start the target");

    launch->keeper_pid = pid;
    /* SIGKILL to the process group must leave somebody to end those that are in another. A mere
     * group of our own would keep theirs from being orphaned, and so change its job control. */
    setsid();
    if (recv(launch->keeper, &launch->pid, sizeof launch->pid, 0) != sizeof launch->pid)
        return keeper_was_killed(error);
    return launch->pid < 0 ? loom_fail_system(error, -launch->pid, "start the target") : 0;
}

int loom_launch_start(struct loom_launch *launch, uint64_t *exec_ns, struct loom_error *error)
{
    struct loom_attempt attempt = {0};
    send(launch->gate, "", 1, MSG_NOSIGNAL);
    /* A successful exec closes the other end. */
    while (attempt.code == 0 && recv(launch->gate, &attempt, sizeof attempt, 0) > 0)
        *exec_ns = attempt.monotonic_ns;
    loom_close(&launch->gate);
    launch->is_hidden = attempt.is_hidden;
    if (attempt.code)
        return loom_child_explain(launch->program, &attempt, error);
    return attempt.monotonic_ns ? 0 : loom_fail_killed_early(error);
}

static void order(const struct loom_launch *launch, struct loom_order message)
{
    send(launch->keeper, &message, sizeof message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void loom_launch_signal(const struct loom_launch *launch, int signal)
{
    order(launch, (struct loom_order){LOOM_ORDER_SIGNAL, (uint64_t)signal});
}

/* A keeper that SIGSTOP has reached would keep us waiting for ever. */
static void wake_keeper(const struct loom_launch *launch)
{
    if (launch->keeper_pid > 0)
        kill(launch->keeper_pid, SIGCONT);
}

void loom_launch_stop(const struct loom_launch *launch, uint64_t grace_ns)
{
    wake_keeper(launch);
    order(launch, (struct loom_order){LOOM_ORDER_STOP, grace_ns});
}

static int hear(const struct loom_launch *launch, struct loom_news *news, struct loom_bytes *out,
                struct loom_error *error)
{
    if (recv(launch->keeper, news, sizeof *news, 0) != sizeof *news)
        return keeper_was_killed(error);
    if (news->kind == LOOM_NEWS_LOSS || news->kind == LOOM_NEWS_NOTICE)
        loom_put_record(out, LOOM_RECORD_LOSS, &loom_loss_schema,
                        &(struct loom_loss){news->text, news->kind == LOOM_NEWS_NOTICE});
    return 0;
}

int loom_launch_listen(struct loom_launch *launch, struct loom_bytes *out, struct loom_error *error)
{
    struct loom_news news;
    int status = hear(launch, &news, out, error);
    if (status == 0 && news.kind == LOOM_NEWS_END) {
        launch->has_ended = true;
        launch->end = news.end;
    }
    return status;
}

int loom_launch_await_family(struct loom_launch *launch, struct loom_bytes *out,
                             char stragglers[LOOM_MAX_LOSS], struct loom_error *error)
{
    struct loom_news news;
    int status;
    do
        status = hear(launch, &news, out, error);
    while (status == 0 && news.kind != LOOM_NEWS_LAST);
    if (status == 0)
        memcpy(stragglers, news.text, sizeof news.text);
    return status;
}

static void kill_children(void)
{
    while (loom_signal_children(SIGKILL, NULL) > 0 && waitpid(-1, NULL, __WALL) > 0)
        while (waitpid(-1, NULL, WNOHANG | __WALL) > 0) {}
}

void loom_launch_close(struct loom_launch *launch, bool spare_orphans)
{
    if (spare_orphans)
        order(launch, (struct loom_order){LOOM_ORDER_LEAVE});
    loom_close(&launch->gate);
    /* Closing with a message unread would reset the socket, and the keeper would miss the order. */
    if (launch->keeper >= 0)
        shutdown(launch->keeper, SHUT_WR);
    wake_keeper(launch);
    int status = 0;
    if (launch->keeper_pid > 0 && waitpid(launch->keeper_pid, &status, 0) > 0 &&
        WIFSIGNALED(status))
        kill_children();
    launch->keeper_pid = 0;
    loom_close(&launch->keeper);
}

/* Returns whether any are left. */
static bool reap_children(void)
{
    int pid;
    while ((pid = waitpid(-1, NULL, WNOHANG | __WALL)) > 0) {}
    return pid == 0;
}

void loom_launch_hold_orphans(int client)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    while (reap_children() && getppid() == client && sigwaitinfo(&signals, NULL) != SIGTERM) {}

    struct loom_list told = {0};
    uint64_t kill_at = loom_now() + LOOM_GRACE_AFTER_PROGRAM;
    while (reap_children() && loom_now() < kill_at && loom_signal_children(SIGTERM, &told) > 0)
        sigtimedwait(&signals, NULL, &(struct timespec){.tv_nsec = LOOM_RESCAN_INTERVAL});
    loom_list_free(&told);
    if (reap_children())
        kill_children();
}
