/* What a client says to perfloomd. It is framed like the record stream that comes back. */
#ifndef LOOM_DAEMON_PROTOCOL_H
#define LOOM_DAEMON_PROTOCOL_H

#include "workload/record/fields.h"

enum loom_message_kind {
    LOOM_MESSAGE_STDIO = 64,   /* the descriptor sent with it becomes the target's `number` */
    LOOM_MESSAGE_MEASURE = 65, /* a struct loom_request; the run record is the answer */
    LOOM_MESSAGE_START = 66,   /* lets the target exec */
    LOOM_MESSAGE_SIGNAL = 67,  /* sends the target signal `number` */
    LOOM_MESSAGE_STOP = 68,    /* ends the target, with `number` nanoseconds of grace */
    LOOM_MESSAGE_RELEASE = 69, /* after the end record: what the target left running may stay */
};

/* The payload of every message but the request. */
struct loom_command {
    uint64_t number;
};

extern const struct loom_schema loom_command_schema;

#endif
