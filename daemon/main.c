/* perfloomd launches and samples targets, for the one client that started it or as a service:
 *
 *     perfloomd --private SOCKET_FD
 *     perfloomd --foreground|--background SOCKET_PATH [METRICS_ADDRESS EXPORTER ARG...] */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "daemon/job.h"
#include "daemon/service.h"
#include "workload/base/text.h"

#define EXIT_ALREADY_RUNNING 3

/* Keeps our own descriptors out of the standard three. The target finds them closed, as we did. */
static void fill_standard_descriptors(void)
{
    int fd;
    while ((fd = open("/", O_PATH | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO) {}
    if (fd >= 0)
        close(fd);
}

static int serve(int argc, char **argv)
{
    struct loom_error error;
    struct loom_service_options options = {
        .socket_path = argv[2],
        .in_background = strcmp(argv[1], "--background") == 0,
        .metrics = argc > 4 ? argv[3] : NULL,
        .exporter = argc > 4 ? argv + 4 : NULL,
    };
    int status = loom_service_run(&options, &error);
    if (status == 0)
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return status == -EADDRINUSE ? EXIT_ALREADY_RUNNING : 1;
}

int main(int argc, char **argv)
{
    /* Signals for the terminal's or the caller's process group are the target's business. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    fill_standard_descriptors();

    if (argc >= 3 && (strcmp(argv[1], "--foreground") == 0 || strcmp(argv[1], "--background") == 0))
        return serve(argc, argv);
    uint64_t socket;
    if (argc != 3 || strcmp(argv[1], "--private") != 0 || !loom_parse_number(argv[2], &socket) ||
        socket > INT_MAX) {
        fputs("perfloomd is started by perfloom. Try: perfloom stat -- COMMAND\n", stderr);
        return 2;
    }
    loom_job_serve((int)socket);
    return 0;
}
