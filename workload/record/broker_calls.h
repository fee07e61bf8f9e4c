/* What a probe says to its recording's broker (see broker.h). The sockets have abstract names,
 * which a process reaches whatever its user and its root. Each request has a connection of its own.
 */
#ifndef LOOM_RECORD_BROKER_CALLS_H
#define LOOM_RECORD_BROKER_CALLS_H

#include <sys/socket.h>
#include <sys/un.h>

#include "workload/record/losses.h"

#define LOOM_BROKER_NAME_SIZE 64
#define LOOM_KEEPER_BROKER_PREFIX "perfloom/keeper-"

/* The first keepers of a machine also take one of this many names, for processes without /proc. */
#define LOOM_BROKER_ALIASES 64

enum loom_errand {
    /* These are answered, which only a keeper can do. */
    LOOM_ERRAND_JOIN,   /* gives a file with the probes' settings, to the keeper's descendants */
    LOOM_ERRAND_CREATE, /* these three take the name of a file of the caller's stream */
    LOOM_ERRAND_OPEN,
    LOOM_ERRAND_REMOVE,
    /* These are not. */
    LOOM_ERRAND_ANNOUNCE, /* the caller writes the stream of this stem; its tail may come along */
    LOOM_ERRAND_LOSS,     /* these two take the text */
    LOOM_ERRAND_NOTICE,
};

struct loom_broker_request {
    uint32_t errand;
    char process[16]; /* the caller's name */
    char text[LOOM_MAX_LOSS];
};

struct loom_broker_answer {
    int32_t code; /* an errno */
    uint32_t has_fd;
    char name[LOOM_BROKER_NAME_SIZE]; /* the broker's own, which is no alias */
};

/* Anybody can take a free name, so the listener has to be root, the caller's user, or one of these.
 */
struct loom_broker_address {
    char name[LOOM_BROKER_NAME_SIZE]; /* empty for none */
    int pid;
    uid_t uid;
    bool answers;
};

/* `pid` is of the caller's namespace. */
struct loom_broker_address loom_broker_of_keeper(int pid);
struct loom_broker_address loom_broker_of_alias(unsigned index);

/* That of a recording which a program makes of itself. `owner` is the folder's. */
struct loom_broker_address loom_broker_of_path(const char *path, uid_t owner);

socklen_t loom_broker_socket_address(const char *name, struct sockaddr_un *address);

/* `fd` goes along, unless it is negative. Returns 0 or -errno. */
int loom_broker_tell(const struct loom_broker_address *broker, enum loom_errand errand,
                     const char *text, int fd);

/* Returns the descriptor that the errand gives, 0 if it gives none, or -errno: -ECONNREFUSED if no
 * broker answered. After a join, `broker` is the address to use from then on. */
int loom_broker_ask(struct loom_broker_address *broker, enum loom_errand errand, const char *text);

bool loom_broker_is_gone(const struct loom_broker_address *broker);

/* The last resort, which needs no descriptor and passes any namespace: the calling thread bears one
 * of these names for a moment, and the kernel reports that to whoever watches. */
#define LOOM_SIGN_PREFIX "perfloom:"
#define LOOM_SIGN_PYTHON LOOM_SIGN_PREFIX "python" /* this Python has its hooks */
#define LOOM_SIGN_ASTRAY LOOM_SIGN_PREFIX "astray" /* it has marks, and can't see its ancestors */
#define LOOM_SIGN_ERRNO LOOM_SIGN_PREFIX "e"       /* and a number: why it can't write them */
/* Its next child, and what that starts, runs none of the program's code. */
#define LOOM_SIGN_NO_CODE LOOM_SIGN_PREFIX "nocode"
/* And by l64a() the pid that it is about to signal, or 0 for a process group. */
#define LOOM_SIGN_KILL LOOM_SIGN_PREFIX "k"
void loom_give_sign(const char *sign);

#endif
