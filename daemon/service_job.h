/* A job of the service. A fork of the service runs it just as a private daemon would, and the
 * service is that fork's client: it records the stream and passes it on. A job that crashes or
 * stalls thus touches no other. */
#ifndef LOOM_DAEMON_SERVICE_JOB_H
#define LOOM_DAEMON_SERVICE_JOB_H

#include <sys/resource.h>

#include "daemon/client/channel.h"
#include "daemon/client/protocol.h"
#include "workload/analysis/stream/timeline.h"

struct loom_service_job {
    char *name;
    char *output;
    struct loom_channel worker; /* its socket is -1 once the job is over */
    int worker_pid;
    struct loom_timeline *timeline;
    struct loom_recording *recording;
    struct loom_error error;

    struct loom_bytes opening; /* the records up to the start, for followers who come later */
    struct loom_bytes closing; /* those from the final row on */
    struct loom_bytes news;    /* those that the last loom_service_job_attend() brought */
    bool has_rows;
};

/* Opens the recording, forks the worker and sends it the request. The target gets `stdio`, where
 * that is not -1, and the limits, CPUs and niceness of the process `client`. If that is 0, it gets
 * the service's, with the limit on descriptors `files`. */
struct loom_service_job *loom_service_job_new(const struct loom_call *call, const int stdio[3],
                                              int client, const struct rlimit *files,
                                              struct loom_error *error);

void loom_service_job_command(struct loom_service_job *job, enum loom_request_kind kind,
                              uint64_t number);

/* Serves the worker's socket. By the time `news` has the last record, the recording is closed. */
void loom_service_job_attend(struct loom_service_job *job);

static inline bool loom_service_job_runs(const struct loom_service_job *job)
{
    return job->worker.socket >= 0;
}

static inline bool loom_service_job_has_started(const struct loom_service_job *job)
{
    return loom_timeline_stage(job->timeline) >= LOOM_STAGE_RUNNING;
}

/* Appends what a follower who comes now has missed, apart from the rows. */
void loom_service_job_catch_up(const struct loom_service_job *job, struct loom_bytes *out);

void loom_service_job_describe(const struct loom_service_job *job, struct loom_bytes *out);

/* A worker that still runs ends its target. Accepts NULL. */
void loom_service_job_free(struct loom_service_job *job);

#endif
