/* perfloomd: the process that launches and samples a target on behalf of a client. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "daemon/job.h"
#include "workload/base/text.h"

/* Keeps our own descriptors out of the standard three. The target finds them closed, as we did. */
static void fill_standard_descriptors(void)
{
    int fd;
    while ((fd = open("/", O_PATH | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO) {}
    if (fd >= 0)
        close(fd);
}

int main(int argc, char **argv)
{
    /* Signals for the terminal's or the caller's process group are the target's business. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    fill_standard_descriptors();

    uint64_t socket;
    if (argc != 3 || strcmp(argv[1], "--private") != 0 || !loom_parse_number(argv[2], &socket) ||
        socket > INT_MAX || fcntl((int)socket, F_SETFD, FD_CLOEXEC) < 0) {
        fputs("perfloomd is started by perfloom. Try: perfloom stat -- COMMAND\n", stderr);
        return 2;
    }
    loom_job_serve((int)socket);
    return 0;
}
