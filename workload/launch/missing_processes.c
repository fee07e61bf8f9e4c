#include "workload/launch/missing_processes.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "workload/base/clock.h"
#include "workload/base/process.h"
#include "workload/base/text.h"
#include "workload/launch/instrumented.h"
#include "workload/record/broker_calls.h"

/* By then Python has nearly always read its .pth files. */
#define PATIENCE (500 * LOOM_MILLISECOND)

/* No Python runs any code this soon. */
#define SHORTEST_PYTHON (5 * LOOM_MILLISECOND)

/* No program is even loaded this soon after its exec. */
#define SHORTEST_PROGRAM (20 * LOOM_MICROSECOND)

/* What a process has run since its last exec. */
struct program {
    char name[LOOM_PROCESS_NAME_SIZE];
    uint64_t since;
    bool has_code;
    bool has_ended;
    bool is_excused; /* news of it may be lost, or it has been named */

    bool is_python;
    bool has_libpython;
    bool has_hooks;
    enum { UNREAD, ORDINARY, WITHOUT_SITE, RUNS_NO_CODE } arguments;
    uint64_t interpreter; /* a hash of how it was called */

    bool has_probe;
    struct loom_list files; /* its code, while it has no probe; the program's own first */
    bool has_mpi;
    bool has_interposer;
};

enum excuse { STARTS_NO_CODE, HAS_NO_CODE, WAS_SIGNALLED };

struct suspect {
    int pid;
    uint64_t due;
    bool is_hidden; /* the kernel has stopped reporting on it. Otherwise a Python without hooks. */
    char name[LOOM_PROCESS_NAME_SIZE];
};

static const char NO_HOOKS[] =
    "The calls of this Python are missing, as it has not loaded perfloom. Install perfloom for "
    "that interpreter, and start it without -S.";

static struct suspect *suspect(struct loom_missing_processes *missing,
                               const struct loom_sighting *seen)
{
    struct suspect *added = loom_list_add(&missing->suspects, sizeof *added);
    if (added)
        *added = (struct suspect){seen->pid, seen->time + PATIENCE};
    return added;
}

static bool has_excuse(const struct loom_missing_processes *missing, int tid, enum excuse excuse)
{
    return loom_map_get(&missing->excuses, (uint64_t)tid) == excuse;
}

static bool lacks_hooks(const struct loom_missing_processes *missing, int pid,
                        const struct program *program, uint64_t time)
{
    if (!missing->settings->calls.is_wanted || !program->is_python || program->has_hooks ||
        program->is_excused || program->arguments == RUNS_NO_CODE ||
        has_excuse(missing, pid, HAS_NO_CODE))
        return false;
    if (program->arguments == UNREAD && time - program->since < SHORTEST_PYTHON)
        return false;
    /* One that has them may be starting, or was ended meanwhile, as the idle workers of a pool are.
     */
    if (missing->is_late && program->has_ended && !has_excuse(missing, pid, WAS_SIGNALLED))
        return true;
    return program->arguments == WITHOUT_SITE || time - program->since > 10 * PATIENCE ||
           loom_map_get(&missing->hooked, program->interpreter) == LOOM_ABSENT;
}

static bool has_native_calls(struct loom_missing_processes *missing, const struct program *program)
{
    LOOM_EACH(char *, path, program->files) {
        struct stat file;
        if (stat(*path, &file) < 0)
            continue;
        uint64_t key =
            loom_blend(loom_blend(file.st_dev, file.st_ino), (uint64_t)file.st_ctim.tv_nsec);
        size_t has_calls = loom_map_get(&missing->has_calls, key);
        if (has_calls == LOOM_ABSENT) {
            has_calls = loom_is_instrumented(*path, path == program->files.items);
            loom_map_set(&missing->has_calls, key, has_calls);
        }
        if (has_calls)
            return true;
    }
    return false;
}

static void judge(struct loom_missing_processes *missing, int pid, struct program *program,
                  uint64_t time)
{
    struct loom_losses *losses = missing->losses;
    if (lacks_hooks(missing, pid, program, time))
        loom_losses_add(losses, pid, program->name, NO_HOOKS);
    if (!program->is_excused && has_native_calls(missing, program))
        loom_losses_add(losses, pid, program->name,
                        "The calls of its native code are missing, as it has not loaded "
                        "libperfloom.so. Pass LD_PRELOAD on to it, or link it dynamically with "
                        "`perfloom config --libs`. It must be a program of 64 bits.");
    if (!program->is_excused && missing->settings->has_mpi && program->has_mpi &&
        !program->has_interposer)
        loom_losses_add(losses, pid, program->name,
                        "Its MPI calls are missing, as it has not loaded perfloom's interposer. "
                        "Pass LD_PRELOAD on to it.");
    loom_strings_free(&program->files);
    free(program);
}

static void end_program(struct loom_missing_processes *missing, int pid, uint64_t time)
{
    struct program *program = loom_map_get_pointer(&missing->programs, (uint64_t)pid);
    if (!program)
        return;
    loom_map_remove(&missing->programs, (uint64_t)pid);
    program->has_ended = true;
    judge(missing, pid, program, time);
}

