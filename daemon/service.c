#include "daemon/service.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/client/address.h"
#include "daemon/job_table.h"
#include "workload/base/files.h"

#define PAUSE_WITHOUT_DESCRIPTORS (100 * LOOM_MILLISECOND)

enum { WATCH_SIGNALS, WATCH_LISTENER, WATCH_PEERS };

struct service {
    int listener;
    int signals;
    int exporter; /* its pid, or 0 */
    uint64_t accept_at;
    struct loom_job_table table;
    struct pollfd watched[WATCH_PEERS + LOOM_MAX_PEERS + LOOM_MAX_JOBS];
};

static void attend_signals(struct service *service)
{
    struct signalfd_siginfo received;
    while (read(service->signals, &received, sizeof received) > 0)
        if (received.ssi_signo != SIGCHLD)
            loom_job_table_stop(&service->table);
    for (int pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;) {
        if (pid == service->exporter) {
            service->exporter = 0;
            service->table.metrics = NULL;
        }
    }
}

static void accept_peer(struct service *service)
{
    int socket = accept4(service->listener, NULL, NULL, SOCK_CLOEXEC);
    if (socket >= 0)
        loom_job_table_admit(&service->table, socket);
    else if (errno == EMFILE || errno == ENFILE)
        service->accept_at = loom_now() + PAUSE_WITHOUT_DESCRIPTORS;
}

static void step(struct service *service)
{
    struct loom_job_table *table = &service->table;
    size_t peer_count = table->peer_count;
    size_t job_count = table->job_count;
    struct pollfd *peers = service->watched + WATCH_PEERS;
    struct pollfd *jobs = peers + peer_count;
    bool accepts = loom_now() >= service->accept_at;
    service->watched[WATCH_SIGNALS] = (struct pollfd){service->signals, POLLIN};
    service->watched[WATCH_LISTENER] = (struct pollfd){accepts ? service->listener : -1, POLLIN};
    for (size_t i = 0; i < peer_count; i++)
        peers[i] = loom_channel_watch(&table->peers[i].channel);
    /* Only those that run: poll() refuses more entries than the limit on descriptors. */
    size_t running = 0;
    for (size_t i = 0; i < job_count; i++)
        if (loom_service_job_runs(table->jobs[i]))
            jobs[running++] = loom_channel_watch(&table->jobs[i]->worker);
    poll(service->watched, WATCH_PEERS + peer_count + running,
         loom_poll_timeout(accepts ? LOOM_NEVER : service->accept_at));

    if (service->watched[WATCH_SIGNALS].revents)
        attend_signals(service);
    for (size_t i = 0, watched = 0; i < job_count; i++)
        if (loom_service_job_runs(table->jobs[i]) && jobs[watched++].revents)
            loom_job_table_attend_job(table, table->jobs[i]);
    for (size_t i = 0; i < peer_count; i++)
        if (peers[i].revents & ~POLLOUT)
            loom_job_table_attend_peer(table, &table->peers[i]);
    loom_job_table_sweep(table);
    if (service->watched[WATCH_LISTENER].revents)
        accept_peer(service);
}

static int leave_caller(struct loom_error *error)
{
    int pid = fork();
    if (pid < 0)
        return loom_fail_system(error, errno, "start the service");
    if (pid > 0)
        _exit(0);
    setsid();
    int null = open("/dev/null", O_RDWR);
    for (int fd = 0; fd < 3; fd++)
        dup2(null, fd);
    close(null);
    return 0;
}

/* It inherits its listening socket from whoever started the service. */
static int start_exporter(char **command)
{
    int self = getpid();
    int pid = fork();
    if (pid == 0) {
        sigset_t none;
        sigemptyset(&none);
        /* Ctrl-C on a service in the foreground is for the service to pass on. */
        signal(SIGINT, SIG_IGN);
        sigprocmask(SIG_SETMASK, &none, NULL);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        /* The service may have been killed before that. */
        if (getppid() == self)
            execv(command[0], command);
        _exit(127);
    }
    return pid;
}

static int prepare(struct service *service, const struct loom_service_options *options, int lock,
                   struct loom_error *error)
{
    if (options->in_background && leave_caller(error) < 0)
        return -error->code;
    signal(SIGCHLD, SIG_DFL);
    service->exporter = options->metrics ? start_exporter(options->exporter) : 0;
    if (service->exporter < 0 || chdir("/") < 0)
        return loom_fail_system(error, errno, "start the service");
    service->table.metrics = options->metrics;
    loom_close_all_but((int[]){service->listener, lock}, 2);

    /* Each recording and each target gets its own client's mask. */
    umask(0);
    getrlimit(RLIMIT_NOFILE, &service->table.files);
    setrlimit(RLIMIT_NOFILE,
              &(struct rlimit){service->table.files.rlim_max, service->table.files.rlim_max});
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    service->signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return service->signals < 0 ? loom_fail_system(error, errno, "start the service") : 0;
}

int loom_service_run(const struct loom_service_options *options, struct loom_error *error)
{
    static struct service service;
    int lock = -1;
    service.listener = loom_address_listen(options->socket_path, &lock, error);
    if (service.listener < 0)
        return service.listener;
    int status = prepare(&service, options, lock, error);
    while (status == 0 && (!service.table.is_stopping || loom_job_table_running(&service.table)))
        step(&service);

    unlink(options->socket_path);
    close(service.listener);
    if (service.exporter > 0)
        kill(service.exporter, SIGKILL);
    while (wait(NULL) > 0) {}
    /* Before the exit wakes those who wait for it, so that they can start another service. */
    close(lock);
    return status;
}
