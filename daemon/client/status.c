#include "daemon/client/status.h"

#include <errno.h>

#include "daemon/client/address.h"
#include "daemon/client/channel.h"

#define PATIENCE (30 * LOOM_SECOND)

/* Returns 1 after the last message of the answer. */
static int take(const struct loom_frame *frame, struct loom_service_status *status,
                struct loom_error *error)
{
    if (frame->kind == LOOM_RECORD_FAILURE)
        return loom_get_failure(frame, error);
    if (frame->kind == LOOM_MESSAGE_JOB) {
        struct loom_job_status *job = loom_list_add(&status->jobs, sizeof *job);
        return job ? loom_get_record(frame, &loom_job_status_schema, job, error)
                   : loom_fail_memory(error);
    }
    if (frame->kind != LOOM_MESSAGE_STATUS)
        return 0;
    struct loom_list jobs = status->jobs;
    status->jobs = (struct loom_list){0};
    int result = loom_get_record(frame, &loom_service_status_schema, status, error);
    status->jobs = jobs;
    return result < 0 ? result : 1;
}

static int converse(struct loom_channel *channel, struct loom_service_status *status,
                    struct loom_error *error)
{
    uint64_t deadline = loom_now() + PATIENCE;
    int result = 0;
    /* The service closes the connection after a list, and only at its exit after a shutdown. */
    while (result >= 0 && !channel->peer_is_gone) {
        loom_channel_send(channel, -1);
        struct pollfd watched = loom_channel_watch(channel);
        int ready = poll(&watched, 1, loom_poll_timeout(deadline));
        if (ready < 0 && errno == EINTR)
            continue;
        if (ready <= 0)
            return loom_fail(error, LOOM_FAULT_DAEMON, ETIMEDOUT,
                             "The service has not answered for 30 s. See whether it is stopped, or "
                             "waits for a disk: ps -o pid,stat,args -C perfloomd");
        loom_channel_receive(channel);
        struct loom_frame frame;
        while (result == 0 && (result = loom_reader_next(&channel->in, &frame, error)) > 0)
            result = take(&frame, status, error);
    }
    if (result == 0)
        return loom_fail(error, LOOM_FAULT_DAEMON, ECONNREFUSED,
                         "The service has just ended. Start it: perfloom daemon start");
    return result < 0 ? result : 0;
}

int loom_service_ask(const char *path, bool shuts_down, struct loom_service_status *status,
                     struct loom_error *error)
{
    struct loom_channel channel = {.socket = loom_address_connect(path, error)};
    if (channel.socket < 0)
        return channel.socket;
    loom_put_preamble(&channel.out);
    loom_put_frame(&channel.out, shuts_down ? LOOM_MESSAGE_SHUTDOWN : LOOM_MESSAGE_LIST, NULL, 0);
    int result = converse(&channel, status, error);
    loom_channel_close(&channel);
    return result;
}
