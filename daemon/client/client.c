#include "daemon/client/client.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/client/address.h"
#include "daemon/client/channel.h"
#include "workload/base/files.h"

#define RECEIVE_BYTES (256 << 10)
#define RECEIVE_TIMEOUT_MS 100
#define GRACE_AFTER_STOP LOOM_SECOND

struct loom_client {
    int socket;
    int daemon; /* 0 once it has been reaped */
    int owner;
    bool is_private;
    uint8_t buffer[RECEIVE_BYTES];
};

/* The caller may have closed its standard descriptors, and may open them again. */
static int move_above_stdio(int fd)
{
    if (fd > STDERR_FILENO)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return moved;
}

/* posix_spawn() copies no page tables, so it costs the same for a caller of any size. */
static int spawn(const char *daemon, int socket, int *pid)
{
    char number[16];
    snprintf(number, sizeof number, "%d", socket);
    char *argv[] = {"perfloomd", "--private", number, NULL};
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    /* Onto itself, which clears close-on-exec and takes the place of no inherited descriptor. */
    int code = posix_spawn_file_actions_adddup2(&actions, socket, socket);
    if (code == 0)
        code = posix_spawn(pid, daemon, &actions, &attributes, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return code;
}

/* Returns 0 or an errno. */
static int spawn_connected(struct loom_client *client, const char *daemon)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return errno;
    client->socket = move_above_stdio(ends[0]);
    int other = move_above_stdio(ends[1]);
    int code = client->socket < 0 || other < 0 ? EMFILE : spawn(daemon, other, &client->daemon);
    loom_close(&other);
    return code;
}

/* Held while this process has the daemon's end of a socket. If another thread's fork got that end,
 * the daemon's death would not show. */
static pthread_mutex_t spawning = PTHREAD_MUTEX_INITIALIZER;

static void keep_forks_out(void)
{
    pthread_mutex_lock(&spawning);
}

static void let_forks_in(void)
{
    pthread_mutex_unlock(&spawning);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(keep_forks_out, let_forks_in, let_forks_in);
}

static int start_daemon(struct loom_client *client, const char *daemon, struct loom_error *error)
{
    keep_forks_out();
    int code = spawn_connected(client, daemon);
    let_forks_in();
    if (code == ENOENT || code == EACCES || code == ENOEXEC)
        return loom_fail(error, LOOM_FAULT_DAEMON, code,
                         "Cannot run %s: %s. Install perfloom again, on a file system that is not "
                         "mounted noexec.",
                         daemon, strerror(code));
    return code ? loom_fail_system(error, code, "start perfloomd") : 0;
}

/* Sends all of `out`, and frees it. A dead daemon shows at the next receive. */
static int send_all(const struct loom_client *client, struct loom_bytes out, int fd)
{
    struct loom_channel channel = {.socket = client->socket, .out = out};
    int status = loom_channel_send(&channel, fd);
    while (status == 0 && channel.out.size) {
        poll(&(struct pollfd){channel.socket, POLLOUT}, 1, -1);
        status = loom_channel_send(&channel, -1);
    }
    loom_bytes_free(&channel.out);
    return status;
}

static int command(const struct loom_client *client, enum loom_request_kind kind, uint64_t number,
                   int fd)
{
    if (client->socket < 0 || client->owner != getpid())
        return 0;
    struct loom_bytes out = {0};
    loom_put_record(&out, kind, &loom_command_schema, &(struct loom_command){number});
    return send_all(client, out, fd);
}

static int send_request(const struct loom_client *client, enum loom_request_kind kind,
                        const struct loom_schema *schema, const void *request, const int stdio[3],
                        struct loom_error *error)
{
    struct loom_bytes out = {0};
    loom_put_preamble(&out);
    int status = send_all(client, out, -1);
    for (unsigned i = 0; i < 3 && status == 0; i++)
        if (stdio[i] >= 0)
            status = command(client, LOOM_MESSAGE_STDIO, i, stdio[i]);
    if (status < 0)
        return loom_fail_system(error, -status, "pass on the target's streams");

    out = (struct loom_bytes){0};
    loom_put_record(&out, kind, schema, request);
    if (out.size > LOOM_MAX_PAYLOAD / 2) {
        loom_bytes_free(&out);
        return loom_fail(error, LOOM_FAULT_ARGUMENT, E2BIG,
                         "The arguments and environment are larger than the limit of %d MiB. "
                         "Shorten them, or pass the data in a file.",
                         LOOM_MAX_PAYLOAD >> 21);
    }
    status = send_all(client, out, -1);
    return status < 0 ? loom_fail_system(error, -status, "send the request") : 0;
}

static struct loom_client *new_client(bool is_private, struct loom_error *error)
{
    struct loom_client *client = malloc(sizeof *client);
    if (!client) {
        loom_fail_memory(error);
        return NULL;
    }
    client->socket = -1;
    client->daemon = 0;
    client->owner = getpid();
    client->is_private = is_private;
    return client;
}

struct loom_client *loom_client_open(const char *daemon, struct loom_request *request, int stdin_fd,
                                     int stdout_fd, int stderr_fd, struct loom_error *error)
{
    struct loom_client *client = new_client(true, error);
    loom_program_inherit_signals(&request->program);
    if (client && start_daemon(client, daemon, error) == 0 &&
        send_request(client, LOOM_MESSAGE_MEASURE, &loom_request_schema, request,
                     (int[]){stdin_fd, stdout_fd, stderr_fd}, error) == 0)
        return client;
    loom_client_free(client);
    return NULL;
}

