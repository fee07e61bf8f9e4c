/* Locks are taken in this order: the registry, a thread, a session, the names. Whoever holds a
 * later one holds one of the first two, or the session is not running. */
#include "workload/probe/registry.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "workload/probe/discovery.h"
#include "workload/probe/lane.h"
#include "workload/probe/names.h"

#define HAS_NOT_LOOKED (1U << LOOM_MAX_PROBES)

enum holder { NOBODY, ITSELF, ANOTHER };

struct thread {
    atomic_int holder;
    struct loom_lane *lanes[LOOM_MAX_PROBES];
    struct thread *next;
    struct thread **link; /* what points to this one */
    struct loom_name_cache names;
};

atomic_uint loom_active_probes = HAS_NOT_LOOKED;

static pthread_mutex_t registry = PTHREAD_MUTEX_INITIALIZER;
static struct loom_session *sessions[LOOM_MAX_PROBES];
static struct thread *threads;
static int owner; /* the process */
static pthread_key_t key;
static _Thread_local struct thread *self;

static void hold(struct thread *thread)
{
    for (int expected = NOBODY; !atomic_compare_exchange_weak(&thread->holder, &expected, ANOTHER);
         expected = NOBODY)
        sched_yield();
}

static void release(struct thread *thread)
{
    atomic_store_explicit(&thread->holder, NOBODY, memory_order_release);
}

static void dispose_of_lane(struct thread *thread, size_t index,
                            void (*dispose)(struct loom_lane *))
{
    if (thread->lanes[index])
        dispose(thread->lanes[index]);
    thread->lanes[index] = NULL;
}

static void remove_thread(struct thread *thread, void (*dispose)(struct loom_lane *))
{
    for (size_t i = 0; i < LOOM_MAX_PROBES; i++)
        dispose_of_lane(thread, i, dispose);
    *thread->link = thread->next;
    if (thread->next)
        thread->next->link = thread->link;
    free(thread);
}

static void end_thread(void *thread)
{
    pthread_mutex_lock(&registry);
    self = NULL;
    remove_thread(thread, loom_lane_close);
    pthread_mutex_unlock(&registry);
}

static struct thread *add_thread(void)
{
    struct thread *thread = calloc(1, sizeof *thread);
    if (!thread)
        return NULL;
    pthread_mutex_lock(&registry);
    thread->link = &threads;
    thread->next = threads;
    if (threads)
        threads->link = &thread->next;
    self = threads = thread;
    pthread_setspecific(key, thread);
    pthread_mutex_unlock(&registry);
    return thread;
}

static void before_fork(void)
{
    pthread_mutex_lock(&registry);
    for (struct thread *thread = threads; thread; thread = thread->next)
        if (thread != self)
            hold(thread);
}

static void after_fork_in_parent(void)
{
    for (struct thread *thread = threads; thread; thread = thread->next)
        if (thread != self)
            release(thread);
    pthread_mutex_unlock(&registry);
}

/* The counters and the files are the parent's. The child opens its own at its first mark. */
static void after_fork_in_child(void)
{
    int saved = errno;
    while (threads)
        remove_thread(threads, loom_lane_abandon);
    self = NULL;
    pthread_setspecific(key, NULL);
    for (size_t i = 0; i < LOOM_MAX_PROBES; i++)
        if (sessions[i]) {
            loom_session_close(sessions[i]);
            sessions[i]->is_fork = true;
        }
    owner = getpid();
    pthread_mutex_unlock(&registry);
    errno = saved;
}

static void set_up(void)
{
    owner = getpid();
    pthread_key_create(&key, end_thread);
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* LOOM_MAX_PROBES if it is not there. */
static size_t index_of(const struct loom_session *session)
{
    size_t index = 0;
    while (index < LOOM_MAX_PROBES && sessions[index] != session)
        index++;
    return index;
}

bool loom_registry_add(struct loom_session *session)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    pthread_mutex_lock(&registry);
    size_t index = index_of(NULL);
    if (index < LOOM_MAX_PROBES) {
        sessions[index] = session;
        atomic_fetch_or(&loom_active_probes, 1U << index);
    }
    pthread_mutex_unlock(&registry);
    return index < LOOM_MAX_PROBES;
}

