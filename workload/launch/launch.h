/* Starts a program behind a gate, so that its counters can be opened before it runs.
 *
 * The program's parent is a small process of ours, the keeper. It adopts the program's orphans, so
 * it always knows the whole family, and it ends that family if its own parent dies. */
#ifndef LOOM_LAUNCH_LAUNCH_H
#define LOOM_LAUNCH_LAUNCH_H

#include "workload/base/clock.h"
#include "workload/record/losses.h"

/* SIGTERM often goes to the whole process group, and then the program is already shutting down. */
#define LOOM_GRACE_AFTER_SIGTERM (10 * LOOM_SECOND)

/* What is said of a process that outlives the program. */
#define LOOM_LEFT_RUNNING                                                                          \
    "It was still running in the background when the program ended, and its work from then on is " \
    "missing. To measure that, let the program wait for it."

static inline uint64_t loom_signal_bit(int signal)
{
    return UINT64_C(1) << (signal - 1);
}

/* The program and everything that it inherits. */
struct loom_program {
    struct loom_list argv;
    struct loom_list env;
    char *cwd; /* NULL to inherit */
    uint64_t blocked_signals;
    uint64_t ignored_signals;
    /* The recording that its probes are to write into, or NULL. They find it as the keeper's
     * working folder, so the program's environment and descriptors stay as they are. */
    char *recording;
    /* An MPI launcher signals the whole process group, so what reaches us all has reached it. */
    uint64_t is_rank;
    /* It can't open /dev/tty, but stays in the process group, which Ctrl-C and Ctrl-Z reach. */
    uint64_t leaves_terminal;
};

extern const struct loom_schema loom_program_schema;

/* Gives `program` the signal state that a child of the calling thread would have. */
void loom_program_inherit_signals(struct loom_program *program);

struct loom_exit {
    int returncode; /* negative for a signal */
    uint64_t monotonic_ns;
    uint64_t user_ns;
    uint64_t system_ns;
    uint64_t faults;   /* page faults */
    uint64_t waits;    /* voluntary context switches */
    bool was_outlived; /* by descendants that have been ended since */
};

/* What the keeper is to look out for. */
struct loom_duties {
    const struct loom_probe_settings *probe; /* for the program's recording, if it has one */
    bool is_counted;                         /* the counts are the program's, and end with it */
};

struct loom_launch {
    const struct loom_program *program;
    int pid;
    int keeper_pid;
    int keeper; /* a socket, readable when it has news */
    int gate;
    bool is_hidden; /* the kernel removes the counters of a program that changes privileges */
    bool has_ended;
    struct loom_exit end;
};

/* Forks the program, which waits at the gate. `stdio` holds its first three descriptors, or -1 for
 * each that it inherits. The caller has one thread, with all signals blocked and descriptors 0 to 2
 * open. It leaves its session to the keeper and the program, and gets their group's SIGTERM from
 * the keeper. Close the launch whatever the result. */
int loom_launch_prepare(struct loom_launch *launch, const struct loom_program *program,
                        struct loom_duties duties, const int stdio[3], struct loom_error *error);

/* Opens the gate, and returns when the program runs. `exec_ns` is the time just before its exec. */
int loom_launch_start(struct loom_launch *launch, uint64_t *exec_ns, struct loom_error *error);

void loom_launch_signal(const struct loom_launch *launch, int signal);

/* Sends SIGTERM to the program and its descendants, and after `grace_ns` SIGKILL. */
void loom_launch_stop(const struct loom_launch *launch, uint64_t grace_ns);

/* Waits for the keeper's next news, and appends a loss to `out` as a record. The last is the
 * program's end. After a stop, or a signal that asks for the end, that waits for the descendants.
 */
int loom_launch_listen(struct loom_launch *launch, struct loom_bytes *out,
                       struct loom_error *error);

/* After the end: waits a moment for what the program has left running, and takes the last losses.
 * If all of that has ended meanwhile, `stragglers` names it. Otherwise it is empty. */
int loom_launch_await_family(struct loom_launch *launch, struct loom_bytes *out,
                             char stragglers[LOOM_MAX_LOSS], struct loom_error *error);

/* Ends what is left of the family, unless the program has ended and `spare_orphans` is set. */
void loom_launch_close(struct loom_launch *launch, bool spare_orphans);

/* After that: returns when the spared orphans have ended. It ends them after SIGTERM, and after the
 * death of the caller's parent, `client`. */
void loom_launch_hold_orphans(int client);

#endif
