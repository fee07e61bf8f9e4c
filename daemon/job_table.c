#include "daemon/job_table.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "daemon/client/address.h"
#include "workload/base/files.h"

#define MAX_FOLLOWERS 200

/* A follower that has this much waiting gets no more rows, and they count as missed for it. */
#define FOLLOWER_BACKLOG (1 << 20)

#define GRACE (5 * LOOM_SECOND)

static void refuse(struct loom_peer *peer, const struct loom_error *error)
{
    loom_put_failure(&peer->channel.out, error);
    peer->state = LOOM_PEER_SERVED;
}

static void close_stdio(struct loom_peer *peer)
{
    for (int i = 0; i < 3; i++)
        loom_close(&peer->stdio[i]);
}

static void remove_peer(struct loom_job_table *table, size_t index)
{
    struct loom_peer *peer = &table->peers[index];
    /* Nobody else would start it. */
    if (peer->job && !loom_service_job_has_started(peer->job))
        loom_service_job_command(peer->job, LOOM_MESSAGE_STOP, GRACE);
    close_stdio(peer);
    loom_channel_close(&peer->channel);
    memmove(peer, peer + 1, (--table->peer_count - index) * sizeof *peer);
}

/* A client that says nothing, or does not take its answer, must not keep others out. */
static bool make_room(struct loom_job_table *table)
{
    for (size_t i = 0; table->peer_count == LOOM_MAX_PEERS && i < LOOM_MAX_PEERS; i++)
        if (table->peers[i].state == LOOM_PEER_SILENT || table->peers[i].state == LOOM_PEER_SERVED)
            remove_peer(table, i);
    return table->peer_count < LOOM_MAX_PEERS;
}

void loom_job_table_admit(struct loom_job_table *table, int socket)
{
    struct loom_peer peer = {.channel.socket = socket, .stdio = {-1, -1, -1}};
    struct loom_error error;
    loom_put_preamble(&peer.channel.out);
    if (!loom_peer_is_own_user(socket)) {
        loom_fail(&error, LOOM_FAULT_DAEMON, EACCES,
                  "This service is another user's. Start your own: perfloom daemon start");
    } else if (make_room(table)) {
        table->peers[table->peer_count++] = peer;
        return;
    } else {
        loom_fail(&error, LOOM_FAULT_DAEMON, EUSERS,
                  "The service has its limit of %d clients. End some.", LOOM_MAX_PEERS);
    }
    refuse(&peer, &error);
    loom_channel_send(&peer.channel, -1);
    loom_channel_close(&peer.channel);
}

size_t loom_job_table_running(const struct loom_job_table *table)
{
    size_t count = 0;
    for (size_t i = 0; i < table->job_count; i++)
        count += loom_service_job_runs(table->jobs[i]);
    return count;
}

static struct loom_service_job *newest_named(const struct loom_job_table *table, const char *name)
{
    for (size_t i = table->job_count; i-- > 0;)
        if (strcmp(table->jobs[i]->name, name) == 0)
            return table->jobs[i];
    return NULL;
}

static int submit(struct loom_job_table *table, struct loom_peer *peer,
                  const struct loom_call *call, struct loom_error *error)
{
    const struct loom_service_job *namesake = newest_named(table, call->name);
    if (table->is_stopping)
        return loom_fail(error, LOOM_FAULT_DAEMON, ESHUTDOWN,
                         "The service is stopping. Try again in a moment.");
    if (namesake && loom_service_job_runs(namesake))
        return loom_fail(error, LOOM_FAULT_ARGUMENT, EEXIST,
                         "A job called '%s' is running. Choose another name, or stop that one.",
                         call->name);
    if (loom_job_table_running(table) == LOOM_MAX_JOBS ||
        table->job_count == LOOM_COUNT(table->jobs))
        return loom_fail(error, LOOM_FAULT_DAEMON, EAGAIN,
                         "The service runs its limit of %d jobs. Stop some.", LOOM_MAX_JOBS);
    peer->job = loom_service_job_new(call, peer->stdio, loom_peer_pid(peer->channel.socket),
                                     &table->files, error);
    if (!peer->job)
        return -error->code;
    table->jobs[table->job_count++] = peer->job;
    peer->state = LOOM_PEER_SUBMITTING;
    return 0;
}

static int follow(struct loom_job_table *table, struct loom_peer *peer, const char *name,
                  bool stops, struct loom_error *error)
{
    struct loom_service_job *job = newest_named(table, name);
    if (!job || !loom_service_job_has_started(job))
        return loom_fail(error, LOOM_FAULT_ARGUMENT, ENOENT,
                         "There is no job called '%s'. `perfloom jobs` lists them.", name);
    size_t followers = 0;
    for (size_t i = 0; i < table->peer_count; i++)
        followers += table->peers[i].state == LOOM_PEER_FOLLOWING;
    /* The other places stay free for those who list, start and stop jobs. */
    if (!stops && followers >= MAX_FOLLOWERS)
        return loom_fail(error, LOOM_FAULT_DAEMON, EUSERS,
                         "The service has its limit of %d followers. End some.", MAX_FOLLOWERS);
    loom_service_job_catch_up(job, &peer->channel.out);
    peer->state = loom_service_job_runs(job) ? LOOM_PEER_FOLLOWING : LOOM_PEER_SERVED;
    peer->job = loom_service_job_runs(job) ? job : NULL;
    if (stops)
        loom_service_job_command(job, LOOM_MESSAGE_STOP, GRACE);
    return 0;
}

static uint64_t missed_by(const struct loom_service_job *job)
{
    return loom_timeline_facts(job->timeline)->progress.missed;
}