void loom_registry_flush(struct loom_session *session, void (*inspect)(void *argument),
                         void *argument)
{
    pthread_mutex_lock(&registry);
    size_t index = index_of(session);
    for (struct thread *thread = threads; thread && index < LOOM_MAX_PROBES;
         thread = thread->next) {
        hold(thread);
        if (thread->lanes[index])
            loom_lane_flush(thread->lanes[index]);
        release(thread);
    }
    loom_session_lock(session);
    if (index < LOOM_MAX_PROBES)
        loom_session_resume(session);
    inspect(argument);
    loom_session_unlock(session);
    pthread_mutex_unlock(&registry);
}

/* A thread looks at the bits only while it holds itself, so after this none uses the session. */
static int remove_session(size_t index)
{
    struct loom_session *session = sessions[index];
    atomic_fetch_and(&loom_active_probes, ~(1U << index));
    for (struct thread *thread = threads; thread; thread = thread->next) {
        hold(thread);
        dispose_of_lane(thread, index, loom_lane_close);
        release(thread);
    }
    sessions[index] = NULL;
    loom_session_lock(session);
    if (session->observer)
        loom_session_resume(session);
    int code = session->is_open ? loom_session_end(session) : 0;
    loom_session_close(session);
    loom_session_unlock(session);
    return code;
}

int loom_registry_remove(struct loom_session *session)
{
    pthread_mutex_lock(&registry);
    size_t index = index_of(session);
    int code = index < LOOM_MAX_PROBES ? remove_session(index) : 0;
    pthread_mutex_unlock(&registry);
    return code;
}

/* If exit() came from a signal handler that interrupted us, the tails have everything. */
__attribute__((destructor)) static void end_process(void)
{
    if (owner != getpid() || (self && atomic_load(&self->holder) != NOBODY) ||
        pthread_mutex_trylock(&registry) != 0)
        return;
    for (size_t i = 0; i < LOOM_MAX_PROBES; i++)
        if (sessions[i] && sessions[i]->journal)
            remove_session(i);
    pthread_mutex_unlock(&registry);
}

static void join_recording(void)
{
    static struct loom_session recorded = {.lock = PTHREAD_MUTEX_INITIALIZER};
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    if (loom_discover(&recorded.place, &recorded.settings))
        loom_registry_add(&recorded);
    atomic_fetch_and(&loom_active_probes, ~HAS_NOT_LOOKED);
    pthread_setcancelstate(state, NULL);
}

static void mark_lanes(struct thread *thread, enum loom_mark mark, const char *name)
{
    unsigned active = atomic_load(&loom_active_probes);
    uint32_t id = name ? loom_name_id(&thread->names, name) : LOOM_INNERMOST;
    for (; active; active &= active - 1) {
        unsigned index = (unsigned)__builtin_ctz(active);
        struct loom_lane **lane = &thread->lanes[index];
        if (atomic_load_explicit(&sessions[index]->is_deaf, memory_order_relaxed))
            atomic_fetch_and(&loom_active_probes, ~(1U << index));
        else if (*lane || (*lane = loom_lane_open(sessions[index])))
            loom_lane_mark(*lane, mark, id, true);
    }
}

/* False if the thread is in the middle of a mark already. */
static bool hold_self(struct thread *thread)
{
    for (int found = NOBODY; !atomic_compare_exchange_strong(&thread->holder, &found, ITSELF);
         found = NOBODY) {
        if (found == ITSELF)
            return false;
        sched_yield();
    }
    return true;
}

void loom_probe_mark(enum loom_mark mark, const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved = errno;
    if (atomic_load(&loom_active_probes) & HAS_NOT_LOOKED)
        pthread_once(&once, join_recording);
    struct thread *thread = self;
    if (!thread && loom_probe_is_active())
        thread = add_thread();
    if (thread && hold_self(thread)) {
        mark_lanes(thread, mark, name);
        release(thread);
    }
    errno = saved;
}
