#include "workload/probe/discovery.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "workload/base/files.h"
#include "workload/base/process.h"
#include "workload/probe/registry.h"
#include "workload/probe/spare.h"
#include "workload/record/folder.h"

/* What the kernel has called the first namespace of pids since it gave them inodes. */
#define FIRST_PID_NAMESPACE 0xeffffffc

/* Closes the file, which may be a negative errno. */
static bool read_settings(int file, struct loom_probe_settings *settings)
{
    struct loom_run run = {0};
    struct loom_reader reader = {0};
    struct loom_frame frame = {0};
    struct loom_error error;
    int status = 0;
    while (status == 0 || (status > 0 && frame.kind != LOOM_RECORD_RUN)) {
        char piece[2048];
        ssize_t size = status ? 0 : read(file, piece, sizeof piece);
        if (size > 0)
            loom_reader_feed(&reader, piece, (size_t)size);
        status = status || size > 0 ? loom_reader_next(&reader, &frame, &error) : -1;
    }
    if (status > 0 && loom_get_record(&frame, &loom_run_schema, &run, &error) == 0 &&
        run.probe.is_wanted) {
        *settings = run.probe;
        run.probe = (struct loom_probe_settings){0};
    }
    loom_schema_clear(&loom_run_schema, &run);
    loom_reader_free(&reader);
    loom_close(&file);
    return settings->is_wanted;
}

/* Every part has the run record, but any of them may be rotated away at any moment. */
static bool enter_folder(struct loom_session *session, const char *path)
{
    struct loom_list names = {0};
    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    bool is_found =
        read_settings(openat(folder, LOOM_FIRST_PART, O_RDONLY | O_CLOEXEC), &session->settings);
    if (!is_found)
        loom_read_folder(folder, &names, ".");
    for (size_t i = names.count; !is_found && i-- > 0;) {
        const char *name = *LOOM_AT(char *, names, i);
        is_found = loom_is_part_name(name) &&
                   read_settings(openat(folder, name, O_RDONLY | O_CLOEXEC), &session->settings);
    }
    loom_strings_free(&names);
    loom_close(&folder);
    if (is_found)
        loom_place_find(&session->place, path);
    return is_found;
}

/* The session lasts as long as the process. `path` is NULL if only the broker may lead there.
 * Returns whether there is a recording. */
static bool join(const char *path, struct loom_broker_address broker)
{
    struct loom_session *session = calloc(1, sizeof *session);
    if (!session) {
        loom_place_report_loss(&(struct loom_journal_place){.broker = broker}, ENOMEM);
        return false;
    }
    pthread_mutex_init(&session->lock, NULL);
    struct loom_journal_place *place = &session->place;
    bool is_found =
        (path && enter_folder(session, path)) ||
        read_settings(loom_broker_ask(&broker, LOOM_ERRAND_JOIN, ""), &session->settings);
    place->broker = broker;
    if (!place->path[0])
        memcpy(place->path, broker.name, sizeof broker.name);
    if (!broker.answers)
        place->broker.uid = place->folder.st_uid;
    /* From another pid namespace, the keeper can't be watched. */
    if (broker.pid && (kill(broker.pid, 0) == 0 || errno == EPERM))
        place->keeper = broker.pid;
    if (!is_found || !loom_place_is_live(place) || !loom_registry_add(session)) {
        loom_schema_clear(&loom_probe_settings_schema, &session->settings);
        free(session);
    }
    return is_found;
}

/* A trace's broker listens only while it runs, so nothing is said of one that has ended. */
static void join_trace(void *path)
{
    struct loom_broker_address broker = loom_broker_of_path(path, 0);
    char text[LOOM_MAX_LOSS];
    if (join(path, broker))
        return;
    loom_describe_unwritten(text, access(path, R_OK) < 0 ? errno : EACCES);
    loom_broker_tell(&broker, LOOM_ERRAND_LOSS, text, -1);
}

void loom_probe_join(const char *path)
{
    loom_work_with_descriptors(join_trace, (void *)path);
}

static bool join_keeper(int pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/cwd", pid);
    return join(path, loom_broker_of_keeper(pid));
}

