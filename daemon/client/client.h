/* Reads the stream of a private perfloomd, or of a job of the service. */
#ifndef LOOM_DAEMON_CLIENT_CLIENT_H
#define LOOM_DAEMON_CLIENT_CLIENT_H

#include "daemon/client/protocol.h"
#include "workload/analysis/stream/timeline.h"

struct loom_client;

/* Runs the program `daemon` and sends it `request`, with the calling thread's signal state. Each of
 * the three descriptors is the target's, or -1 for it to inherit the caller's. The target then
 * waits for loom_client_start(). */
struct loom_client *loom_client_open(const char *daemon, struct loom_request *request, int stdin_fd,
                                     int stdout_fd, int stderr_fd, struct loom_error *error);

/* Makes a call to the service at `path` that a job's stream answers. The descriptors are as above.
 * Of the commands below, only the start of a job that this client submitted is allowed. */
struct loom_client *loom_client_call(const char *path, enum loom_request_kind kind,
                                     struct loom_call *call, int stdin_fd, int stdout_fd,
                                     int stderr_fd, struct loom_error *error);

/* Feeds `timeline` with what arrives next. Returns 0 after a signal, and within a tenth of a
 * second, even if nothing came. Fails if the daemon reports a failure or ends before the stream
 * does. */
int loom_client_receive(struct loom_client *client, struct loom_timeline *timeline,
                        struct loom_error *error);

/* These three may be called while another thread is in loom_client_receive(). */
void loom_client_start(struct loom_client *client);
void loom_client_signal(struct loom_client *client, int signal);

/* Asks for the end of the target and its descendants. The stream still ends with the totals. */
void loom_client_stop(struct loom_client *client);

/* After the end of the stream: the daemon stays for as long as what the target left running does,
 * so that a stop, a close or the calling thread's death can still end that. */
void loom_client_hold(struct loom_client *client);
bool loom_client_is_holding(struct loom_client *client);

/* Returns when the daemon is gone, and with it the target's family. `spare_orphans` lets what a
 * finished target left running stay. In a fork of the process that opened the client, it only
 * closes that fork's descriptor. It may be called again. */
void loom_client_close(struct loom_client *client, bool spare_orphans);

/* Closes it first. Accepts NULL. */
void loom_client_free(struct loom_client *client);

#endif
