#include "workload/base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "workload/base/files.h"

/* In a pid namespace with its parent's /proc, the caller's own pid would name a stranger. */
static const char *folder_of(int pid, char path[32])
{
    snprintf(path, 32, "/proc/%d", pid);
    return !pid || pid == getpid() ? "/proc/self" : path;
}

int loom_read_parent(int pid, char name[LOOM_PROCESS_NAME_SIZE])
{
    char path[32];
    char stat[512];
    loom_read_text(AT_FDCWD, stat, sizeof stat, "%s/stat", folder_of(pid, path));
    /* The name may hold any character. After it come the state and the parent. */
    const char *start = strchr(stat, '(');
    const char *end = strrchr(stat, ')');
    if (!start || !end || strlen(end) <= 4)
        return 0;
    if (name)
        snprintf(name, LOOM_PROCESS_NAME_SIZE, "%.*s", (int)(end - start - 1), start + 1);
    return (int)strtol(end + 4, NULL, 10);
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