struct loom_client *loom_client_call(const char *path, enum loom_request_kind kind,
                                     struct loom_call *call, int stdin_fd, int stdout_fd,
                                     int stderr_fd, struct loom_error *error)
{
    struct loom_client *client = new_client(false, error);
    if (client)
        client->socket = loom_address_connect(path, error);
    if (client && client->socket >= 0 &&
        send_request(client, kind, &loom_call_schema, call, (int[]){stdin_fd, stdout_fd, stderr_fd},
                     error) == 0)
        return client;
    loom_client_free(client);
    return NULL;
}

/* Returns the daemon's wait status, or 0 if another part of the process reaped it. */
static int reap(struct loom_client *client)
{
    int status = 0;
    while (client->daemon > 0) {
        int pid = waitpid(client->daemon, &status, WUNTRACED);
        if (pid > 0 && WIFSTOPPED(status))
            kill(pid, SIGCONT);
        else if (pid > 0 || errno != EINTR)
            break;
    }
    client->daemon = 0;
    return status;
}

static int explain_death(struct loom_client *client, struct loom_error *error)
{
    if (!client->is_private)
        return loom_fail(error, LOOM_FAULT_DAEMON, ECONNRESET,
                         "The service ended before the job's last row came. The recording has what "
                         "was measured.");
    int status = reap(client);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS)
        return loom_fail(error, LOOM_FAULT_UNSUPPORTED, EPERM,
                         "A seccomp filter killed perfloomd. The system log names the system call; "
                         "allow that one, under systemd in SystemCallFilter.");
    if (WIFSIGNALED(status))
        return loom_fail(error, LOOM_FAULT_DAEMON, ECONNRESET,
                         "perfloomd was killed by signal %d (%s), and the target was ended. If "
                         "nobody did that on purpose, look for the cause in the system log.",
                         WTERMSIG(status), strsignal(WTERMSIG(status)));
    return loom_fail(error, LOOM_FAULT_DAEMON, ECONNRESET,
                     "perfloomd ended (status %d) before the measurement did. If it printed that a "
                     "library is missing, install that library.",
                     WEXITSTATUS(status));
}

int loom_client_receive(struct loom_client *client, struct loom_timeline *timeline,
                        struct loom_error *error)
{
    if (client->socket < 0 || client->owner != getpid())
        return loom_fail(error, LOOM_FAULT_ARGUMENT, EBADF,
                         "This measurement is closed, or belongs to the process that this one was "
                         "forked from. Start another.");
    if (poll(&(struct pollfd){client->socket, POLLIN}, 1, RECEIVE_TIMEOUT_MS) <= 0)
        return 0;
    ssize_t size = recv(client->socket, client->buffer, sizeof client->buffer, MSG_DONTWAIT);
    if (size > 0)
        return loom_timeline_feed(timeline, client->buffer, (size_t)size, error);
    /* The keeper holds the other end too, so by now it has ended the target's family. */
    return size < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : explain_death(client, error);
}

void loom_client_start(struct loom_client *client)
{
    command(client, LOOM_MESSAGE_START, 0, -1);
}

void loom_client_signal(struct loom_client *client, int signal)
{
    command(client, LOOM_MESSAGE_SIGNAL, (uint64_t)signal, -1);
}

/* A daemon that SIGSTOP has reached would keep us waiting for ever. One that runs gets no SIGCONT,
 * which would cancel the stop of a debugger or a leak checker that is attaching. Returns whether it
 * is still our child: once another part of the process has reaped it, its pid may be reused. */
static bool wake(const struct loom_client *client)
{
    siginfo_t state = {0};
    if (client->daemon <= 0 ||
        waitid(P_PID, (id_t)client->daemon, &state, WEXITED | WSTOPPED | WNOHANG | WNOWAIT) < 0)
        return false;
    if (state.si_pid && state.si_code == CLD_STOPPED)
        kill(client->daemon, SIGCONT);
    return true;
}

/* After loom_client_hold(), there is a daemon and no socket. */
static void signal_holder(const struct loom_client *client, int signal)
{
    if (client->socket < 0 && client->owner == getpid() && wake(client))
        kill(client->daemon, signal);
}

void loom_client_stop(struct loom_client *client)
{
    wake(client);
    command(client, LOOM_MESSAGE_STOP, GRACE_AFTER_STOP, -1);
    signal_holder(client, SIGTERM);
}

void loom_client_hold(struct loom_client *client)
{
    if (client->socket < 0 || client->owner != getpid())
        return;
    command(client, LOOM_MESSAGE_HOLD, 0, -1);
    /* It closes its end when it is done with the measurement. */
    while (wake(client) && poll(&(struct pollfd){client->socket}, 1, RECEIVE_TIMEOUT_MS) <= 0) {}
    loom_close(&client->socket);
}

bool loom_client_is_holding(struct loom_client *client)
{
    if (client->daemon > 0 && waitpid(client->daemon, NULL, WNOHANG) != 0)
        client->daemon = 0;
    return client->daemon > 0;
}

void loom_client_close(struct loom_client *client, bool spare_orphans)
{
    if (spare_orphans)
        command(client, LOOM_MESSAGE_RELEASE, 0, -1);
    signal_holder(client, spare_orphans ? SIGKILL : SIGTERM);
    if (client->owner == getpid()) {
        /* Unlike close(), this reaches the daemon even if a fork of ours shares the socket. */
        if (client->socket >= 0)
            shutdown(client->socket, SHUT_RDWR);
        if (wake(client))
            reap(client);
        client->daemon = 0;
    }
    loom_close(&client->socket);
}

void loom_client_free(struct loom_client *client)
{
    if (client)
        loom_client_close(client, false);
    free(client);
}
