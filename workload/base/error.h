/* The one error convention: a function that fails returns -errno, or NULL, and fills a message. */
#ifndef LOOM_BASE_ERROR_H
#define LOOM_BASE_ERROR_H

#include <stdbool.h>

/* What a caller can do about a failure. The values travel in the record stream. */
enum loom_fault {
    LOOM_FAULT_SYSTEM = 0,
    LOOM_FAULT_ARGUMENT = 1,
    LOOM_FAULT_UNKNOWN_EVENT = 2,
    LOOM_FAULT_UNSUPPORTED = 3,
    LOOM_FAULT_LAUNCH = 4,
    LOOM_FAULT_DAEMON = 5,
    LOOM_FAULT_STREAM = 6,
    LOOM_FAULT_RECORDING = 7,
};

struct loom_error {
    enum loom_fault fault;
    int code;           /* a positive errno; 0 while nothing has failed */
    char message[2048]; /* whole sentences: the cause, then the remedy */
};

/* Fills `error` and returns -code. */
int loom_fail(struct loom_error *error, enum loom_fault fault, int code, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Reports that `action` ("create a socket") failed with `code`, with the remedy for a limit. */
int loom_fail_system(struct loom_error *error, int code, const char *action);

/* Whether descriptors or memory have run out, which says nothing about what was being opened. */
bool loom_is_exhaustion(int code);

/* The remedy, as a sentence, if `code` says that descriptors, processes or memory have run out.
 * Otherwise `fallback`. */
const char *loom_remedy(int code, const char *fallback);

int loom_fail_memory(struct loom_error *error);

/* Follows the advice `ulimit -n`, which a shell refuses an ordinary user beyond the hard limit. */
const char *loom_who_raises_descriptors(void);

#endif
