/* libpfm4 builds some tables on first use, without locks of its own. */
#ifndef LOOM_EVENTS_LIBPFM_LOCK_H
#define LOOM_EVENTS_LIBPFM_LOCK_H

#include <pthread.h>

/* It is recursive, because a visitor looks names up. A fork waits for it. */
pthread_mutex_t *loom_libpfm_lock(void);

/* The Python module and libperfloom.so each hold this code, but call the same libpfm4. So the
 * module takes over the library's lock, before it uses its own. */
void loom_libpfm_use_lock(pthread_mutex_t *other);

/* In a child, where that was a thread of the parent. fork() calls it by itself. */
void loom_libpfm_forget_holder(void);

#endif
