/* The recorder's side of the processes that write regions and calls. It opens files for those that
 * can't, hears of what they have lost, and settles the tail of each that ends abruptly.
 *
 * A keeper attends to its broker all the time. A program that records itself does so only at the
 * end, so its children can tell it things but ask nothing. */
#ifndef LOOM_RECORD_BROKER_H
#define LOOM_RECORD_BROKER_H

#include "workload/record/broker_calls.h"
#include "workload/record/tail.h"

struct loom_broker;

/* What the kernel has told a program that records itself. */
struct loom_descendants {
    struct loom_list turnovers;
    bool are_all_known;
    struct loom_list problems; /* strings, about those that are missing */
};

/* For a keeper, whose working folder is the recording. It borrows both arguments. Like the next, it
 * returns NULL if it can't listen, and all others accept that. */
struct loom_broker *loom_broker_open(const struct loom_probe_settings *settings,
                                     struct loom_losses *losses);

/* For a program that records itself into `path`. It borrows `losses`. */
struct loom_broker *loom_broker_open_own(const char *path, struct loom_losses *losses);

/* A descriptor that is readable when there is something to attend to, or -1. */
int loom_broker_watch(const struct loom_broker *broker);

/* Takes the requests that are waiting. */
void loom_broker_attend(struct loom_broker *broker);

/* For a program's own, in place of that: takes all requests, and settles the streams of all that
 * are gone. */
void loom_broker_catch_up(struct loom_broker *broker, const struct loom_descendants *descendants);

/* The process became another program at `time`, which ended the streams that it had. */
void loom_broker_note_exec(struct loom_broker *broker, int pid, uint64_t time);

/* Settles the streams of the processes that have been found to be gone. */
void loom_broker_settle(struct loom_broker *broker);

/* Changes no file, so a fork may call it. */
void loom_broker_free(struct loom_broker *broker);

#endif
