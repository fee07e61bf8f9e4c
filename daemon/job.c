#include "daemon/job.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "daemon/client/channel.h"
#include "daemon/client/protocol.h"
#include "workload/base/files.h"
#include "workload/base/process.h"
#include "workload/record/records.h"
#include "workload/sampler/sampler.h"

enum { WATCH_SOCKET, WATCH_CLIENT, WATCH_SIGTERM, WATCH_COUNT };

struct job {
    enum { AWAITING_REQUEST, AT_GATE, RUNNING, ENDED } state;
    struct loom_channel channel;
    struct pollfd watched[WATCH_COUNT];
    int stdio[3];
    struct loom_request request;
    struct loom_sampler *sampler;
    bool is_leaving; /* as soon as the stream is sent */
    bool is_released;
    bool holds_orphans;
    struct loom_error error;
};

static int measure(struct job *job, const struct loom_frame *frame)
{
    if (loom_get_record(frame, &loom_request_schema, &job->request, &job->error) == 0)
        job->sampler = loom_sampler_open(&job->request, job->stdio, &job->channel.out, &job->error);
    /* Whoever reads the target's pipes must see their end when the target closes them. */
    for (int i = 0; i < 3; i++)
        loom_close(&job->stdio[i]);
    /* The service's forks don't keep its sockets, and each watched descriptor slows every tick. */
    if (job->request.is_one_of_many)
        loom_close(&job->watched[WATCH_CLIENT].fd);
    job->state = AT_GATE;
    return job->sampler ? 0 : -job->error.code;
}

static void stop(struct job *job, uint64_t grace_ns)
{
    job->is_leaving = true;
    if (job->state == RUNNING)
        loom_sampler_stop(job->sampler, grace_ns);
}

static int obey(struct job *job, const struct loom_frame *frame)
{
    if (frame->kind == LOOM_MESSAGE_MEASURE && job->state == AWAITING_REQUEST)
        return measure(job, frame);
    struct loom_command command = {0};
    if (loom_get_record(frame, &loom_command_schema, &command, &job->error) < 0)
        return -job->error.code;

    if (frame->kind == LOOM_MESSAGE_STDIO && job->state == AWAITING_REQUEST)
        return loom_channel_take_stdio(&job->channel, frame, job->stdio, &job->error);
    if (frame->kind == LOOM_MESSAGE_START && job->state == AT_GATE) {
        job->state = RUNNING;
        return loom_sampler_start(job->sampler, &job->error);
    }
    if (frame->kind == LOOM_MESSAGE_SIGNAL && job->sampler && command.number < NSIG)
        loom_sampler_signal(job->sampler, (int)command.number);
    else if (frame->kind == LOOM_MESSAGE_STOP && command.number <= LOOM_LONGEST_TIME_NS)
        stop(job, command.number);
    else if ((frame->kind == LOOM_MESSAGE_RELEASE || frame->kind == LOOM_MESSAGE_HOLD) &&
             job->state == ENDED)
        job->is_released = job->is_leaving = true;
    else
        return loom_fail_unexpected(&job->error, frame->kind);
    job->holds_orphans |= frame->kind == LOOM_MESSAGE_HOLD;
    return 0;
}

static int attend(struct job *job)
{
    job->channel.peer_is_gone |= job->watched[WATCH_CLIENT].revents != 0;
    if (job->watched[WATCH_SIGTERM].revents) {
        loom_close(&job->watched[WATCH_SIGTERM].fd);
        /* How long a rank may take after that is for its launcher to say. */
        if (!job->request.program.is_rank)
            stop(job, LOOM_GRACE_AFTER_SIGTERM);
    }
    if (!(job->watched[WATCH_SOCKET].revents & ~POLLOUT))
        return 0;

    struct loom_frame frame;
    int status;
    loom_channel_receive(&job->channel);
    while ((status = loom_reader_next(&job->channel.in, &frame, &job->error)) > 0) {
        status = obey(job, &frame);
        if (status < 0)
            break;
    }
    return status;
}

static int step(struct job *job)
{
    job->watched[WATCH_SOCKET] = loom_channel_watch(&job->channel);
    if (job->state != RUNNING) {
        poll(job->watched, WATCH_COUNT, -1);
        return attend(job);
    }
    int status = loom_sampler_advance(job->sampler, job->watched, WATCH_COUNT, &job->error);
    if (status == 0)
        job->state = ENDED;
    return status < 0 ? status : attend(job);
}

static bool is_over(const struct job *job)
{
    return job->channel.peer_is_gone ||
           (job->is_leaving && job->state != RUNNING && !job->channel.out.size);
}

static int watch_sigterm(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

void loom_job_serve(int socket)
{
    struct job job = {.channel.socket = socket, .stdio = {-1, -1, -1}};
    int client = getppid();
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    /* The socket alone would not show the client's death while a fork of it holds the other end. */
    job.watched[WATCH_CLIENT] = (struct pollfd){loom_open_pidfd(client), POLLIN};
    job.watched[WATCH_SIGTERM] = (struct pollfd){watch_sigterm(), POLLIN};
    loom_put_header(&job.channel.out);

    while (!is_over(&job)) {
        if (step(&job) < 0) {
            loom_sampler_close(job.sampler, false);
            job.sampler = NULL;
            loom_put_failure(&job.channel.out, &job.error);
            job.state = ENDED;
            job.is_leaving = true;
        }
        if (loom_channel_send(&job.channel, -1) < 0)
            break;
    }

    loom_sampler_close(job.sampler, job.is_released);
    loom_schema_clear(&loom_request_schema, &job.request);
    loom_channel_close(&job.channel);
    for (int i = 0; i < 3; i++)
        loom_close(&job.stdio[i]);
    loom_close(&job.watched[WATCH_CLIENT].fd);
    loom_close(&job.watched[WATCH_SIGTERM].fd);
    if (job.holds_orphans)
        loom_launch_hold_orphans(client);
}
