#include "daemon/client/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/client/protocol.h"
#include "workload/base/files.h"
#include "workload/base/sockets.h"

struct pollfd loom_channel_watch(const struct loom_channel *channel)
{
    return (struct pollfd){channel->socket, channel->out.size ? POLLIN | POLLOUT : POLLIN};
}

int loom_channel_send(struct loom_channel *channel, int fd)
{
    if (channel->out.failed)
        return -ENOMEM;
    if (!channel->out.size)
        return 0;
    ssize_t sent = loom_send_with_fd(channel->socket, channel->out.data, channel->out.size, fd);
    if (sent < 0 && (errno == EPIPE || errno == ECONNRESET)) {
        channel->peer_is_gone = true;
        sent = (ssize_t)channel->out.size;
    }
    if (sent < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : -errno;
    loom_bytes_drop_front(&channel->out, (size_t)sent);
    return 0;
}

void loom_channel_receive(struct loom_channel *channel)
{
    char buffer[16384];
    int fd;
    ssize_t size = loom_receive_with_fd(channel->socket, buffer, sizeof buffer, MSG_DONTWAIT, &fd);
    if (size <= 0) {
        channel->peer_is_gone |= size == 0 || (errno != EAGAIN && errno != EINTR);
        return;
    }
    loom_reader_feed(&channel->in, buffer, (size_t)size);
    if (fd >= 0 && channel->fd_count < LOOM_CHANNEL_FDS)
        channel->fds[channel->fd_count++] = fd;
    else
        loom_close(&fd);
}

static int take_fd(struct loom_channel *channel)
{
    if (!channel->fd_count)
        return -1;
    int fd = channel->fds[0];
    memmove(channel->fds, channel->fds + 1, --channel->fd_count * sizeof fd);
    return fd;
}

int loom_channel_take_stdio(struct loom_channel *channel, const struct loom_frame *frame,
                            int stdio[3], struct loom_error *error)
{
    struct loom_command command = {0};
    if (loom_get_record(frame, &loom_command_schema, &command, error) < 0 || command.number > 2)
        return loom_fail_unexpected(error, frame->kind);
    loom_close(&stdio[command.number]);
    stdio[command.number] = take_fd(channel);
    return stdio[command.number] < 0 ? loom_fail_system(error, EMFILE, "pass on a stream") : 0;
}

void loom_channel_close(struct loom_channel *channel)
{
    while (channel->fd_count)
        close(take_fd(channel));
    loom_close(&channel->socket);
    loom_bytes_free(&channel->out);
    loom_reader_free(&channel->in);
}