static void describe(const struct loom_job_table *table, struct loom_bytes *out)
{
    struct loom_service_status status = {(uint64_t)getpid(), table->metrics, table->jobs_started,
                                         table->forgotten_missed, table->peer_count - 1};
    for (size_t i = 0; i < table->job_count; i++) {
        if (loom_service_job_has_started(table->jobs[i]))
            loom_service_job_describe(table->jobs[i], out);
        status.missed += missed_by(table->jobs[i]);
    }
    loom_put_record(out, LOOM_MESSAGE_STATUS, &loom_service_status_schema, &status);
}

static int answer_call(struct loom_job_table *table, struct loom_peer *peer,
                       const struct loom_frame *frame, struct loom_error *error)
{
    struct loom_call call = {0};
    int status = loom_get_call(frame, &call, error);
    if (status == 0 && frame->kind == LOOM_MESSAGE_SUBMIT) {
        status = submit(table, peer, &call, error);
    } else if (status == 0 && frame->kind < LOOM_MESSAGE_LIST) {
        status = follow(table, peer, call.name, frame->kind == LOOM_MESSAGE_STOP_JOB, error);
    } else if (status == 0) {
        describe(table, &peer->channel.out);
        peer->state = frame->kind == LOOM_MESSAGE_LIST ? LOOM_PEER_SERVED : LOOM_PEER_AWAITING_EXIT;
        if (frame->kind == LOOM_MESSAGE_SHUTDOWN)
            loom_job_table_stop(table);
    }
    close_stdio(peer);
    loom_schema_clear(&loom_call_schema, &call);
    return status;
}

static int answer(struct loom_job_table *table, struct loom_peer *peer,
                  const struct loom_frame *frame, struct loom_error *error)
{
    if (peer->state == LOOM_PEER_SILENT && frame->kind == LOOM_MESSAGE_STDIO)
        return loom_channel_take_stdio(&peer->channel, frame, peer->stdio, error);
    if (peer->state == LOOM_PEER_SILENT)
        return answer_call(table, peer, frame, error);
    if (peer->state == LOOM_PEER_SUBMITTING && frame->kind == LOOM_MESSAGE_START) {
        loom_service_job_command(peer->job, LOOM_MESSAGE_START, 0);
        peer->state = LOOM_PEER_FOLLOWING;
        return 0;
    }
    /* A follower has no say over the job. It releases at the end as every client does. */
    return frame->kind == LOOM_MESSAGE_RELEASE ? 0 : loom_fail_unexpected(error, frame->kind);
}

void loom_job_table_attend_peer(struct loom_job_table *table, struct loom_peer *peer)
{
    struct loom_error error;
    struct loom_frame frame;
    loom_channel_receive(&peer->channel);
    while (peer->state != LOOM_PEER_SERVED) {
        int status = loom_reader_next(&peer->channel.in, &frame, &error);
        if (status == 0)
            return;
        if (status < 0 || answer(table, peer, &frame, &error) < 0)
            refuse(peer, &error);
    }
    loom_reader_free(&peer->channel.in);
}

void loom_job_table_attend_job(struct loom_job_table *table, struct loom_service_job *job)
{
    bool had_started = loom_service_job_has_started(job);
    size_t closing = job->closing.size;
    loom_service_job_attend(job);
    table->jobs_started += !had_started && loom_service_job_has_started(job);
    for (size_t i = 0; i < table->peer_count; i++) {
        struct loom_peer *peer = &table->peers[i];
        if (peer->job != job)
            continue;
        struct loom_bytes *out = &peer->channel.out;
        if (peer->state != LOOM_PEER_SERVED && (out->size < FOLLOWER_BACKLOG || !had_started))
            loom_bytes_append(out, job->news.data, job->news.size);
        else if (peer->state != LOOM_PEER_SERVED && job->closing.size > closing)
            loom_bytes_append(out, job->closing.data + closing, job->closing.size - closing);
        if (!loom_service_job_runs(job)) {
            peer->job = NULL;
            peer->state = LOOM_PEER_SERVED;
        }
    }
    table->needs_sweep |=
        !loom_service_job_runs(job) || had_started != loom_service_job_has_started(job);
}

static bool is_superseded(const struct loom_job_table *table, size_t index)
{
    for (size_t i = index + 1; i < table->job_count; i++)
        if (strcmp(table->jobs[i]->name, table->jobs[index]->name) == 0 &&
            loom_service_job_has_started(table->jobs[i]))
            return true;
    return false;
}

static void forget_jobs(struct loom_job_table *table)
{
    size_t finished = 0;
    for (size_t i = table->job_count; i-- > 0;) {
        struct loom_service_job *job = table->jobs[i];
        if (loom_service_job_runs(job) ||
            (loom_service_job_has_started(job) && !is_superseded(table, i) &&
             ++finished <= LOOM_MAX_FINISHED_JOBS))
            continue;
        table->forgotten_missed += missed_by(job);
        loom_service_job_free(job);
        table->job_count--;
        for (size_t next = i; next < table->job_count; next++)
            table->jobs[next] = table->jobs[next + 1];
    }
}

void loom_job_table_sweep(struct loom_job_table *table)
{
    for (size_t i = table->peer_count; i-- > 0;) {
        struct loom_peer *peer = &table->peers[i];
        if (loom_channel_send(&peer->channel, -1) < 0 || peer->channel.peer_is_gone ||
            (peer->state == LOOM_PEER_SERVED && !peer->channel.out.size))
            remove_peer(table, i);
    }
    if (table->needs_sweep)
        forget_jobs(table);
    table->needs_sweep = false;
}

void loom_job_table_stop(struct loom_job_table *table)
{
    table->is_stopping = true;
    for (size_t i = 0; i < table->job_count; i++)
        loom_service_job_command(table->jobs[i], LOOM_MESSAGE_STOP, GRACE);
}