/* A privileged program must not write where its caller says, or show what it does. */
static bool excuse_from_keeper(int pid)
{
    struct loom_broker_address broker = loom_broker_of_keeper(pid);
    return loom_broker_tell(&broker, LOOM_ERRAND_LOSS,
                            "Its regions and calls are missing, as it gained privileges when it "
                            "started. Record as the program's owner.",
                            -1) == 0;
}

/* Offers each keeper among the ancestors to `meet`, until that takes one. Returns false if none was
 * taken, and yet there may be one. Then `saw_namespace` says that it can only be outside ours. */
static bool search_ancestors(bool (*meet)(int keeper), bool *saw_namespace)
{
    bool is_certain = loom_pid_namespace() == FIRST_PID_NAMESPACE;
    int pid = loom_read_parent(0, NULL);
    bool has_own_proc = pid == getppid();
    bool is_hidden = false;
    for (int steps = 0; pid > 1 && steps < 1000; steps++) {
        char name[LOOM_PROCESS_NAME_SIZE] = "";
        int parent = loom_read_parent(pid, name);
        if (loom_is_keeper_name(name) && meet(pid))
            return true;
        is_certain &= !loom_is_keeper_name(name);
        is_hidden = !name[0];
        /* One that has just ended left its children to the keeper, so the way up has changed. */
        pid = name[0] || steps > 100 ? parent : loom_read_parent(0, NULL);
    }
    *saw_namespace = has_own_proc && !is_hidden && pid <= 1;
    return is_certain && (pid == 1 || getpid() == 1);
}

/* Without stdio, which would call the program's malloc(). False if there is no /proc. */
static bool list_keepers(struct loom_list *names)
{
    int file = open("/proc/net/unix", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    struct loom_bytes text = {0};
    char piece[4096];
    for (ssize_t size; (size = read(file, piece, sizeof piece)) > 0;)
        loom_bytes_append(&text, piece, (size_t)size);
    close(file);
    loom_bytes_append(&text, "", 1);
    const char *at = text.failed ? "" : (const char *)text.data;
    for (; (at = strstr(at, " @" LOOM_KEEPER_BROKER_PREFIX)); at++)
        loom_strings_add(names, at + 2, strcspn(at + 2, "\n"));
    loom_bytes_free(&text);
    return true;
}

/* Each keeper knows whether the caller descends from it. But one that is suspended keeps it
 * waiting, so those that can't be its ancestors are left alone. */
static bool ask_all_keepers(bool saw_namespace)
{
    struct loom_broker_address neighbour = loom_broker_of_keeper(0);
    size_t without_pid = strlen(neighbour.name) - 1;
    struct loom_list names = {0};
    bool has_list = list_keepers(&names);
    for (unsigned i = 0; !has_list && i < LOOM_BROKER_ALIASES; i++)
        if (join(NULL, loom_broker_of_alias(i)))
            return true;
    bool is_found = false;
    LOOM_EACH(char *, name, names) {
        struct loom_broker_address broker = {.answers = true};
        snprintf(broker.name, sizeof broker.name, "%s", *name);
        if (!saw_namespace || strncmp(*name, neighbour.name, without_pid) != 0)
            is_found = is_found || join(NULL, broker);
    }
    loom_strings_free(&names);
    return is_found;
}

static void join_all(void *is_astray)
{
    bool saw_namespace = false;
    if (getauxval(AT_SECURE)) {
        search_ancestors(excuse_from_keeper, &saw_namespace);
        return;
    }
    *(bool *)is_astray =
        !search_ancestors(join_keeper, &saw_namespace) && !ask_all_keepers(saw_namespace);
    for (const char *rest = getenv(LOOM_TRACE_VARIABLE); rest;) {
        char path[PATH_MAX];
        const char *end = strstr(rest, "\n/");
        snprintf(path, sizeof path, "%.*s", (int)(end ? (size_t)(end - rest) : strlen(rest)), rest);
        rest = end ? end + 1 : NULL;
        if (path[0] == '/')
            join_trace(path);
    }
}

void loom_join_recordings(void)
{
    bool is_astray = false;
    loom_work_with_descriptors(join_all, &is_astray);
    if (is_astray)
        loom_give_sign(LOOM_SIGN_ASTRAY);
}
