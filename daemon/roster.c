#include "daemon/roster.h"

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

static void remove_peer(struct loom_roster *roster, size_t index)
{
    struct loom_peer *peer = &roster->peers[index];
    /* Nobody else would start it. */
    if (peer->job && !loom_hosted_has_started(peer->job))
        loom_hosted_command(peer->job, LOOM_MESSAGE_STOP, GRACE);
    close_stdio(peer);
    loom_channel_close(&peer->channel);
    memmove(peer, peer + 1, (--roster->peer_count - index) * sizeof *peer);
}

/* A client that says nothing, or does not take its answer, must not keep others out. */
static bool make_room(struct loom_roster *roster)
{
    for (size_t i = 0; roster->peer_count == LOOM_MAX_PEERS && i < LOOM_MAX_PEERS; i++)
        if (roster->peers[i].state == LOOM_PEER_SILENT ||
            roster->peers[i].state == LOOM_PEER_SERVED)
            remove_peer(roster, i);
    return roster->peer_count < LOOM_MAX_PEERS;
}

void loom_roster_admit(struct loom_roster *roster, int socket)
{
    struct loom_peer peer = {.channel.socket = socket, .stdio = {-1, -1, -1}};
    struct loom_error error;
    loom_put_preamble(&peer.channel.out);
    if (!loom_peer_is_own_user(socket)) {
        loom_fail(&error, LOOM_FAULT_DAEMON, EACCES,
                  "This service is another user's. Start your own: perfloom daemon start");
    } else if (make_room(roster)) {
        roster->peers[roster->peer_count++] = peer;
        return;
    } else {
        loom_fail(&error, LOOM_FAULT_DAEMON, EUSERS,
                  "The service has its limit of %d clients. End some.", LOOM_MAX_PEERS);
    }
    refuse(&peer, &error);
    loom_channel_send(&peer.channel, -1);
    loom_channel_close(&peer.channel);
}

size_t loom_roster_running(const struct loom_roster *roster)
{
    size_t count = 0;
    for (size_t i = 0; i < roster->job_count; i++)
        count += loom_hosted_runs(roster->jobs[i]);
    return count;
}

static struct loom_hosted *newest_named(const struct loom_roster *roster, const char *name)
{
    for (size_t i = roster->job_count; i-- > 0;)
        if (strcmp(roster->jobs[i]->name, name) == 0)
            return roster->jobs[i];
    return NULL;
}

static int submit(struct loom_roster *roster, struct loom_peer *peer, const struct loom_call *call,
                  struct loom_error *error)
{
    const struct loom_hosted *namesake = newest_named(roster, call->name);
    if (roster->is_stopping)
        return loom_fail(error, LOOM_FAULT_DAEMON, ESHUTDOWN,
                         "The service is stopping. Try again in a moment.");
    if (namesake && loom_hosted_runs(namesake))
        return loom_fail(error, LOOM_FAULT_ARGUMENT, EEXIST,
                         "A job called '%s' is running. Choose another name, or stop that one.",
                         call->name);
    if (loom_roster_running(roster) == LOOM_MAX_JOBS ||
        roster->job_count == LOOM_COUNT(roster->jobs))
        return loom_fail(error, LOOM_FAULT_DAEMON, EAGAIN,
                         "The service runs its limit of %d jobs. Stop some.", LOOM_MAX_JOBS);
    peer->job = loom_hosted_new(call, peer->stdio, loom_peer_pid(peer->channel.socket),
                                &roster->files, error);
    if (!peer->job)
        return -error->code;
    roster->jobs[roster->job_count++] = peer->job;
    peer->state = LOOM_PEER_SUBMITTING;
    return 0;
}

static int follow(struct loom_roster *roster, struct loom_peer *peer, const char *name, bool stops,
                  struct loom_error *error)
{
    struct loom_hosted *job = newest_named(roster, name);
    if (!job || !loom_hosted_has_started(job))
        return loom_fail(error, LOOM_FAULT_ARGUMENT, ENOENT,
                         "There is no job called '%s'. `perfloom jobs` lists them.", name);
    size_t followers = 0;
    for (size_t i = 0; i < roster->peer_count; i++)
        followers += roster->peers[i].state == LOOM_PEER_FOLLOWING;
    /* The other places stay free for those who list, start and stop jobs. */
    if (!stops && followers >= MAX_FOLLOWERS)
        return loom_fail(error, LOOM_FAULT_DAEMON, EUSERS,
                         "The service has its limit of %d followers. End some.", MAX_FOLLOWERS);
    loom_hosted_catch_up(job, &peer->channel.out);
    peer->state = loom_hosted_runs(job) ? LOOM_PEER_FOLLOWING : LOOM_PEER_SERVED;
    peer->job = loom_hosted_runs(job) ? job : NULL;
    if (stops)
        loom_hosted_command(job, LOOM_MESSAGE_STOP, GRACE);
    return 0;
}

static uint64_t missed_by(const struct loom_hosted *job)
{
    return loom_timeline_facts(job->timeline)->progress.missed;
}

static void describe(const struct loom_roster *roster, struct loom_bytes *out)
{
    struct loom_service_status status = {(uint64_t)getpid(), roster->metrics, roster->jobs_started,
                                         roster->forgotten_missed, roster->peer_count - 1};
    for (size_t i = 0; i < roster->job_count; i++) {
        if (loom_hosted_has_started(roster->jobs[i]))
            loom_hosted_describe(roster->jobs[i], out);
        status.missed += missed_by(roster->jobs[i]);
    }
    loom_put_record(out, LOOM_MESSAGE_STATUS, &loom_service_status_schema, &status);
}

