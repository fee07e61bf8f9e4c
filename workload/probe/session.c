#include "workload/probe/session.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload/base/process.h"
#include "workload/probe/spare.h"
#include "workload/probe/thread.h"
#include "workload/selection/columns.h"
#include "workload/selection/threads.h"

/* So that a slot holds at least a few marks. */
#define MOST_FIELDS 1024

/* Folding starts a new file, so it waits for about this many bytes of marks. */
#define FOLD_BYTES (256 << 10)

void loom_session_lock(struct loom_session *session)
{
    int state;
    /* A signal handler may have forked since the mark began. */
    if (!atomic_load(loom_generation))
        loom_notice_fork();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    pthread_mutex_lock(&session->lock);
    session->cancel_state = state;
}

void loom_session_unlock(struct loom_session *session)
{
    int state = session->cancel_state;
    pthread_mutex_unlock(&session->lock);
    pthread_setcancelstate(state, NULL);
}

static int open_on_thread(struct loom_session *session, struct loom_error *error)
{
    int tid = (int)syscall(SYS_gettid);
    struct loom_subject subject = {.threads = {&tid, 1}, .heirs = LOOM_HEIRS_NONE, .cgroup = -1};
    subject.is_known_to_fit = session->settings.is_known_to_fit;
    return loom_counters_open(&session->meter.counters, &session->selection.events,
                              &session->selection.machine, &subject, error);
}

static int open_on_process(struct loom_session *session, struct loom_error *error)
{
    struct loom_subject subject = {.cgroup = -1,
                                   .is_known_to_fit = session->settings.is_known_to_fit};
    subject.heirs = loom_can_leave_out_children() ? LOOM_HEIRS_THREADS : LOOM_HEIRS_ALL;
    int status =
        loom_attach(getpid(), &subject, &session->selection, &session->meter.counters, error);
    loom_list_free(&subject.threads);
    LOOM_EACH(struct loom_event, event, session->selection.events)
        if (subject.heirs == LOOM_HEIRS_ALL && !event->note[0] && !event->machine_wide)
            snprintf(event->note, sizeof event->note,
                     "child processes are in the count, as Linux before 5.13 can't leave them out");
    return status;
}

static int plan_and_open(struct loom_session *session, struct loom_error *error)
{
    const struct loom_probe_settings *settings = &session->settings;
    session->is_open = true;
    int status = loom_selection_make(&session->selection, &settings->events, LOOM_SCOPE_THREADS,
                                     false, error);
    if (status == 0 && settings->events.count)
        status = (settings->per_thread ? open_on_thread : open_on_process)(session, error);
    if (status == 0 && session->meter.counters.width > MOST_FIELDS)
        status = loom_fail(error, LOOM_FAULT_ARGUMENT, E2BIG,
                           "These events need %zu values a reading on this machine, and the limit "
                           "for regions is %d. Count fewer events.",
                           session->meter.counters.width, MOST_FIELDS);
    return status;
}

int loom_session_open_events(struct loom_session *session, struct loom_error *error)
{
    int status = plan_and_open(session, error);
    return status < 0 ? status : loom_meter_hide(&session->meter, error);
}

static void close_events(struct loom_session *session)
{
    loom_meter_close(&session->meter);
    if (session->is_open)
        loom_selection_free(&session->selection);
    session->selection = (struct loom_selection){0};
    session->is_open = false;
}

static void go_deaf(struct loom_session *session)
{
    atomic_store(&session->is_deaf, true);
    atomic_fetch_and(&loom_active_probes, ~session->bit);
    atomic_fetch_and(&loom_tracing_probes, ~session->bit);
}

/* If that fails, the marks just stay as they are. */
static void fold_marks(struct loom_session *session)
{
    struct loom_bytes records = {0};
    if (session->journal && loom_fold_write(&session->fold, &records))
        loom_journal_replace_marks(session->journal, &records);
    session->folded = records.size;
    session->unfolded = 0;
    loom_bytes_free(&records);
}

void loom_session_write(struct loom_session *session, const struct loom_frame *frame)
{
    struct loom_journal *journal = session->journal;
    bool is_marks = frame->kind == LOOM_RECORD_MARKS;
    if (journal)
        loom_journal_write(journal, frame);
    if (is_marks && session->settings.calls.is_folded) {
        loom_fold_take(&session->fold, frame);
        session->unfolded += frame->size;
        if (session->unfolded > FOLD_BYTES + 8 * session->folded)
            fold_marks(session);
    }
    if (session->observer)
        session->observer(session->context, frame);
    else if (!journal || loom_journal_error(journal) ||
             (is_marks && !loom_journal_is_live(journal)))
        go_deaf(session);
}

static void write_records(struct loom_session *session)
{
    struct loom_frame frame;
    for (size_t at = 0; loom_next_own_frame(&session->records, &at, &frame);)
        loom_session_write(session, &frame);
    loom_bytes_free(&session->records);
}

/* Events after the one that failed may not have been resolved. */
static void refuse_events(struct loom_session *session, const struct loom_error *failure)
{
    struct loom_list *events = &session->selection.events;
    loom_meter_close(&session->meter);
    for (size_t i = 0; i < session->settings.events.count; i++) {
        struct loom_event *event = i < events->count ? LOOM_AT(struct loom_event, *events, i)
                                                     : loom_list_add(events, sizeof *event);
        if (!event)
            return;
        snprintf(event->name, sizeof event->name, "%s",
                 LOOM_AT(struct loom_wanted, session->settings.events, i)->name);
        event->cpu = -1;
        loom_event_refuse(event, "%s", failure->message);
    }
}

