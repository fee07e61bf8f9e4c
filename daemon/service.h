/* perfloomd as a service: one process for each user, whose jobs outlive their clients. */
#ifndef LOOM_DAEMON_SERVICE_H
#define LOOM_DAEMON_SERVICE_H

#include <stdbool.h>

#include "workload/base/error.h"

struct loom_service_options {
    const char *socket_path;
    bool in_background; /* the calling process exits as soon as the socket listens */
    char *metrics;      /* the address that the exporter serves, or NULL */
    char **exporter;    /* a command that runs for as long as the service does */
};

/* Returns after SIGTERM, SIGINT or a shutdown message, when every recording is finished. All
 * signals are blocked in the caller. */
int loom_service_run(const struct loom_service_options *options, struct loom_error *error);

#endif
