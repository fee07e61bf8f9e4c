#include "workload/launch/shells.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload/base/files.h"
#include "workload/base/process.h"

/* Its name would be that of the script. */
static bool is_shell(int pid)
{
    char link[32];
    char path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    return readlink(link, path, sizeof path - 1) > 0 &&
           fnmatch("@(?(a|ba|da|k|mk|z|c|tc)sh*([0-9])|busybox)", basename(path), FNM_EXTMATCH) ==
               0;
}

/* Appends pidfds, since a shell may reap its children at any time. */
static void find_commands(int shell, const struct loom_list *names, struct loom_list *commands)
{
    if (!is_shell(shell))
        return;
    LOOM_EACH(char *, name, *names) {
        int pid = (int)strtol(*name, NULL, 10);
        bool is_command =
            pid > 0 && getpgid(pid) == getpgid(shell) && loom_read_parent(pid, NULL) == shell;
        int *command = is_command ? loom_list_add(commands, sizeof *command) : NULL;
        if (command) {
            *command = loom_open_pidfd(pid);
            find_commands(pid, names, commands);
        }
    }
}

void loom_signal_with_commands(int pid, int signal)
{
    struct loom_list names = {0};
    struct loom_list commands = {0};
    if (is_shell(pid))
        loom_read_folder(AT_FDCWD, &names, "/proc");
    find_commands(pid, &names, &commands);
    /* A shell that has not had the signal when its command dies of it goes on with the script. */
    kill(pid, signal);
    LOOM_EACH(int, command, commands) {
        syscall(SYS_pidfd_send_signal, *command, signal, NULL, 0);
        loom_close(command);
    }
    loom_list_free(&commands);
    loom_strings_free(&names);
}
