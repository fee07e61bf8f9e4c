#include "workload/base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "workload/base/files.h"

#define FLAG_EXITING 4

/* The same on every architecture, and missing from the headers of RHEL 8. */
#define CALL_PIDFD_OPEN 434

/* In a pid namespace with its parent's /proc, the caller's own pid would name a stranger. */
static const char *folder_of(int pid, char path[32])
{
    snprintf(path, 32, "/proc/%d", pid);
    return !pid || pid == getpid() ? "/proc/self" : path;
}

struct state {
    char name[LOOM_PROCESS_NAME_SIZE];
    int parent;
    unsigned long flags;
};

static bool read_state(int pid, struct state *state)
{
    char path[32];
    char stat[512];
    loom_read_text(AT_FDCWD, stat, sizeof stat, "%s/stat", folder_of(pid, path));
    /* The name may hold any character. After it come a letter, the parent, four more numbers and
     * the flags. */
    const char *start = strchr(stat, '(');
    char *end = strrchr(stat, ')');
    if (!start || !end || strlen(end) <= 4)
        return false;
    snprintf(state->name, sizeof state->name, "%.*s", (int)(end - start - 1), start + 1);
    state->parent = (int)strtol(end + 4, &end, 10);
    for (int i = 0; i < 5; i++)
        state->flags = strtoul(end, &end, 10);
    return true;
}

int loom_read_parent(int pid, char name[LOOM_PROCESS_NAME_SIZE])
{
    struct state state;
    if (!read_state(pid, &state))
        return 0;
    if (name)
        memcpy(name, state.name, sizeof state.name);
    return state.parent;
}

bool loom_is_running(int pid, char name[LOOM_PROCESS_NAME_SIZE])
{
    struct state state;
    bool is_running = pid > 0 && read_state(pid, &state) && !(state.flags & FLAG_EXITING);
    if (is_running)
        memcpy(name, state.name, sizeof state.name);
    return is_running;
}

uint64_t loom_pid_namespace(void)
{
    struct stat namespace;
    return stat("/proc/self/ns/pid", &namespace) == 0 ? namespace.st_ino : 0;
}

int loom_open_pidfd(int pid)
{
    return (int)syscall(CALL_PIDFD_OPEN, pid, 0);
}

bool loom_read_threads(int pid, struct loom_list *threads)
{
    char path[32];
    struct loom_list names = {0};
    int code = -loom_read_folder(AT_FDCWD, &names, "%s/task", folder_of(pid, path));
    loom_list_free(threads);
    LOOM_EACH(char *, name, names) {
        int *tid = loom_list_add(threads, sizeof *tid);
        if (tid)
            *tid = (int)strtol(*name, NULL, 10);
        else
            code = ENOMEM;
    }
    loom_strings_free(&names);
    errno = code;
    return !loom_is_exhaustion(code);
}

static bool has_memory(int pid, int tid)
{
    char path[32];
    char sizes[8];
    loom_read_text(AT_FDCWD, sizes, sizeof sizes, "%s/task/%d/statm", folder_of(pid, path), tid);
    return sizes[0] && sizes[0] != '0';
}

int loom_living_thread(int pid, int tid)
{
    struct loom_list threads = {0};
    if (pid > 0 && !has_memory(pid, tid))
        loom_read_threads(pid, &threads);
    LOOM_EACH(int, other, threads) {
        if (has_memory(pid, *other)) {
            tid = *other;
            break;
        }
    }
    loom_list_free(&threads);
    return tid;
}

void loom_read_command(int pid, struct loom_list *argv)
{
    char folder[32];
    char path[64];
    char text[4096] = "";
    int tid = loom_living_thread(pid, pid);
    if (tid == pid)
        snprintf(path, sizeof path, "%s/cmdline", folder_of(pid, folder));
    else
        snprintf(path, sizeof path, "%s/task/%d/cmdline", folder_of(pid, folder), tid);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? 0 : read(file, text, sizeof text - 1);
    loom_close(&file);
    /* A server that sets its title pads it with zeros. */
    while (size > 0 && !text[size - 1])
        size--;
    for (const char *word = text; word - text < size; word += strlen(word) + 1)
        loom_strings_add(argv, word, sizeof text);
}

int loom_fail_no_process(int pid, struct loom_error *error)
{
    return loom_fail(error, LOOM_FAULT_ARGUMENT, ESRCH,
                     "There is no running process %d. `pgrep NAME` finds a process's id.", pid);
}

int loom_fail_killed_early(struct loom_error *error)
{
    return loom_fail(error, LOOM_FAULT_LAUNCH, ESRCH,
                     "The target was killed before it could start. If nobody did that on purpose, "
                     "look for the cause in the system log.");
}
