/* A probe that the program itself asked for, and the recording that it may make. */
#include "workload/probe/probe.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "workload/base/clock.h"
#include "workload/base/process.h"
#include "workload/events/libpfm_lock.h"
#include "workload/probe/registry.h"
#include "workload/record/folder.h"

struct loom_probe {
    struct loom_session session;
    struct loom_recording *recording;
    int owner; /* of the recording */
    uint64_t start_ns;
    struct loom_losses losses;
};

static int open_events(struct loom_probe *probe, bool strict, struct loom_error *error)
{
    struct loom_session *session = &probe->session;
    if (loom_session_open_events(session, error) < 0)
        return -error->code;
    const struct loom_list *events = &session->selection.events;
    return events->count ? loom_require_events(events, strict, error) : 0;
}

static void put_loss(void *recording, const struct loom_loss *loss)
{
    if (!loss->is_notice)
        loom_recording_put(recording, LOOM_RECORD_LOSS, &loom_loss_schema, loss);
}

/* The recording's own stream says what ran and when. It has no columns. */
static int begin_recording(struct loom_probe *probe, const struct loom_destination *destination,
                           struct loom_error *error)
{
    probe->recording = loom_recording_open(destination, error);
    if (!probe->recording)
        return -error->code;
    probe->owner = getpid();
    probe->start_ns = loom_now();
    struct loom_run run = {.pid = (uint64_t)probe->owner, .probe = probe->session.settings};
    struct loom_started started = {run.pid, probe->start_ns};
    struct loom_bytes header = {0};
    struct loom_frame frame;
    loom_put_own_header(&header);
    if (loom_next_own_frame(&header, &(size_t){0}, &frame))
        loom_recording_write(probe->recording, &frame);
    loom_bytes_free(&header);
    loom_read_command(probe->owner, &run.pid_argv);
    loom_recording_put(probe->recording, LOOM_RECORD_RUN, &loom_run_schema, &run);
    loom_strings_free(&run.pid_argv);
    loom_recording_put(probe->recording, LOOM_RECORD_STARTED, &loom_started_schema, &started);

    struct loom_journal_place *place = &probe->session.place;
    if (loom_recording_check(probe->recording, error) < 0)
        return -error->code;
    if (!loom_place_find(place, destination->path))
        return loom_fail_writing(destination->path, errno, true, error);
    place->broker = loom_broker_of_path(destination->path, geteuid());
    probe->losses = (struct loom_losses){put_loss, probe->recording};
    probe->session.broker = loom_broker_open_own(destination->path, &probe->losses);
    return 0;
}

static int refuse_another(struct loom_error *error)
{
    return loom_fail(error, LOOM_FAULT_ARGUMENT, EBUSY,
                     "This process has its limit of %d measurements of regions and calls running. "
                     "Stop one.",
                     LOOM_MAX_PROBES);
}

struct loom_probe *loom_probe_open(struct loom_probe_settings *settings, bool strict,
                                   const struct loom_destination *destination,
                                   loom_observer *observer, void *context, struct loom_error *error)
{
    struct loom_probe *probe = calloc(1, sizeof *probe);
    if (!probe) {
        loom_fail_memory(error);
        return NULL;
    }
    struct loom_session *session = &probe->session;
    pthread_mutex_init(&session->lock, NULL);
    session->settings = *settings;
    session->observer = observer;
    session->context = context;
    *settings = (struct loom_probe_settings){0};
    /* Now, before an earlier recording has made way. */
    if (loom_registry_is_full())
        refuse_another(error);
    else if (open_events(probe, strict, error) == 0 &&
             (!destination || begin_recording(probe, destination, error) == 0)) {
        if (!loom_session_begin(session, NULL))
            loom_fail_memory(error);
        else if (loom_registry_add(session))
            return probe;
        else
            refuse_another(error);
    }
    loom_probe_free(probe);
    return NULL;
}

void loom_probe_inspect(struct loom_probe *probe, void (*inspect)(void *argument), void *argument)
{
    loom_registry_flush(&probe->session, inspect, argument);
}

static void end_recording(struct loom_probe *probe, const struct loom_descendants *descendants)
{
    LOOM_EACH(char *, problem, descendants->problems)
        put_loss(probe->recording, &(struct loom_loss){*problem});
    loom_broker_catch_up(probe->session.broker, descendants);
    loom_losses_finish(&probe->losses);
    uint8_t row[2 * LOOM_VARINT_MAX];
    uint8_t *end = loom_varint_put(row, 0);
    end = loom_varint_put(end, loom_zigzag(loom_now() - probe->start_ns));
    loom_recording_write(probe->recording,
                         &(struct loom_frame){LOOM_RECORD_FINAL_ROW, row, (size_t)(end - row)});
    loom_recording_put(probe->recording, LOOM_RECORD_END, &loom_end_schema,
                       &(struct loom_end){.ending = LOOM_ENDED_BY_REQUEST});
}

int loom_probe_stop(struct loom_probe *probe, const struct loom_descendants *descendants,
                    struct loom_error *error)
{
    int code = loom_registry_remove(&probe->session);
    loom_session_close(&probe->session);
    int status = 0;
    if (probe->recording && probe->owner == getpid()) {
        end_recording(probe, descendants ? descendants : &(struct loom_descendants){0});
        loom_recording_close(probe->recording);
        status = loom_recording_check(probe->recording, error);
    }
    loom_broker_free(probe->session.broker);
    probe->session.broker = NULL;
    loom_recording_free(probe->recording);
    probe->recording = NULL;
    if (code)
        status = loom_fail(error, LOOM_FAULT_RECORDING, code,
                           "Cannot write %s: %s. What was written so far still opens. %s",
                           probe->session.place.path, strerror(code),
                           loom_remedy(code, "Free some space, or record elsewhere."));
    return status;
}

void loom_probe_free(struct loom_probe *probe)
{
    struct loom_error ignored;
    if (!probe)
        return;
    loom_probe_stop(probe, NULL, &ignored);
    loom_schema_clear(&loom_probe_settings_schema, &probe->session.settings);
    pthread_mutex_destroy(&probe->session.lock);
    free(probe);
}

pthread_mutex_t *loom_probe_libpfm_lock(void)
{
    return loom_libpfm_lock();
}
