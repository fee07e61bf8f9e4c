/* Private to this folder: the two forked processes, and what they say to the launcher. */
#ifndef LOOM_LAUNCH_KEEPER_H
#define LOOM_LAUNCH_KEEPER_H

#include "workload/launch/launch.h"

#define LOOM_GRACE_AFTER_PROGRAM (3 * LOOM_SECOND)

/* No signal announces an orphan whose parent was not our child. */
#define LOOM_RESCAN_INTERVAL (50 * LOOM_MILLISECOND)

/* Keeper to launcher, after the program's pid (or -errno). */
struct loom_news {
    enum { LOOM_NEWS_LOSS, LOOM_NEWS_NOTICE, LOOM_NEWS_END, LOOM_NEWS_LAST } kind;
    struct loom_exit end;
    char text[LOOM_MAX_LOSS];
};

/* Launcher to keeper. */
struct loom_order {
    enum { LOOM_ORDER_SIGNAL, LOOM_ORDER_STOP, LOOM_ORDER_LEAVE } kind;
    uint64_t argument;
};

/* Child to launcher: one just before each exec, and another if they all fail. */
struct loom_attempt {
    enum { LOOM_ATTEMPT_EXEC, LOOM_ATTEMPT_CHDIR, LOOM_ATTEMPT_INTERPRETER } step;
    int code;
    uint64_t monotonic_ns;
    bool is_hidden;
};

_Noreturn void loom_keeper_run(const struct loom_program *program, struct loom_duties duties,
                               const int stdio[3], int launcher, int gate);
_Noreturn void loom_child_run(const struct loom_program *program, const int stdio[3], int gate);

/* Puts a failed attempt into words, and returns its -errno. */
int loom_child_explain(const struct loom_program *program, const struct loom_attempt *attempt,
                       struct loom_error *error);

/* Sends `signal` to each child of the calling process, and returns how many there are that it may
 * signal. With `told`, a list of int, each child gets it only once. */
size_t loom_signal_children(int signal, struct loom_list *told);

#endif
