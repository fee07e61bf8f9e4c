#include "daemon/client/protocol.h"

#include <errno.h>
#include <string.h>

/* clang-format off */
LOOM_SCHEMA(loom_command,
    LOOM_FIELD(1, UNSIGNED, loom_command, number));

LOOM_SCHEMA(loom_call,
    LOOM_FIELD(1, TEXT, loom_call, name),
    LOOM_STRUCT(2, loom_destination, loom_call, destination),
    LOOM_STRUCT(3, loom_request, loom_call, request));

LOOM_SCHEMA(loom_job_status,
    LOOM_FIELD(1, TEXT, loom_job_status, name),
    LOOM_FIELD(2, TEXT, loom_job_status, output),
    LOOM_FIELD(3, TEXT, loom_job_status, error),
    LOOM_FIELD(4, UNSIGNED, loom_job_status, runs),
    LOOM_STRUCT(5, loom_facts, loom_job_status, facts));

LOOM_SCHEMA(loom_service_status,
    LOOM_FIELD(1, UNSIGNED, loom_service_status, pid),
    LOOM_FIELD(2, TEXT, loom_service_status, metrics),
    LOOM_FIELD(3, UNSIGNED, loom_service_status, jobs_started),
    LOOM_FIELD(4, UNSIGNED, loom_service_status, missed),
    LOOM_FIELD(5, UNSIGNED, loom_service_status, clients),
    LOOM_ITEMS(6, loom_job_status, loom_service_status, jobs));
/* clang-format on */

int loom_fail_unexpected(struct loom_error *error, unsigned kind)
{
    return loom_fail(
        error, LOOM_FAULT_DAEMON, EPROTO,
        "perfloomd got a message (kind %u) that it did not expect. Use the client that "
        "came with it; after an upgrade, stop the service and start it again.",
        kind);
}

int loom_get_call(const struct loom_frame *frame, struct loom_call *call, struct loom_error *error)
{
    if (frame->kind < LOOM_MESSAGE_SUBMIT || frame->kind > LOOM_MESSAGE_SHUTDOWN)
        return loom_fail_unexpected(error, frame->kind);
    if (loom_get_record(frame, &loom_call_schema, call, error) < 0)
        return -error->code;
    if (frame->kind < LOOM_MESSAGE_LIST &&
        (!call->name || !call->name[0] || strlen(call->name) > LOOM_MAX_JOB_NAME))
        return loom_fail(error, LOOM_FAULT_ARGUMENT, EINVAL,
                         "A job's name must have 1 to %d bytes. Choose another.",
                         LOOM_MAX_JOB_NAME);
    return frame->kind == LOOM_MESSAGE_SUBMIT ? loom_request_check(&call->request, error) : 0;
}
