#include "workload/record/broker.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload/base/clock.h"
#include "workload/base/files.h"
#include "workload/base/process.h"
#include "workload/base/sockets.h"
#include "workload/record/folder.h"

/* A stream whose process has announced it. */
struct stream {
    char stem[LOOM_PROBE_STEM_SIZE];
    int pid;
    int process; /* a pidfd, or -1 */
    int memory;  /* its tail, if that is not the file; or -1 */
    bool is_over;
    uint64_t end_ns;
};

enum watched { LISTENER, CONNECTION, PROCESS };

struct loom_broker {
    const struct loom_probe_settings *settings; /* NULL unless it is a keeper's */
    const struct loom_descendants *descendants; /* while a program's own catches up */
    struct loom_losses *losses;
    struct loom_broker_address address;
    char *path;
    int listeners[2];
    struct stat identity; /* of the first, which a program may have closed */
    int poller;
    struct loom_list streams;
};

static int listen_as(const char *name)
{
    struct sockaddr_un address;
    socklen_t size = loom_broker_socket_address(name, &address);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && (bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, INT_MAX) < 0))
        loom_close(&fd);
    return fd;
}

static bool watch(const struct loom_broker *broker, enum watched kind, int fd)
{
    /* Without a descriptor to accept with, a listener would be reported for ever. */
    struct epoll_event event = {kind == LISTENER ? EPOLLIN | EPOLLET : EPOLLIN,
                                {.u64 = (uint64_t)kind << 32 | (uint32_t)fd}};
    return fd >= 0 && epoll_ctl(broker->poller, EPOLL_CTL_ADD, fd, &event) == 0;
}

static struct loom_broker *make(struct loom_broker_address address, const char *path,
                                struct loom_losses *losses)
{
    struct loom_broker *broker = malloc(sizeof *broker);
    if (!broker)
        return NULL;
    *broker = (struct loom_broker){NULL, NULL, losses, address, strdup(path), .poller = -1};
    broker->listeners[0] = listen_as(address.name);
    broker->listeners[1] = -1;
    if (fstat(broker->listeners[0], &broker->identity) == 0 && broker->path)
        return broker;
    loom_broker_free(broker);
    return NULL;
}

struct loom_broker *loom_broker_open(const struct loom_probe_settings *settings,
                                     struct loom_losses *losses)
{
    struct loom_broker *broker = make(loom_broker_of_keeper(getpid()), ".", losses);
    if (!broker)
        return NULL;
    broker->settings = settings;
    for (unsigned i = 0; i < LOOM_BROKER_ALIASES && broker->listeners[1] < 0; i++)
        broker->listeners[1] = listen_as(loom_broker_of_alias(i).name);
    broker->poller = epoll_create1(EPOLL_CLOEXEC);
    watch(broker, LISTENER, broker->listeners[1]);
    if (watch(broker, LISTENER, broker->listeners[0]))
        return broker;
    loom_broker_free(broker);
    return NULL;
}

struct loom_broker *loom_broker_open_own(const char *path, struct loom_losses *losses)
{
    struct loom_broker *broker = make(loom_broker_of_path(path, 0), path, losses);
    if (broker)
        loom_move_high(&broker->listeners[0]);
    return broker;
}

int loom_broker_watch(const struct loom_broker *broker)
{
    return broker ? broker->poller : -1;
}

/* The descendants of another keeper that has a recording are that one's. */
static bool is_of_family(int pid)
{
    for (int steps = 0; pid > 0 && steps < 1000; steps++) {
        char name[LOOM_PROCESS_NAME_SIZE] = "";
        char path[32];
        char folder[2];
        int parent = loom_read_parent(pid, name);
        snprintf(path, sizeof path, "/proc/%d/cwd", pid);
        if (loom_is_keeper_name(name) && readlink(path, folder, sizeof folder) > 1)
            return false;
        if (parent == getpid())
            return true;
        pid = parent;
    }
    return false;
}

/* `name` is a stem, or the name of one of its files. Without one, any stream of `pid` will do. */
static struct stream *find_stream(const struct loom_broker *broker, int pid, const char *name)
{
    size_t length = name ? strcspn(name, ".") : 0;
    LOOM_EACH(struct stream, stream, broker->streams)
        if (stream->pid == pid &&
            (!name || (strncmp(stream->stem, name, length) == 0 && !stream->stem[length])))
            return stream;
    return NULL;
}

/* One that only tells may be gone by now, and with it the proof of its descent. */
static bool may_tell(const struct loom_broker *broker, const struct ucred *peer)
{
    return peer->uid == 0 || peer->uid == geteuid() || find_stream(broker, peer->pid, NULL) ||
           is_of_family(peer->pid);
}

