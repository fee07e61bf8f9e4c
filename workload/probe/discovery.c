#include "workload/probe/discovery.h"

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
#include "workload/record/folder.h"

static bool read_run(int file, struct loom_run *run)
{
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
    bool is_found = status > 0 && loom_get_record(&frame, &loom_run_schema, run, &error) == 0;
    loom_reader_free(&reader);
    return is_found;
}

/* Every part has the run record, but any of them may be rotated away at any moment. */
static bool read_settings(int folder, struct loom_probe_settings *settings)
{
    struct loom_run run = {0};
    struct loom_list names = {0};
    int file = openat(folder, LOOM_FIRST_PART, O_RDONLY | O_CLOEXEC);
    bool is_found = read_run(file, &run);
    loom_close(&file);
    if (!is_found)
        loom_read_folder(folder, &names, ".");
    for (size_t i = names.count; !is_found && i-- > 0;) {
        const char *name = *LOOM_AT(char *, names, i);
        file = loom_is_part_name(name) ? openat(folder, name, O_RDONLY | O_CLOEXEC) : -1;
        is_found = read_run(file, &run);
        loom_close(&file);
    }
    loom_strings_free(&names);
    if (run.probe.is_wanted) {
        *settings = run.probe;
        run.probe = (struct loom_probe_settings){0};
    }
    loom_schema_clear(&loom_run_schema, &run);
    return settings->is_wanted;
}

/* The session lasts as long as the process. Returns whether there is a recording at `path`. */
static bool join(const char *path, int keeper)
{
    struct loom_session *session = calloc(1, sizeof *session);
    if (!session)
        return false;
    pthread_mutex_init(&session->lock, NULL);
    struct loom_journal_place *place = &session->place;
    place->keeper = keeper;
    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    bool is_found =
        folder >= 0 && loom_place_find(place, path) && read_settings(folder, &session->settings);
    loom_close(&folder);
    if (!is_found || !loom_place_is_live(place) || !loom_registry_add(session)) {
        loom_schema_clear(&loom_probe_settings_schema, &session->settings);
        free(session);
    }
    return is_found;
}

void loom_probe_join(const char *path)
{
    join(path, 0);
}

static void join_keeper(void)
{
    int pid = loom_read_parent(0, NULL);
    for (int steps = 0; pid > 0 && steps < 1000; steps++) {
        char name[LOOM_PROCESS_NAME_SIZE] = "";
        char path[32];
        int parent = loom_read_parent(pid, name);
        snprintf(path, sizeof path, "/proc/%d/cwd", pid);
        /* From another pid namespace, the keeper can't be watched. */
        if (strcmp(name, LOOM_KEEPER_NAME) == 0 && join(path, kill(pid, 0) == 0 ? pid : 0))
            return;
        /* One that has just ended left its children to the keeper, so the way up has changed. */
        pid = name[0] || steps > 100 ? parent : loom_read_parent(0, NULL);
    }
}

void loom_join_recordings(void)
{
    /* A privileged program must not write where its caller says. */
    if (getauxval(AT_SECURE))
        return;
    join_keeper();
    for (const char *rest = getenv(LOOM_TRACE_VARIABLE); rest;) {
        char path[PATH_MAX];
        const char *end = strstr(rest, "\n/");
        snprintf(path, sizeof path, "%.*s", (int)(end ? (size_t)(end - rest) : strlen(rest)), rest);
        rest = end ? end + 1 : NULL;
        if (path[0] == '/')
            join(path, 0);
    }
}
