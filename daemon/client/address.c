#include "daemon/client/address.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "workload/base/files.h"

#define OTHER_PLACE "Set PERFLOOM_SOCKET to a path in a folder of your own."

static int make_address(const char *path, struct sockaddr_un *address, struct loom_error *error)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address->sun_path)
        return loom_fail(error, LOOM_FAULT_ARGUMENT, ENAMETOOLONG,
                         "The socket's path, %s, is longer than the limit of %zu bytes. Set "
                         "PERFLOOM_SOCKET to a shorter one.",
                         path, sizeof address->sun_path - 1);
    memcpy(address->sun_path, path, strlen(path));
    return 0;
}

bool loom_peer_is_own_user(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

int loom_peer_pid(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? peer.pid : 0;
}

int loom_address_connect(const char *path, struct loom_error *error)
{
    struct sockaddr_un address;
    if (make_address(path, &address, error) < 0)
        return -error->code;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return loom_fail_system(error, errno, "reach the service");
    int code = connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ? errno : 0;
    if (code == 0 && loom_peer_is_own_user(fd))
        return fd;
    close(fd);
    if (code == ENOENT || code == ECONNREFUSED)
        return loom_fail(error, LOOM_FAULT_DAEMON, ECONNREFUSED,
                         "The service is not running. Start it: perfloom daemon start");
    if (code == 0 || code == EACCES)
        return loom_fail(error, LOOM_FAULT_DAEMON, EACCES,
                         "The socket %s is another user's. " OTHER_PLACE, path);
    return loom_fail(error, LOOM_FAULT_DAEMON, code,
                     "Cannot reach the service at %s: %s. " OTHER_PLACE, path, strerror(code));
}

static int make_private_folder(struct sockaddr_un address, struct loom_error *error)
{
    const char *path = dirname(address.sun_path);
    struct stat folder;
    if ((mkdir(path, 0700) < 0 && errno != EEXIST) || lstat(path, &folder) < 0)
        return loom_fail(error, LOOM_FAULT_DAEMON, errno,
                         "Cannot make the folder %s for the socket: %s. " OTHER_PLACE, path,
                         strerror(errno));
    if (!S_ISDIR(folder.st_mode) || folder.st_uid != geteuid() || (folder.st_mode & 022))
        return loom_fail(error, LOOM_FAULT_DAEMON, EACCES,
                         "The socket's folder, %s, is not private: it must be a real folder that "
                         "this user owns and no other can write. " OTHER_PLACE,
                         path);
    return 0;
}

/* The lock dies with its service, so whoever gets it knows that a socket there is stale. */
static int take_lock(const char *path, int *lock, struct loom_error *error)
{
    char name[sizeof(struct sockaddr_un) + sizeof ".lock"];
    snprintf(name, sizeof name, "%s.lock", path);
    *lock = open(name, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (*lock >= 0 && flock(*lock, LOCK_EX | LOCK_NB) == 0)
        return 0;
    if (errno == EWOULDBLOCK)
        return loom_fail(error, LOOM_FAULT_DAEMON, EADDRINUSE,
                         "The service is already running at %s. To end it: perfloom daemon stop",
                         path);
    return loom_fail(error, LOOM_FAULT_DAEMON, errno, "Cannot lock %s: %s. %s", name,
                     strerror(errno), loom_remedy(errno, OTHER_PLACE));
}

int loom_address_listen(const char *path, int *lock, struct loom_error *error)
{
    struct sockaddr_un address;
    if (make_address(path, &address, error) < 0 || make_private_folder(address, error) < 0 ||
        take_lock(path, lock, error) < 0)
        return -error->code;
    struct stat file;
    if (lstat(path, &file) == 0 && (!S_ISSOCK(file.st_mode) || unlink(path) < 0))
        return loom_fail(error, LOOM_FAULT_DAEMON, EEXIST,
                         "%s is in the way of the socket. Move it away, or set PERFLOOM_SOCKET.",
                         path);

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    mode_t mask = umask(0177);
    bool listens = fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
                   listen(fd, SOMAXCONN) == 0;
    int code = errno;
    umask(mask);
    if (listens)
        return fd;
    loom_close(&fd);
    return loom_fail_system(error, code, "listen on the service's socket");
}
