/* What /proc says about a process. */
#ifndef LOOM_BASE_PROCESS_H
#define LOOM_BASE_PROCESS_H

#include "workload/base/containers.h"
#include "workload/base/error.h"

#define LOOM_PROCESS_NAME_SIZE 16

/* Returns its parent, or 0. Fills `name`, unless that is NULL. A `pid` of 0 is the caller. */
int loom_read_parent(int pid, char name[LOOM_PROCESS_NAME_SIZE]);

/* Whether its first thread has not begun to end. Only then does it fill `name`. */
bool loom_is_running(int pid, char name[LOOM_PROCESS_NAME_SIZE]);

/* The inode of the caller's namespace of pids, or 0 without /proc. */
uint64_t loom_pid_namespace(void);

/* pidfd_open(2). */
int loom_open_pidfd(int pid);

/* Replaces a list of int by its thread ids, in rising order, or by none if it is gone. False,
 * with errno set, if memory or descriptors have run out. */
bool loom_read_threads(int pid, struct loom_list *threads);

/* A thread that has ended has no memory, root or descriptors in /proc, and the first one may end
 * long before its process. Returns `tid`, unless that has ended and another has not. */
int loom_living_thread(int pid, int tid);

/* Appends the arguments that it was started with. */
void loom_read_command(int pid, struct loom_list *argv);

int loom_fail_no_process(int pid, struct loom_error *error);

/* For a program of ours that is gone before its exec. */
int loom_fail_killed_early(struct loom_error *error);

#endif
