/* Where the service listens. Both of its ends deal with their own user alone. */
#ifndef LOOM_DAEMON_CLIENT_ADDRESS_H
#define LOOM_DAEMON_CLIENT_ADDRESS_H

#include <stdbool.h>

#include "workload/base/error.h"

/* Returns a connected socket or -errno: -ECONNREFUSED if no service is running. */
int loom_address_connect(const char *path, struct loom_error *error);

/* Returns a listening socket or -errno: -EADDRINUSE if a service is running. It makes the private
 * folder, and replaces a stale socket. `lock` must stay open for as long as the service runs. */
int loom_address_listen(const char *path, int *lock, struct loom_error *error);

bool loom_peer_is_own_user(int socket);

/* 0 if it is in a pid namespace that this process does not see. */
int loom_peer_pid(int socket);

#endif
