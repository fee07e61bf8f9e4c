/* Messages on Unix sockets that may carry a descriptor. */
#ifndef LOOM_BASE_SOCKETS_H
#define LOOM_BASE_SOCKETS_H

#include <stddef.h>
#include <sys/types.h>

/* As send(), without waiting and without SIGPIPE. `fd` goes along, unless it is negative. */
ssize_t loom_send_with_fd(int socket, const void *data, size_t size, int fd);

/* As recv(). `*fd` is the descriptor that came along, or -1 if none did or none was free. */
ssize_t loom_receive_with_fd(int socket, void *data, size_t size, int flags, int *fd);

#endif
