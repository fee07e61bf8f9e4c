/* The sessions that are running, and the threads that have lanes in them. */
#ifndef LOOM_PROBE_REGISTRY_H
#define LOOM_PROBE_REGISTRY_H

#include "workload/probe/session.h"

bool loom_registry_is_full(void);

/* From now on, marks go to it. False if LOOM_MAX_PROBES are running, or if it is not open yet and
 * another has its recording. */
bool loom_registry_add(struct loom_session *session);

/* Flushes its lanes, and calls `inspect` with the session locked. */
void loom_registry_flush(struct loom_session *session, void (*inspect)(void *argument),
                         void *argument);

/* Closes its lanes and ends it. Returns what loom_session_end() does, or 0 if it is not running. */
int loom_registry_remove(struct loom_session *session);

/* Whether this process has had a session, and the caller is no handler that has interrupted us. */
bool loom_registry_is_at_rest(void);

/* The rest is for forks.c. Between these two, no other thread is in a mark or in the registry. */
void loom_registry_freeze(void);
void loom_registry_thaw(void);

/* The calling thread's, even while that is in the registry, or NULL. It is not closed at the
 * thread's end. */
struct loom_marker *loom_registry_take_marker(void);

/* In the child of a frozen process, in place of the thaw. */
void loom_registry_drop_markers(void);

/* In any child: no thread has a marker, or the registry. */
void loom_registry_restart(void);

#endif
