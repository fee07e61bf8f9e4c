#include "workload/sampler/unwinder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload/base/files.h"
#include "workload/base/process.h"

/* For the debug information of one large binary, on a slow disk. */
#define PATIENCE (60 * LOOM_SECOND)

/* To remove Python's maps, when nobody wants the rest of its records. */
#define PATIENCE_AT_CLOSE LOOM_SECOND

/* clang-format off */
LOOM_SCHEMA(loom_stack_order,
    LOOM_STRUCT(1, loom_stack_settings, loom_stack_order, settings),
    LOOM_FIELD(2, UNSIGNED, loom_stack_order, pid),
    LOOM_FIELD(3, UNSIGNED, loom_stack_order, starts_at_exec),
    LOOM_FIELD(4, TEXT, loom_stack_order, cgroup));
/* clang-format on */

static int spawn(struct loom_unwinder *unwinder, const char *path, struct loom_error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return loom_fail_system(error, errno, "start perfloom-stacks");
    signal(SIGCHLD, SIG_DFL);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int code = posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    if (code == 0)
        code = posix_spawn(&unwinder->pid, path, &actions, NULL,
                           (char *[]){"perfloom-stacks", "--private", NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    unwinder->socket = ends[0];
    if (code == 0)
        return 0;
    unwinder->pid = 0;
    close(ends[0]);
    if (code == ENOENT)
        return loom_fail(error, LOOM_FAULT_UNSUPPORTED, code,
                         "This perfloom was built without elfutils, and so can't sample stacks. "
                         "Install libdw-dev and libiberty-dev (Debian, Ubuntu) or elfutils-devel "
                         "and binutils-devel (Fedora, RHEL), and then perfloom again.");
    return loom_fail_system(error, code, "start perfloom-stacks");
}

/* Returns its wait status. */
static int reap(struct loom_unwinder *unwinder)
{
    int status = 0;
    loom_close(&unwinder->socket);
    kill(unwinder->pid, SIGKILL);
    waitpid(unwinder->pid, &status, 0);
    unwinder->pid = 0;
    return status;
}

/* Returns false at the end of its stream. */
static bool receive(struct loom_unwinder *unwinder, int flags)
{
    uint8_t buffer[64 << 10];
    ssize_t size = recv(unwinder->socket, buffer, sizeof buffer, flags);
    if (size <= 0)
        return size < 0 && (errno == EAGAIN || errno == EINTR);
    loom_reader_feed(&unwinder->in, buffer, (size_t)size);
    if (unwinder->give_up_at != LOOM_NEVER)
        unwinder->give_up_at = loom_now() + PATIENCE;
    return true;
}

/* Takes its wait status. Under a limit on memory, a library that gets none may abort. */
static const char *remedy_for_signal(int status, const char *otherwise)
{
    struct rlimit limit;
    bool is_limited = getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
    return is_limited && WTERMSIG(status) == SIGABRT ? loom_remedy(ENOMEM, otherwise) : otherwise;
}

static int explain_early_end(struct loom_unwinder *unwinder, struct loom_error *error)
{
    int status = reap(unwinder);
    if (WIFSIGNALED(status))
        return loom_fail(error, LOOM_FAULT_DAEMON, ECONNRESET,
                         "perfloom-stacks was killed by signal %d (%s) before it could sample. %s",
                         WTERMSIG(status), strsignal(WTERMSIG(status)),
                         remedy_for_signal(status, "If nobody did that on purpose, look for the "
                                                   "cause in the system log."));
    return loom_fail(
        error, LOOM_FAULT_DAEMON, ECONNRESET,
        "perfloom-stacks ended before it could sample. If it printed that a library is "
        "missing, install that: libdw1 (Debian, Ubuntu) or elfutils-libs (Fedora, "
        "RHEL). If one could not be mapped, raise `ulimit -v`.");
}

static int await_answer(struct loom_unwinder *unwinder, struct loom_error *error)
{
    struct loom_frame frame;
    int status;
    while ((status = loom_reader_next(&unwinder->in, &frame, error)) == 0)
        if (!receive(unwinder, 0))
            return explain_early_end(unwinder, error);
    if (status < 0)
        return status;
    return frame.kind == LOOM_UNWINDER_READY
               ? loom_get_record(&frame, &loom_stack_settings_schema, &unwinder->settings, error)
               : loom_get_failure(&frame, error);
}

int loom_unwinder_open(struct loom_unwinder *unwinder, const struct loom_request *request,
                       int launched, struct loom_error *error)
{
    *unwinder = (struct loom_unwinder){.give_up_at = LOOM_NEVER};
    if (!request->stacks.unwinding)
        return 0;
    if (spawn(unwinder, request->unwinder, error) < 0)
        return -error->code;
    struct loom_stack_order order = {request->stacks, launched ? (uint64_t)launched : request->pid,
                                     launched != 0, request->cgroup};
    struct loom_bytes out = {0};
    loom_put_preamble(&out);
    loom_put_record(&out, LOOM_UNWINDER_ORDER, &loom_stack_order_schema, &order);
    bool has_memory = !out.failed;
    if (has_memory)
        send(unwinder->socket, out.data, out.size, MSG_NOSIGNAL);
    loom_bytes_free(&out);
    int status = has_memory ? await_answer(unwinder, error) : loom_fail_memory(error);
    return status == -ESRCH && launched ? loom_fail_killed_early(error) : status;
}

int loom_unwinder_start(struct loom_unwinder *unwinder, bool waits, struct loom_error *error)
{
    if (!unwinder->pid)
        return 0;
    send(unwinder->socket, "", 1, MSG_NOSIGNAL);
    return waits ? await_answer(unwinder, error) : 0;
}

static void note_end(struct loom_unwinder *unwinder, bool is_silent, struct loom_bytes *out)
{
    int status = reap(unwinder);
    if (unwinder->tally.has_ended)
        return;
    char cause[128] = "ran out of memory";
    const char *remedy = "Look for the cause in the system log, or for a binary that is damaged or "
                         "on a file system that hangs.";
    if (is_silent)
        snprintf(cause, sizeof cause, "did not answer for a minute");
    else if (WIFSIGNALED(status))
        snprintf(cause, sizeof cause, "was killed by signal %d (%s)", WTERMSIG(status),
                 strsignal(WTERMSIG(status)));
    if (!is_silent)
        remedy =
            WIFSIGNALED(status) ? remedy_for_signal(status, remedy) : loom_remedy(ENOMEM, remedy);
    char text[512];
    snprintf(text, sizeof text,
             "perfloom-stacks %s, so the later stacks are missing. The counts are not affected. %s",
             cause, remedy);
    struct loom_stack_tally tally = unwinder->tally;
    tally.failure = text;
    loom_put_record(out, LOOM_RECORD_STACK_TALLY, &loom_stack_tally_schema, &tally);
}

void loom_unwinder_relay(struct loom_unwinder *unwinder, struct loom_bytes *out)
{
    bool is_open = receive(unwinder, MSG_DONTWAIT);
    struct loom_frame frame;
    struct loom_error error;
    int status;
    while ((status = loom_reader_next(&unwinder->in, &frame, &error)) > 0) {
        if (frame.kind == LOOM_RECORD_STACK_TALLY)
            loom_get_record(&frame, &loom_stack_tally_schema, &unwinder->tally, &error);
        loom_put_frame(out, frame.kind, frame.payload, frame.size);
    }
    bool is_silent = loom_now() >= unwinder->give_up_at;
    if (!is_open || is_silent || status < 0 || unwinder->tally.has_ended)
        note_end(unwinder, is_silent, out);
}

void loom_unwinder_stop(struct loom_unwinder *unwinder)
{
    if (!unwinder->pid)
        return;
    shutdown(unwinder->socket, SHUT_WR);
    kill(unwinder->pid, SIGCONT);
    unwinder->give_up_at = loom_now() + PATIENCE;
}

void loom_unwinder_close(struct loom_unwinder *unwinder)
{
    loom_unwinder_stop(unwinder);
    if (unwinder->pid) {
        poll(&(struct pollfd){unwinder->socket, POLLRDHUP}, 1,
             loom_poll_timeout(loom_now() + PATIENCE_AT_CLOSE));
        reap(unwinder);
    }
    loom_reader_free(&unwinder->in);
    loom_schema_clear(&loom_stack_settings_schema, &unwinder->settings);
    loom_schema_clear(&loom_stack_tally_schema, &unwinder->tally);
}
