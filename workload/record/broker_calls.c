#include "workload/record/broker_calls.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "workload/base/clock.h"
#include "workload/base/files.h"
#include "workload/base/process.h"
#include "workload/base/sockets.h"
#include "workload/base/text.h"

/* A keeper answers at once, unless it has been suspended or its disk hangs. */
#define PATIENCE (10 * LOOM_SECOND)

struct loom_broker_address loom_broker_of_keeper(int pid)
{
    struct loom_broker_address broker = {.pid = pid, .answers = true};
    snprintf(broker.name, sizeof broker.name, LOOM_KEEPER_BROKER_PREFIX "%" PRIu64 "-%d",
             loom_pid_namespace(), pid);
    return broker;
}

struct loom_broker_address loom_broker_of_alias(unsigned index)
{
    struct loom_broker_address broker = {.answers = true};
    snprintf(broker.name, sizeof broker.name, "perfloom/alias-%u", index);
    return broker;
}

struct loom_broker_address loom_broker_of_path(const char *path, uid_t owner)
{
    struct loom_broker_address broker = {.uid = owner};
    snprintf(broker.name, sizeof broker.name, "perfloom/program-%" PRIx64, loom_hash_text(1, path));
    return broker;
}

socklen_t loom_broker_socket_address(const char *name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){AF_UNIX};
    int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "%s", name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

/* Returns the socket, or -errno. */
static int reach(const struct loom_broker_address *broker, struct ucred *peer)
{
    if (!broker->name[0])
        return -ECONNREFUSED;
    struct sockaddr_un address;
    socklen_t size = loom_broker_socket_address(broker->name, &address);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -errno;
    int status = -ECONNREFUSED;
    if (connect(fd, (struct sockaddr *)&address, size) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, peer, &(socklen_t){sizeof *peer}) < 0)
        status = -errno;
    else if (peer->uid == 0 || peer->uid == broker->uid || peer->uid == geteuid() ||
             (peer->pid && peer->pid == broker->pid))
        return fd;
    close(fd);
    return status;
}

/* Returns the socket, or -errno. */
static int send_request(const struct loom_broker_address *broker, enum loom_errand errand,
                        const char *text, int fd, struct ucred *peer)
{
    struct loom_broker_request request = {errand};
    prctl(PR_GET_NAME, request.process);
    snprintf(request.text, sizeof request.text, "%s", text);
    int socket = reach(broker, peer);
    if (socket < 0 || loom_send_with_fd(socket, &request, sizeof request, fd) >= 0)
        return socket;
    close(socket);
    return -ECONNREFUSED;
}

static void await_answer(int socket)
{
    uint64_t give_up = loom_now() + PATIENCE;
    while (poll(&(struct pollfd){socket, POLLIN}, 1, loom_poll_timeout(give_up)) < 0 &&
           errno == EINTR) {}
}

int loom_broker_tell(const struct loom_broker_address *broker, enum loom_errand errand,
                     const char *text, int fd)
{
    int socket = send_request(broker, errand, text, fd, &(struct ucred){0});
    if (socket < 0)
        return socket;
    /* A keeper believes another user only while it can see whose child that is. */
    if (broker->answers && errand == LOOM_ERRAND_LOSS)
        await_answer(socket);
    close(socket);
    return 0;
}

int loom_broker_ask(struct loom_broker_address *broker, enum loom_errand errand, const char *text)
{
    struct ucred peer = {0};
    int socket = broker->answers ? send_request(broker, errand, text, -1, &peer) : -ECONNREFUSED;
    if (socket < 0)
        return loom_is_exhaustion(-socket) ? socket : -ECONNREFUSED;
    await_answer(socket);
    int fd;
    struct loom_broker_answer answer;
    ssize_t size = loom_receive_with_fd(socket, &answer, sizeof answer, MSG_DONTWAIT, &fd);
    close(socket);
    if (size != sizeof answer || answer.code) {
        loom_close(&fd);
        return size == sizeof answer ? -answer.code : -ECONNREFUSED;
    }
    if (errand == LOOM_ERRAND_JOIN) {
        snprintf(broker->name, sizeof broker->name, "%.*s", LOOM_BROKER_NAME_SIZE - 1, answer.name);
        broker->pid = peer.pid;
        broker->uid = peer.uid;
    }
    if (!answer.has_fd)
        return 0;
    return fd < 0 ? -EMFILE : fd;
}

bool loom_broker_is_gone(const struct loom_broker_address *broker)
{
    int socket = reach(broker, &(struct ucred){0});
    if (socket >= 0)
        close(socket);
    return socket == -ECONNREFUSED;
}

void loom_give_sign(const char *sign)
{
    char name[LOOM_PROCESS_NAME_SIZE];
    if (prctl(PR_GET_NAME, name) == 0 && prctl(PR_SET_NAME, sign) == 0)
        prctl(PR_SET_NAME, name);
}
