/* Parts a child from its parent's counters and files. It opens its own at its first mark. */
#ifndef LOOM_PROBE_FORKS_H
#define LOOM_PROBE_FORKS_H

#include <stdbool.h>

/* Once, before the first session runs. */
void loom_forks_watch(void);

/* Otherwise loom_notice_fork() is due. */
bool loom_forks_are_noticed(void);

/* fork() calls these by itself. */
void loom_before_fork(void);
void loom_after_fork_in_parent(void);
void loom_after_fork_in_child(void);

/* For a child whose parent has called none of those. Without this, its first mark notices. */
void loom_after_unprepared_fork(void);

#endif