static int answer_call(struct loom_roster *roster, struct loom_peer *peer,
                       const struct loom_frame *frame, struct loom_error *error)
{
    struct loom_call call = {0};
    int status = loom_get_call(frame, &call, error);
    if (status == 0 && frame->kind == LOOM_MESSAGE_SUBMIT) {
        status = submit(roster, peer, &call, error);
    } else if (status == 0 && frame->kind < LOOM_MESSAGE_LIST) {
        status = follow(roster, peer, call.name, frame->kind == LOOM_MESSAGE_STOP_JOB, error);
    } else if (status == 0) {
        describe(roster, &peer->channel.out);
        peer->state = frame->kind == LOOM_MESSAGE_LIST ? LOOM_PEER_SERVED : LOOM_PEER_AWAITING_EXIT;
        if (frame->kind == LOOM_MESSAGE_SHUTDOWN)
            loom_roster_stop(roster);
    }
    close_stdio(peer);
    loom_schema_clear(&loom_call_schema, &call);
    return status;
}

static int answer(struct loom_roster *roster, struct loom_peer *peer,
                  const struct loom_frame *frame, struct loom_error *error)
{
    if (peer->state == LOOM_PEER_SILENT && frame->kind == LOOM_MESSAGE_STDIO)
        return loom_channel_take_stdio(&peer->channel, frame, peer->stdio, error);
    if (peer->state == LOOM_PEER_SILENT)
        return answer_call(roster, peer, frame, error);
    if (peer->state == LOOM_PEER_SUBMITTING && frame->kind == LOOM_MESSAGE_START) {
        loom_hosted_command(peer->job, LOOM_MESSAGE_START, 0);
        peer->state = LOOM_PEER_FOLLOWING;
        return 0;
    }
    /* A follower has no say over the job. It releases at the end as every client does. */
    return frame->kind == LOOM_MESSAGE_RELEASE ? 0 : loom_fail_unexpected(error, frame->kind);
}

void loom_roster_attend_peer(struct loom_roster *roster, struct loom_peer *peer)
{
    struct loom_error error;
    struct loom_frame frame;
    loom_channel_receive(&peer->channel);
    while (peer->state != LOOM_PEER_SERVED) {
        int status = loom_reader_next(&peer->channel.in, &frame, &error);
        if (status == 0)
            return;
        if (status < 0 || answer(roster, peer, &frame, &error) < 0)
            refuse(peer, &error);
    }
    loom_reader_free(&peer->channel.in);
}

void loom_roster_attend_job(struct loom_roster *roster, struct loom_hosted *job)
{
    bool had_started = loom_hosted_has_started(job);
    size_t closing = job->closing.size;
    loom_hosted_attend(job);
    roster->jobs_started += !had_started && loom_hosted_has_started(job);
    for (size_t i = 0; i < roster->peer_count; i++) {
        struct loom_peer *peer = &roster->peers[i];
        if (peer->job != job)
            continue;
        struct loom_bytes *out = &peer->channel.out;
        if (peer->state != LOOM_PEER_SERVED && (out->size < FOLLOWER_BACKLOG || !had_started))
            loom_bytes_append(out, job->news.data, job->news.size);
        else if (peer->state != LOOM_PEER_SERVED && job->closing.size > closing)
            loom_bytes_append(out, job->closing.data + closing, job->closing.size - closing);
        if (!loom_hosted_runs(job)) {
            peer->job = NULL;
            peer->state = LOOM_PEER_SERVED;
        }
    }
    roster->needs_sweep |= !loom_hosted_runs(job) || had_started != loom_hosted_has_started(job);
}

static bool is_superseded(const struct loom_roster *roster, size_t index)
{
    for (size_t i = index + 1; i < roster->job_count; i++)
        if (strcmp(roster->jobs[i]->name, roster->jobs[index]->name) == 0 &&
            loom_hosted_has_started(roster->jobs[i]))
            return true;
    return false;
}

static void forget_jobs(struct loom_roster *roster)
{
    size_t finished = 0;
    for (size_t i = roster->job_count; i-- > 0;) {
        struct loom_hosted *job = roster->jobs[i];
        if (loom_hosted_runs(job) || (loom_hosted_has_started(job) && !is_superseded(roster, i) &&
                                      ++finished <= LOOM_MAX_FINISHED_JOBS))
            continue;
        roster->forgotten_missed += missed_by(job);
        loom_hosted_free(job);
        roster->job_count--;
        for (size_t next = i; next < roster->job_count; next++)
            roster->jobs[next] = roster->jobs[next + 1];
    }
}

void loom_roster_sweep(struct loom_roster *roster)
{
    for (size_t i = roster->peer_count; i-- > 0;) {
        struct loom_peer *peer = &roster->peers[i];
        if (loom_channel_send(&peer->channel, -1) < 0 || peer->channel.peer_is_gone ||
            (peer->state == LOOM_PEER_SERVED && !peer->channel.out.size))
            remove_peer(roster, i);
    }
    if (roster->needs_sweep)
        forget_jobs(roster);
    roster->needs_sweep = false;
}

void loom_roster_stop(struct loom_roster *roster)
{
    roster->is_stopping = true;
    for (size_t i = 0; i < roster->job_count; i++)
        loom_hosted_command(roster->jobs[i], LOOM_MESSAGE_STOP, GRACE);
}