static void begin_program(struct loom_missing_processes *missing, const struct loom_sighting *seen)
{
    /* The leader of a process ends when another of its threads makes an exec. */
    for (size_t i = missing->next_suspect; i < missing->suspects.count; i++)
        if (LOOM_AT(struct suspect, missing->suspects, i)->pid == seen->pid)
            LOOM_AT(struct suspect, missing->suspects, i)->pid = 0;
    end_program(missing, seen->pid, seen->time);
    struct program *program = calloc(1, sizeof *program);
    if (!program || !loom_map_set_pointer(&missing->programs, (uint64_t)seen->pid, program)) {
        free(program);
        return;
    }
    snprintf(program->name, sizeof program->name, "%s", seen->text);
    program->since = seen->time;
    program->is_excused = seen->time < missing->gap_until;
}

static void take_fork(struct loom_missing_processes *missing, const struct loom_sighting *seen)
{
    loom_map_remove(&missing->excuses, (uint64_t)seen->tid);
    if (has_excuse(missing, seen->parent, STARTS_NO_CODE))
        loom_map_remove(&missing->excuses, (uint64_t)seen->parent);
    else if (!has_excuse(missing, seen->parent, HAS_NO_CODE))
        return;
    loom_map_set(&missing->excuses, (uint64_t)seen->tid, HAS_NO_CODE);
}

static void note_signal(struct loom_missing_processes *missing, int pid)
{
    if (loom_map_get(&missing->excuses, (uint64_t)pid) == LOOM_ABSENT)
        loom_map_set(&missing->excuses, (uint64_t)pid, WAS_SIGNALLED);
}

static void take_gap(struct loom_missing_processes *missing, const struct loom_sighting *seen)
{
    LOOM_EACH_ENTRY(entry, missing->programs)
        ((struct program *)loom_map_entry_pointer(entry))->is_excused = true;
    if (seen->until > missing->gap_until)
        missing->gap_until = seen->until;
}

