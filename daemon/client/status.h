/* Asks the service about itself and its jobs. */
#ifndef LOOM_DAEMON_CLIENT_STATUS_H
#define LOOM_DAEMON_CLIENT_STATUS_H

#include "daemon/client/protocol.h"

/* With `shuts_down` it also stops the service, and returns when that has finished its recordings.
 * The caller clears `status`, whatever the result. */
int loom_service_ask(const char *path, bool shuts_down, struct loom_service_status *status,
                     struct loom_error *error);

#endif
