#include "daemon/service_job.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/job.h"
#include "workload/base/files.h"

static void observe(void *context, const struct loom_frame *frame)
{
    struct loom_service_job *job = context;
    loom_recording_write(job->recording, frame);
    if (loom_is_of_stacks(frame->kind))
        return;
    loom_put_frame(&job->news, frame->kind, frame->payload, frame->size);
    if (frame->kind == LOOM_RECORD_ROWS)
        job->has_rows = true;
    else
        loom_put_frame(loom_service_job_has_started(job) ? &job->closing : &job->opening,
                       frame->kind, frame->payload, frame->size);
}

/* As far as the service may: only root gets beyond its own hard limits, or below its niceness. */
static void take_after(int client)
{
    for (unsigned resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit wanted;
        struct rlimit own;
        if (prlimit(client, resource, NULL, &wanted) < 0 || setrlimit(resource, &wanted) == 0 ||
            getrlimit(resource, &own) < 0)
            continue;
        own.rlim_cur = wanted.rlim_cur < own.rlim_max ? wanted.rlim_cur : own.rlim_max;
        setrlimit(resource, &own);
    }
    cpu_set_t cpus[8];
    if (sched_getaffinity(client, sizeof cpus, cpus) == 0)
        sched_setaffinity(0, sizeof cpus, cpus);
    errno = 0;
    int niceness = getpriority(PRIO_PROCESS, (id_t)client);
    if (!errno)
        setpriority(PRIO_PROCESS, 0, niceness);
}

static _Noreturn void work(int socket, const struct loom_call *call, const int stdio[3], int client,
                           const struct rlimit *files)
{
    /* What the target sends to its process group must reach no other job. */
    setsid();
    umask((mode_t)(call->destination.umask & 0777));
    for (int fd = 0; fd < 3; fd++)
        if (stdio[fd] >= 0)
            dup2(stdio[fd], fd);
    /* To a low number, which is valid under any limit. */
    int low = STDERR_FILENO + 1;
    dup2(socket, low);
    loom_close_all_but(&low, 1);
    setrlimit(RLIMIT_NOFILE, files);
    if (client)
        take_after(client);
    loom_job_serve(low);
    _exit(0);
}

static int start_worker(struct loom_service_job *job, const struct loom_call *call,
                        const int stdio[3], int client, const struct rlimit *files)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    job->worker.socket = ends[0];
    int pid = fork();
    if (pid == 0)
        work(ends[1], call, stdio, client, files);
    int code = pid < 0 ? errno : 0;
    close(ends[1]);
    job->worker_pid = pid;

    struct loom_request request = call->request;
    request.is_one_of_many = true;
    loom_put_preamble(&job->worker.out);
    loom_put_record(&job->worker.out, LOOM_MESSAGE_MEASURE, &loom_request_schema, &request);
    return code ? -code : loom_channel_send(&job->worker, -1);
}

struct loom_service_job *loom_service_job_new(const struct loom_call *call, const int stdio[3],
                                              int client, const struct rlimit *files,
                                              struct loom_error *error)
{
    struct loom_service_job *job = calloc(1, sizeof *job);
    if (!job) {
        loom_fail_memory(error);
        return NULL;
    }
    job->worker.socket = -1;
    job->recording = loom_recording_open(&call->destination, error);
    if (job->recording) {
        job->name = strdup(call->name);
        job->output = strdup(call->destination.path);
        job->timeline = loom_timeline_new(false);
        int status = -ENOMEM;
        if (job->name && job->output && job->timeline) {
            loom_timeline_observe(job->timeline, observe, job);
            status = start_worker(job, call, stdio, client, files);
        }
        if (status == 0)
            return job;
        loom_fail_system(error, -status, "start the job");
    }
    loom_service_job_free(job);
    return NULL;
}

/* A target that suspends its process group suspends the worker too, which then would never obey.
 * Once the worker has been reaped, its pid may be a stranger's. */
static void wake(const struct loom_service_job *job)
{
    siginfo_t state;
    if (waitid(P_PID, (id_t)job->worker_pid, &state, WEXITED | WNOHANG | WNOWAIT) == 0)
        kill(-job->worker_pid, SIGCONT);
}

void loom_service_job_command(struct loom_service_job *job, enum loom_request_kind kind,
                              uint64_t number)
{
    if (!loom_service_job_runs(job))
        return;
    if (kind == LOOM_MESSAGE_STOP)
        wake(job);
    loom_put_record(&job->worker.out, kind, &loom_command_schema, &(struct loom_command){number});
    loom_channel_send(&job->worker, -1);
}

static void report_death(struct loom_service_job *job)
{
    loom_fail(&job->error, LOOM_FAULT_DAEMON, ECONNRESET,
              "The job's sampler ended before the job did. If nobody killed it, or stopped the "
              "service, look for the cause in the system log.");
    struct loom_failure failure = {job->error.fault, ECONNRESET, job->error.message};
    struct loom_bytes payload = {0};
    loom_put_fields(&payload, &loom_failure_schema, &failure);
    observe(job, &(struct loom_frame){LOOM_RECORD_FAILURE, payload.data, payload.size});
    loom_bytes_free(&payload);
}

void loom_service_job_attend(struct loom_service_job *job)
{
    static uint8_t buffer[64 << 10];
    job->news.size = 0;
    loom_channel_send(&job->worker, -1);
    ssize_t size = recv(job->worker.socket, buffer, sizeof buffer, MSG_DONTWAIT);
    if (size > 0)
        loom_timeline_feed(job->timeline, buffer, (size_t)size, &job->error);
    else if (size == 0 || (errno != EAGAIN && errno != EINTR))
        report_death(job);
    loom_table_drop_rows(loom_timeline_table(job->timeline));

    bool has_ended = loom_timeline_stage(job->timeline) == LOOM_STAGE_ENDED;
    if (has_ended)
        loom_service_job_command(job, LOOM_MESSAGE_RELEASE, 0);
    if (has_ended || job->error.code) {
        loom_recording_close(job->recording);
        loom_channel_close(&job->worker);
    }
}

void loom_service_job_catch_up(const struct loom_service_job *job, struct loom_bytes *out)
{
    loom_bytes_append(out, job->opening.data, job->opening.size);
    struct loom_part part = {1, loom_timeline_table(job->timeline)->tick_rows};
    if (job->has_rows)
        loom_put_record(out, LOOM_RECORD_PART, &loom_part_schema, &part);
    loom_bytes_append(out, job->closing.data, job->closing.size);
}

void loom_service_job_describe(const struct loom_service_job *job, struct loom_bytes *out)
{
    struct loom_error error = job->error;
    if (!error.code)
        loom_recording_check(job->recording, &error);
    struct loom_job_status status = {job->name, job->output, error.code ? error.message : NULL,
                                     loom_service_job_runs(job),
                                     *loom_timeline_facts(job->timeline)};
    loom_put_record(out, LOOM_MESSAGE_JOB, &loom_job_status_schema, &status);
}

void loom_service_job_free(struct loom_service_job *job)
{
    if (!job)
        return;
    loom_channel_close(&job->worker);
    loom_timeline_free(job->timeline);
    loom_recording_free(job->recording);
    loom_bytes_free(&job->opening);
    loom_bytes_free(&job->closing);
    loom_bytes_free(&job->news);
    free(job->name);
    free(job->output);
    free(job);
}