static void end_stream(const struct loom_broker *broker, struct stream *stream, uint64_t time)
{
    if (!stream->end_ns && broker->settings)
        stream->end_ns = time;
    stream->is_over = true;
    loom_close(&stream->process);
}

static void take_announcement(struct loom_broker *broker, int pid, const char *stem, int *memory)
{
    if (pid <= 0 || !loom_is_probe_stem(stem))
        return;
    struct stream *stream = find_stream(broker, pid, stem);
    if (!stream && (stream = loom_list_add(&broker->streams, sizeof *stream))) {
        *stream = (struct stream){.pid = pid, .process = loom_open_pidfd(pid), .memory = -1};
        snprintf(stream->stem, sizeof stream->stem, "%.*s", LOOM_PROBE_STEM_SIZE - 1, stem);
        if (!watch(broker, PROCESS, stream->process) && kill(pid, 0) < 0 && errno == ESRCH)
            end_stream(broker, stream, loom_now());
    }
    if (stream && stream->memory < 0) {
        stream->memory = *memory;
        *memory = -1;
    }
}

/* These two return a descriptor or -errno. */
static int file_of_settings(const struct loom_broker *broker)
{
    struct loom_bytes stream = {0};
    loom_put_preamble(&stream);
    loom_put_record(&stream, LOOM_RECORD_RUN, &loom_run_schema,
                    &(struct loom_run){.probe = *broker->settings});
    int file = stream.failed ? -1 : memfd_create("perfloom-settings", MFD_CLOEXEC);
    if (file >= 0 && pwrite(file, stream.data, stream.size, 0) != (ssize_t)stream.size)
        loom_close(&file);
    loom_bytes_free(&stream);
    return file < 0 ? -ENOMEM : file;
}

static int open_for(const struct stream *stream, const char *name, int flags)
{
    int file = stream->memory >= 0 && !loom_is_stream_name(name)
                   ? fcntl(stream->memory, F_DUPFD_CLOEXEC, 0)
                   : open(name, flags | O_RDWR | O_CLOEXEC | O_NOFOLLOW, LOOM_FILE_MODE);
    return file < 0 ? -errno : file;
}

static void answer(const struct loom_broker *broker, int connection, int pid,
                   const struct loom_broker_request *request)
{
    const char *name = request->text;
    const struct stream *stream =
        loom_is_probe_name(name) && !strchr(name, '/') ? find_stream(broker, pid, name) : NULL;
    int result = -EACCES;
    if (request->errand == LOOM_ERRAND_JOIN)
        result = is_of_family(pid) ? file_of_settings(broker) : -ESRCH;
    else if (stream && request->errand == LOOM_ERRAND_REMOVE)
        result = unlink(name) < 0 ? -errno : 0;
    else if (stream)
        result = open_for(stream, name, request->errand == LOOM_ERRAND_CREATE ? O_CREAT : 0);
    int fd = request->errand == LOOM_ERRAND_REMOVE ? -1 : result;
    struct loom_broker_answer reply = {result < 0 ? -result : 0, fd >= 0};
    memcpy(reply.name, broker->address.name, sizeof reply.name);
    loom_send_with_fd(connection, &reply, sizeof reply, fd);
    loom_close(&fd);
}

/* The announcement came first, but by another connection, which may yet be waiting its turn. */
static void presume_announcement(struct loom_broker *broker, int pid, const char *name)
{
    char stem[LOOM_MAX_LOSS];
    snprintf(stem, sizeof stem, "%.*s", (int)strcspn(name, "."), name);
    take_announcement(broker, pid, stem, &(int){-1});
}

static void obey(struct loom_broker *broker, int connection, const struct ucred *peer,
                 const struct loom_broker_request *request, int *fd)
{
    if (request->errand == LOOM_ERRAND_CREATE && broker->settings)
        presume_announcement(broker, peer->pid, request->text);
    if (request->errand <= LOOM_ERRAND_REMOVE && broker->settings)
        answer(broker, connection, peer->pid, request);
    else if (request->errand == LOOM_ERRAND_ANNOUNCE && may_tell(broker, peer))
        take_announcement(broker, peer->pid, request->text, fd);
    else if (request->errand == LOOM_ERRAND_LOSS)
        loom_losses_add(broker->losses, peer->pid, request->process, request->text);
    else if (request->errand == LOOM_ERRAND_NOTICE)
        loom_losses_notify(broker->losses, peer->pid, request->process, request->text);
}