static bool matches(const char *name, const char *pattern)
{
    return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

/* The pythons of two virtual environments are one file, and differ only in how they are called. */
static void read_arguments(struct program *program, int pid)
{
    struct loom_list argv = {0};
    loom_read_command(pid, &argv);
    if (argv.count) {
        program->arguments = ORDINARY;
        program->interpreter = loom_hash_text(0, *LOOM_AT(char *, argv, 0));
    }
    for (size_t i = 1; i < argv.count && **LOOM_AT(char *, argv, i) == '-'; i++) {
        const char *option = *LOOM_AT(char *, argv, i);
        if (matches(option, "-@(+(V)|h|-version|-help*)"))
            program->arguments = RUNS_NO_CODE;
        else if (matches(option, "-*([bBdEiIOPqsuvx])S*"))
            program->arguments = WITHOUT_SITE;
    }
    loom_strings_free(&argv);
}

static void take_code(struct loom_missing_processes *missing, struct program *program,
                      const struct loom_sighting *seen)
{
    const struct loom_call_settings *calls = &missing->settings->calls;
    const char *name = basename(seen->text);
    /* Many programs are linked with Python and never start it. */
    bool is_python = program->has_code
                         ? program->has_libpython && matches(name, "*.@(cpython-*|abi3).so")
                         : matches(name, "@(python|pypy|platform-python)*([0-9.dmt])");
    if (is_python && !program->is_python && calls->is_wanted) {
        program->is_python = true;
        read_arguments(program, seen->pid);
        struct suspect *added = suspect(missing, seen);
        if (added)
            memcpy(added->name, program->name, sizeof added->name);
    }
    program->has_code = true;
    program->has_libpython |= matches(name, "libpython3*");
    program->has_mpi |= matches(name, "libmpi?(ch|_cray|_gnu*|_intel*).so*");
    program->has_interposer |= matches(name, "libperfloom-mpi*");
    program->has_probe |= matches(name, "libperfloom*");
    if (program->has_probe)
        loom_strings_free(&program->files);
    else if (calls->is_wanted && calls->has_native_calls && seen->text[0] == '/')
        loom_strings_add(&program->files, seen->text, strlen(seen->text));
}

static void take_sign(struct loom_missing_processes *missing, struct program *program,
                      const struct loom_sighting *seen)
{
    char text[LOOM_MAX_LOSS];
    const char *number = loom_after_prefix(seen->text, LOOM_SIGN_ERRNO);
    const char *victim = loom_after_prefix(seen->text, LOOM_SIGN_KILL);
    if (victim && a64l(victim)) {
        note_signal(missing, (int)a64l(victim));
    } else if (victim) {
        /* The news doesn't tell who is in the group. */
        LOOM_EACH_ENTRY(entry, missing->programs)
            note_signal(missing, (int)entry->key);
    } else if (strcmp(seen->text, LOOM_SIGN_NO_CODE) == 0) {
        loom_map_set(&missing->excuses, (uint64_t)seen->tid, STARTS_NO_CODE);
    } else if (strcmp(seen->text, LOOM_SIGN_PYTHON) == 0 && program) {
        program->has_hooks = true;
        loom_map_set(&missing->hooked, program->interpreter, true);
        loom_map_set(&missing->hooked, 0, true);
    } else if (strcmp(seen->text, LOOM_SIGN_ASTRAY) == 0 && !missing->is_late) {
        loom_losses_add(missing->losses, seen->pid, program ? program->name : "",
                        "Its regions and calls are missing, as it could not reach the recording. "
                        "Its sandbox has to leave it descriptors, and the recorder's network "
                        "namespace or else its user and its /proc. Or run perfloom inside that.");
    } else if (number && seen->pid != getpid()) {
        loom_describe_unwritten(text, (int)strtol(number, NULL, 10));
        loom_losses_add(missing->losses, seen->pid, program ? program->name : "", text);
    }
}

static bool has_run_nothing(const struct loom_missing_processes *missing,
                            const struct program *program, uint64_t time)
{
    if (!program || program->has_code || program->is_excused)
        return false;
    return loom_missing_processes_need_code(missing->settings) ||
           time - program->since < SHORTEST_PROGRAM;
}

/* The kernel reports the removal of a process's counters as if that had ended in its exec. */
static void take_exit(struct loom_missing_processes *missing, const struct loom_sighting *seen)
{
    const struct program *program = loom_map_get_pointer(&missing->programs, (uint64_t)seen->pid);
    char name[LOOM_PROCESS_NAME_SIZE];
    bool is_hidden = has_run_nothing(missing, program, seen->time);
    if (is_hidden)
        memcpy(name, program->name, sizeof name);
    end_program(missing, seen->pid, seen->time);
    loom_map_remove(&missing->excuses, (uint64_t)seen->pid);
    struct suspect *added = missing->are_counted && (is_hidden || loom_is_running(seen->pid, name))
                                ? suspect(missing, seen)
                                : NULL;
    if (added) {
        added->is_hidden = true;
        memcpy(added->name, name, sizeof name);
    }
}

void loom_missing_processes_see(struct loom_missing_processes *missing,
                                const struct loom_sighting *seen)
{
    struct program *program = loom_map_get_pointer(&missing->programs, (uint64_t)seen->pid);
    if (seen->kind == LOOM_SAW_FORK)
        take_fork(missing, seen);
    else if (seen->kind == LOOM_SAW_EXEC)
        begin_program(missing, seen);
    else if (seen->kind == LOOM_SAW_CODE && program)
        take_code(missing, program, seen);
    else if (seen->kind == LOOM_SAW_NAME)
        take_sign(missing, program, seen);
    else if (seen->kind == LOOM_SAW_EXIT && seen->pid == seen->tid)
        take_exit(missing, seen);
    else if (seen->kind == LOOM_SAW_GAP)
        take_gap(missing, seen);
}

void loom_missing_processes_trust(struct loom_missing_processes *missing, const char *interpreter)
{
    loom_map_set(&missing->hooked, loom_hash_text(0, interpreter), true);
    loom_map_set(&missing->hooked, 0, true);
}

uint64_t loom_missing_processes_deadline(const struct loom_missing_processes *missing)
{
    return missing->next_suspect < missing->suspects.count
               ? LOOM_AT(struct suspect, missing->suspects, missing->next_suspect)->due
               : LOOM_NEVER;
}

void loom_missing_processes_review(struct loom_missing_processes *missing, uint64_t time)
{
    while (loom_missing_processes_deadline(missing) < time) {
        struct suspect *due = LOOM_AT(struct suspect, missing->suspects, missing->next_suspect++);
        const struct program *program =
            loom_map_get_pointer(&missing->programs, (uint64_t)due->pid);
        if (due->pid && due->is_hidden) {
            loom_is_running(due->pid, due->name);
            loom_losses_add(missing->losses, due->pid, due->name,
                            "It is missing from the counts. The kernel removes the counters of a "
                            "program that is setuid, has capabilities or can't be read. Run "
                            "perfloom as that program's owner, or count a cgroup.");
        } else if (time != LOOM_NEVER && program && lacks_hooks(missing, due->pid, program, time)) {
            loom_losses_notify(missing->losses, due->pid, due->name, NO_HOOKS);
        }
    }
    if (missing->next_suspect == missing->suspects.count) {
        loom_list_free(&missing->suspects);
        missing->next_suspect = 0;
    }
}

void loom_missing_processes_finish(struct loom_missing_processes *missing)
{
    loom_missing_processes_review(missing, LOOM_NEVER);
    LOOM_EACH_ENTRY(entry, missing->programs)
        judge(missing, (int)entry->key, loom_map_entry_pointer(entry), loom_now());
    loom_map_free(&missing->programs);
    loom_map_free(&missing->excuses);
    loom_map_free(&missing->hooked);
    loom_map_free(&missing->has_calls);
}
