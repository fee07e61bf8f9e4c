/* What a client says to perfloomd. It is framed like the record stream that comes back. */
#ifndef LOOM_DAEMON_CLIENT_PROTOCOL_H
#define LOOM_DAEMON_CLIENT_PROTOCOL_H

#include "workload/analysis/rows/facts.h"
#include "workload/record/recording.h"
#include "workload/sampler/request.h"

#define LOOM_MAX_JOB_NAME 64

enum loom_request_kind {
    LOOM_MESSAGE_STDIO = 64,   /* the descriptor sent with it becomes the target's `number` */
    LOOM_MESSAGE_MEASURE = 65, /* a struct loom_request; the run record is the answer */
    LOOM_MESSAGE_START = 66,   /* lets the target exec */
    LOOM_MESSAGE_SIGNAL = 67,  /* sends the target signal `number` */
    LOOM_MESSAGE_STOP = 68,    /* ends the target, with `number` nanoseconds of grace */
    LOOM_MESSAGE_RELEASE = 69, /* after the end record: what the target left running may stay */
    LOOM_MESSAGE_HOLD = 70,    /* the same, but the daemon stays too, and ends that after SIGTERM */

    /* To the service, one for each connection. Each is a struct loom_call. */
    LOOM_MESSAGE_SUBMIT = 80,   /* the job's stream is the answer; a start message must follow */
    LOOM_MESSAGE_FOLLOW = 81,   /* the job's stream from now on is the answer */
    LOOM_MESSAGE_STOP_JOB = 82, /* the same, and the job is stopped */
    LOOM_MESSAGE_LIST = 83,     /* a job message for each job, then a status message */
    LOOM_MESSAGE_SHUTDOWN = 84, /* the same, and the connection ends when the service does */

    /* From the service. */
    LOOM_MESSAGE_JOB = 96,
    LOOM_MESSAGE_STATUS = 97,
};

/* The payload of every message to a job but the request. */
struct loom_command {
    uint64_t number;
};

struct loom_call {
    char *name; /* of the job */
    struct loom_destination destination;
    struct loom_request request;
};

struct loom_job_status {
    char *name;
    char *output;
    char *error;   /* why it ended early, or its recording did */
    uint64_t runs; /* it has not ended yet */
    struct loom_facts facts;
};

struct loom_service_status {
    uint64_t pid;
    char *metrics; /* the address at which they are served */
    uint64_t jobs_started;
    uint64_t missed; /* by all jobs, including those that are forgotten */
    uint64_t clients;
    struct loom_list jobs; /* empty in the message: each job has had its own */
};

extern const struct loom_schema loom_command_schema;
extern const struct loom_schema loom_call_schema;
extern const struct loom_schema loom_job_status_schema;
extern const struct loom_schema loom_service_status_schema;

/* Decodes a call, and refuses one that is incomplete or beyond the limits. The caller clears it. */
int loom_get_call(const struct loom_frame *frame, struct loom_call *call, struct loom_error *error);

int loom_fail_unexpected(struct loom_error *error, unsigned kind);

#endif