/* A program hears of losses only when their processes are long gone. Where it has missed some of
 * those, it would rather believe a stranger than drop a true loss. */
static bool may_have_descended(const struct loom_broker *broker, int pid)
{
    if (!broker->descendants)
        return false;
    LOOM_EACH(struct loom_turnover, turnover, broker->descendants->turnovers)
        if (turnover->pid == pid)
            return true;
    return !broker->descendants->are_all_known;
}

/* Returns false if the request has yet to come. */
static bool serve(struct loom_broker *broker, int connection)
{
    struct ucred peer;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0 ||
        !(may_tell(broker, &peer) || may_have_descended(broker, peer.pid)))
        return true;
    int fd;
    struct loom_broker_request request;
    ssize_t size = loom_receive_with_fd(connection, &request, sizeof request, MSG_DONTWAIT, &fd);
    if (size < 0)
        return errno != EAGAIN;
    request.process[sizeof request.process - 1] = request.text[sizeof request.text - 1] = '\0';
    if (size == sizeof request)
        obey(broker, connection, &peer, &request, &fd);
    loom_close(&fd);
    return true;
}

static void accept_all(struct loom_broker *broker, int listener)
{
    for (int connection; (connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;)
        if (serve(broker, connection) || !broker->settings ||
            !watch(broker, CONNECTION, connection))
            close(connection);
}

static bool has_listener(const struct loom_broker *broker)
{
    return loom_is_same_file(broker->listeners[0], &broker->identity);
}

/* Requests come first, as the last one of a process that has ended may bring its tail. */
void loom_broker_attend(struct loom_broker *broker)
{
    if (!broker || !has_listener(broker))
        return;
    struct epoll_event event;
    for (size_t turns = 2 * broker->streams.count + 64;
         turns && epoll_wait(broker->poller, &event, 1, 0) == 1; turns--) {
        int fd = (int)(uint32_t)event.data.u64;
        enum watched kind = (enum watched)(event.data.u64 >> 32);
        if (kind == CONNECTION && serve(broker, fd))
            close(fd);
        if (kind != CONNECTION)
            accept_all(broker, kind == LISTENER ? fd : broker->listeners[0]);
        LOOM_EACH(struct stream, stream, broker->streams)
            if (kind == PROCESS && stream->process == fd)
                end_stream(broker, stream, loom_now());
    }
}

void loom_broker_catch_up(struct loom_broker *broker, const struct loom_descendants *descendants)
{
    if (!broker || !has_listener(broker))
        return;
    broker->descendants = descendants;
    broker->poller = epoll_create1(EPOLL_CLOEXEC);
    accept_all(broker, broker->listeners[0]);
    loom_broker_attend(broker);
    broker->descendants = NULL;
    LOOM_EACH(struct loom_turnover, turnover, descendants->turnovers)
        loom_broker_note_exec(broker, turnover->pid, turnover->time);
    loom_broker_settle(broker);
    /* The children of a program announce only the tails that are in memory. */
    struct loom_list names = {0};
    int folder = open(broker->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    loom_tails_settle(folder, &descendants->turnovers, &names);
    loom_strings_free(&names);
    loom_close(&folder);
}

void loom_broker_note_exec(struct loom_broker *broker, int pid, uint64_t time)
{
    if (!broker)
        return;
    LOOM_EACH(struct stream, stream, broker->streams)
        if (stream->pid == pid && loom_time_of_stem(stream->stem) < time &&
            (!stream->end_ns || time < stream->end_ns))
            stream->end_ns = time;
}

void loom_broker_settle(struct loom_broker *broker)
{
    for (size_t i = broker ? broker->streams.count : 0; i-- > 0;) {
        struct stream *stream = LOOM_AT(struct stream, broker->streams, i);
        if (!stream->is_over)
            continue;
        int folder = open(broker->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        loom_tail_settle(folder, stream->stem, stream->memory, stream->end_ns);
        loom_close(&folder);
        loom_close(&stream->memory);
        struct stream *last = LOOM_AT(struct stream, broker->streams, --broker->streams.count);
        *stream = *last;
        *last = (struct stream){0};
    }
}

void loom_broker_free(struct loom_broker *broker)
{
    if (!broker)
        return;
    LOOM_EACH(struct stream, stream, broker->streams) {
        loom_close(&stream->process);
        loom_close(&stream->memory);
    }
    loom_list_free(&broker->streams);
    if (has_listener(broker))
        close(broker->listeners[0]);
    loom_close(&broker->listeners[1]);
    loom_close(&broker->poller);
    free(broker->path);
    free(broker);
}