static void describe(void *argument)
{
    struct loom_session *session = argument;
    struct loom_run run = {.pid = (uint64_t)getpid(), .probe = session->settings};
    loom_read_command(getpid(), &run.pid_argv);
    loom_put_own_header(&session->records);
    loom_put_run(&session->records, run, &session->selection.events, &session->meter.counters.plan);
    loom_strings_free(&run.pid_argv);
}

static void open_journal(struct loom_session *session)
{
    if (!session->journal && session->place.path[0] && loom_place_is_live(&session->place))
        session->journal = loom_journal_open(&session->place, &session->settings);
}

bool loom_session_begin(struct loom_session *session, const struct loom_error *failure)
{
    if (failure)
        refuse_events(session, failure);
    session->named = calloc(LOOM_MAX_LABELS / 8 + 1, 1);
    if (session->named)
        session->named[0] = 1 << LOOM_INNERMOST;
    session->fold = (struct loom_fold){1 + session->meter.counters.width,
                                       session->settings.calls.has_readings, loom_call_types};
    open_journal(session);
    loom_work_with_descriptors(describe, session);
    bool has_room = session->named && !session->records.failed;
    write_records(session);
    if (!session->settings.per_thread)
        has_room &= loom_meter_start(&session->meter, &session->meter.counters);
    if (!has_room)
        go_deaf(session);
    return has_room;
}

struct planning {
    struct loom_session *session;
    struct loom_error *error;
    int status;
};

/* The stream has to describe the counters now. They are opened once there are descriptors. */
static void plan_events(void *argument)
{
    struct planning *planning = argument;
    planning->status = plan_and_open(planning->session, planning->error);
    loom_meter_drop_counters(&planning->session->meter);
}

void loom_session_resume(struct loom_session *session)
{
    if (session->is_open)
        return;
    struct loom_error error;
    struct planning planning = {session, &error, -EMFILE};
    if (!session->settings.events.count || loom_has_descriptors())
        planning.status = loom_session_open_events(session, &error);
    bool is_short = planning.status == -EMFILE;
    if (is_short) {
        close_events(session);
        if (!loom_work_with_spare_descriptors(plan_events, &planning))
            planning.status = loom_session_open_events(session, &error);
    }
    loom_session_begin(session, planning.status < 0 ? &error : NULL);
    if (is_short && planning.status == 0 && !session->settings.per_thread &&
        !session->meter.counters.replicas.count) {
        loom_fail_system(&error, EMFILE, "open the events");
        loom_session_complain(session, &error);
    }
}

void loom_session_inherit(struct loom_session *session)
{
    loom_session_close(session);
    loom_broker_free(session->broker);
    session->broker = NULL;
    session->is_fork = true;
    /* In a new namespace of pids, the keeper would seem to have ended. */
    if (getppid() == 0)
        session->place.keeper = 0;
    /* With nobody to open its files for it later, it could not change its user or its root. */
    if (!session->place.broker.answers && !atomic_load(&session->is_deaf))
        open_journal(session);
}

struct loom_session *loom_session_bequeath(struct loom_session *session, bool has_own_descriptors)
{
    bool is_whole = pthread_mutex_trylock(&session->lock) == 0;
    struct loom_session *heir = session->heir = calloc(1, sizeof *heir);
    if (heir) {
        pthread_mutex_init(&heir->lock, NULL);
        heir->settings = session->settings;
        heir->place = session->place;
        heir->observer = is_whole ? session->observer : NULL;
        heir->context = session->context;
        heir->bit = session->bit;
        heir->is_deaf = atomic_load(&session->is_deaf);
    } else {
        go_deaf(session);
    }
    if (is_whole && has_own_descriptors) {
        loom_journal_free(session->journal);
        loom_broker_free(session->broker);
    }
    pthread_mutex_init(&session->lock, NULL);
    session->reading = (struct loom_owner_lock){0};
    session->records = (struct loom_bytes){0};
    session->fold = (struct loom_fold){0};
    session->settings.calls.is_folded = false;
    session->journal = NULL;
    session->broker = NULL;
    session->observer = NULL;
    session->bit = 0;
    session->has_complained = true;
    return heir;
}

void loom_session_name(struct loom_session *session, uint32_t id)
{
    if (loom_session_has_name(session, id))
        return;
    struct loom_label label = loom_label_of(id);
    loom_put_record(&session->records, LOOM_RECORD_NAME, &loom_label_schema, &label);
    write_records(session);
    atomic_fetch_or(&session->named[id / 8], (unsigned char)(1 << id % 8));
}

struct notice {
    const struct loom_session *session;
    const struct loom_error *error;
};

static void notify(void *argument)
{
    const struct notice *notice = argument;
    loom_broker_tell(&notice->session->place.broker, LOOM_ERRAND_NOTICE, notice->error->message,
                     -1);
}

void loom_session_complain(struct loom_session *session, const struct loom_error *error)
{
    if (session->has_complained)
        return;
    loom_put_failure(&session->records, error);
    if (session->place.broker.answers)
        loom_work_with_descriptors(notify, &(struct notice){session, error});
    session->has_complained = true;
    write_records(session);
}

int loom_session_end(struct loom_session *session)
{
    if (session->unfolded)
        fold_marks(session);
    loom_session_write(session, &(struct loom_frame){LOOM_RECORD_END, (const uint8_t *)"", 0});
    if (!session->journal)
        return 0;
    loom_journal_finish(session->journal);
    return loom_journal_error(session->journal);
}

void loom_session_close(struct loom_session *session)
{
    loom_journal_free(session->journal);
    close_events(session);
    session->journal = NULL;
    session->has_complained = false;
    session->unfolded = session->folded = session->last_lane = 0;
    loom_fold_free(&session->fold);
    free(session->named);
    session->named = NULL;
}
