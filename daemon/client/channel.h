/* One end of a Unix socket that carries records, and never blocks. */
#ifndef LOOM_DAEMON_CLIENT_CHANNEL_H
#define LOOM_DAEMON_CLIENT_CHANNEL_H

#include <poll.h>

#include "workload/record/frame.h"

#define LOOM_CHANNEL_FDS 3

/* Zero it and set `socket`, which it then owns. */
struct loom_channel {
    int socket;
    bool peer_is_gone;
    struct loom_bytes out;
    struct loom_reader in;
    int fds[LOOM_CHANNEL_FDS]; /* received, and not yet taken */
    size_t fd_count;
};

struct pollfd loom_channel_watch(const struct loom_channel *channel);

/* Sends as much of `out` as the socket takes. `fd`, unless it is -1, goes with the first byte.
 * Returns 0 or -errno. A peer that has gone is no failure. */
int loom_channel_send(struct loom_channel *channel, int fd);

/* Feeds `in` with what has arrived. */
void loom_channel_receive(struct loom_channel *channel);

/* Obeys a message that says which of `stdio` the oldest descriptor received is. */
int loom_channel_take_stdio(struct loom_channel *channel, const struct loom_frame *frame,
                            int stdio[3], struct loom_error *error);

void loom_channel_close(struct loom_channel *channel);

#endif
