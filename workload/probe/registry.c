/* Locks are taken in this order: the registry, a thread's marker, a session, a lock. Whoever
 * holds a later one holds one of the first two, or the session is not running. */
#include "workload/probe/registry.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload/probe/aside.h"
#include "workload/probe/binding.h"
#include "workload/probe/discovery.h"
#include "workload/probe/forks.h"
#include "workload/probe/thread.h"

#define HAS_NOT_LOOKED (1U << LOOM_MAX_PROBES)

atomic_uint loom_active_probes = HAS_NOT_LOOKED;
atomic_uint loom_tracing_probes;
atomic_uint loom_tag_epoch = 1;
atomic_uint loom_stack_epoch = 1;
bool loom_needs_fence;
struct loom_session *loom_sessions[LOOM_MAX_PROBES];
LOOM_THREAD_LOCAL struct loom_thread_state loom_this_thread;

static pthread_mutex_t registry = PTHREAD_MUTEX_INITIALIZER;
static struct loom_thread_state holder; /* what the thread that has the registry had before */
static struct loom_marker *markers;
static bool calls_are_paused;
static int owner; /* the process */
static pthread_key_t key;

/* Meanwhile the thread makes no marks, even if malloc() is instrumented. */
static void lock_registry(void)
{
    if (!loom_own_marker() && !loom_forks_are_noticed())
        loom_notice_fork();
    struct loom_thread_state before = loom_this_thread;
    loom_this_thread = (struct loom_thread_state){.is_in_registry = true};
    pthread_mutex_lock(&registry);
    holder = before;
}

static void unlock_registry(void)
{
    struct loom_thread_state before = holder;
    pthread_mutex_unlock(&registry);
    loom_this_thread = before;
}

static long membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0);
}

/* Registering takes milliseconds, so it waits until there is a second thread to stop. */
static void fence_all_threads(void)
{
    atomic_thread_fence(memory_order_seq_cst);
    if (loom_needs_fence || membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0)
        return;
    membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
    if (membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0)
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 1000000}, NULL);
}

static void hold_others(void)
{
    int saved = errno;
    bool has_others = false;
    for (struct loom_marker *marker = markers; marker; marker = marker->next) {
        atomic_store(&marker->is_wanted, marker != holder.marker);
        has_others |= marker != holder.marker;
    }
    if (has_others)
        fence_all_threads();
    for (struct loom_marker *marker = markers; marker; marker = marker->next)
        while (marker != holder.marker && atomic_load(&marker->is_busy))
            sched_yield();
    errno = saved;
}

static void release_others(void)
{
    for (struct loom_marker *marker = markers; marker; marker = marker->next)
        atomic_store(&marker->is_wanted, false);
}

void loom_marker_wait(struct loom_marker *marker)
{
    atomic_thread_fence(memory_order_seq_cst);
    while (atomic_load(&marker->is_wanted)) {
        atomic_store(&marker->is_busy, false);
        lock_registry();
        atomic_store(&marker->is_busy, true);
        unlock_registry();
    }
}

static void dispose_of_lane(struct loom_marker *marker, size_t index,
                            void (*dispose)(struct loom_lane *))
{
    if (marker->lanes[index])
        dispose(marker->lanes[index]);
    marker->lanes[index] = NULL;
}

static void unlink_marker(struct loom_marker *marker, void (*dispose)(struct loom_lane *))
{
    for (size_t i = 0; i < LOOM_MAX_PROBES; i++)
        dispose_of_lane(marker, i, dispose);
    *marker->link = marker->next;
    if (marker->next)
        marker->next->link = marker->link;
    if (marker == holder.marker)
        holder.marker = NULL;
}

static void free_marker(struct loom_marker *marker)
{
    loom_marker_clear(marker);
    free(marker);
}

static void close_after_cancellation(struct loom_lane *lane)
{
    loom_lane_drop_unfinished(lane);
    loom_lane_close(lane);
}

/* The thread may have been cancelled in the middle of a mark. */
static void retire(void *argument)
{
    struct loom_marker *marker = argument;
    loom_owner_lock_give_up();
    bool was_busy = atomic_exchange(&marker->is_busy, false);
    lock_registry();
    unlink_marker(marker, was_busy ? close_after_cancellation : loom_lane_close);
    free_marker(marker);
    unlock_registry();
}

static void end_thread(void *marker)
{
    if (((struct loom_marker *)marker)->generation == atomic_load(loom_generation))
        loom_aside(retire, marker);
}

static void add_marker(void)
{
    lock_registry();
    struct loom_marker *marker = holder.marker = calloc(1, sizeof *marker);
    if (marker) {
        marker->generation = atomic_load(loom_generation);
        marker->link = &markers;
        marker->next = markers;
        if (markers)
            markers->link = &marker->next;
        markers = marker;
        pthread_setspecific(key, marker);
    }
    unlock_registry();
}

bool loom_registry_is_at_rest(void)
{
    return owner == getpid() && !loom_is_interrupted();
}

void loom_registry_freeze(void)
{
    lock_registry();
    hold_others();
}

void loom_registry_thaw(void)
{
    release_others();
    unlock_registry();
}

struct loom_marker *loom_registry_take_marker(void)
{
    struct loom_marker *own = pthread_getspecific(key);
    pthread_setspecific(key, NULL);
    return own;
}

/* The thread's own marker is not freed, as a signal handler may return to a hook that has it. */
void loom_registry_drop_markers(void)
{
    struct loom_marker *own = loom_registry_take_marker();
    for (struct loom_marker *marker; (marker = markers);) {
        unlink_marker(marker, loom_lane_abandon);
        if (marker != own)
            free_marker(marker);
    }
    pthread_mutex_unlock(&registry);
}

void loom_registry_restart(void)
{
    markers = NULL;
    owner = getpid();
    pthread_mutex_init(&registry, NULL);
}

static void add_handlers(void)
{
    pthread_key_create(&key, end_thread);
    pthread_atfork(loom_before_fork, loom_after_fork_in_parent, loom_after_fork_in_child);
}

/* Early, because glibc calls malloc() for all but the first few keys and handlers. */
__attribute__((constructor)) static void follow_threads_and_forks(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    loom_bind_to_libc();
    pthread_once(&once, add_handlers);
}

static void set_up(void)
{
    long commands = membarrier(MEMBARRIER_CMD_QUERY);
    loom_needs_fence = commands < 0 || !(commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED);
    loom_forks_watch();
    owner = getpid();
    follow_threads_and_forks();
}

static struct loom_session *last_heir(struct loom_session *session)
{
    while (session->heir)
        session = session->heir;
    return session;
}

/* LOOM_MAX_PROBES if it is not there. */
static size_t index_of(const struct loom_session *session)
{
    size_t index = 0;
    while (index < LOOM_MAX_PROBES && loom_sessions[index] != session)
        index++;
    return index;
}

static void update_tracing(void)
{
    unsigned bits = 0;
    for (size_t i = 0; i < LOOM_MAX_PROBES && !calls_are_paused; i++)
        if (loom_sessions[i] && loom_sessions[i]->settings.calls.is_wanted)
            bits |= loom_sessions[i]->bit;
    atomic_store(&loom_tracing_probes, bits & atomic_load(&loom_active_probes));
    atomic_fetch_add(&loom_stack_epoch, 1);
}

void loom_calls_pause(bool is_paused)
{
    lock_registry();
    if (calls_are_paused != is_paused) {
        calls_are_paused = is_paused;
        update_tracing();
    }
    unlock_registry();
}

static bool has_place(const struct loom_journal_place *place)
{
    for (size_t i = 0; i < LOOM_MAX_PROBES && place->path[0]; i++) {
        const struct loom_session *other = loom_sessions[i];
        if (other && !atomic_load(&other->is_deaf) && other->place.path[0] &&
            other->place.folder.st_dev == place->folder.st_dev &&
            other->place.folder.st_ino == place->folder.st_ino &&
            other->place.birth == place->birth)
            return true;
    }
    return false;
}

bool loom_registry_is_full(void)
{
    lock_registry();
    bool is_full = index_of(NULL) == LOOM_MAX_PROBES;
    unlock_registry();
    return is_full;
}

bool loom_registry_add(struct loom_session *session)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    lock_registry();
    size_t index =
        session->is_open || !has_place(&session->place) ? index_of(NULL) : LOOM_MAX_PROBES;
    if (index < LOOM_MAX_PROBES) {
        loom_sessions[index] = session;
        session->bit = 1U << index;
        if (!atomic_load(&session->is_deaf))
            atomic_fetch_or(&loom_active_probes, session->bit);
    }
    if (index < LOOM_MAX_PROBES && session->settings.calls.is_wanted) {
        calls_are_paused = false;
        atomic_fetch_add(&loom_tag_epoch, 1);
        update_tracing();
    }
    unlock_registry();
    return index < LOOM_MAX_PROBES;
}

void loom_registry_flush(struct loom_session *session, void (*inspect)(void *argument),
                         void *argument)
{
    lock_registry();
    session = last_heir(session);
    size_t index = index_of(session);
    if (index < LOOM_MAX_PROBES) {
        hold_others();
        for (struct loom_marker *marker = markers; marker; marker = marker->next)
            if (marker->lanes[index])
                loom_lane_flush(marker->lanes[index]);
        release_others();
    }
    loom_session_lock(session);
    if (index < LOOM_MAX_PROBES)
        loom_session_resume(session);
    inspect(argument);
    loom_session_unlock(session);
    unlock_registry();
}

/* A thread looks at the bits only while it holds its marker, so after this none uses the session.
 */
static int remove_session(size_t index)
{
    struct loom_session *session = loom_sessions[index];
    hold_others();
    atomic_fetch_and(&loom_active_probes, ~session->bit);
    loom_sessions[index] = NULL;
    session->bit = 0;
    if (session->settings.calls.is_wanted) {
        atomic_fetch_add(&loom_tag_epoch, 1);
        update_tracing();
    }
    for (struct loom_marker *marker = markers; marker; marker = marker->next) {
        dispose_of_lane(marker, index, loom_lane_close);
        for (size_t i = 0; i < marker->depth; i++)
            marker->calls[i].lanes &= (uint8_t) ~(1U << index);
    }
    release_others();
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
    lock_registry();
    size_t index = index_of(last_heir(session));
    int code = index < LOOM_MAX_PROBES ? remove_session(index) : 0;
    unlock_registry();
    return code;
}

static void end_recordings(void *unused)
{
    (void)unused;
    lock_registry();
    for (size_t i = 0; i < LOOM_MAX_PROBES; i++)
        if (loom_sessions[i] && loom_sessions[i]->journal)
            remove_session(i);
    unlock_registry();
}

/* If exit() came from a signal handler that interrupted us, the tails have everything. */
__attribute__((destructor)) static void end_process(void)
{
    if (loom_registry_is_at_rest())
        loom_aside(end_recordings, NULL);
}

static void look_for_recordings(void)
{
    loom_this_thread.is_in_registry = true;
    loom_join_recordings();
    loom_this_thread.is_in_registry = false;
    atomic_fetch_and(&loom_active_probes, ~HAS_NOT_LOOKED);
}

/* A signal handler may have been quicker. */
static void make_marker(void *unused)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)unused;
    pthread_once(&once, look_for_recordings);
    if (loom_probe_is_active() && !loom_this_thread.marker)
        add_marker();
}

struct loom_marker *loom_marker_make(void)
{
    if (loom_probe_is_active() && !loom_this_thread.is_in_registry)
        loom_aside(make_marker, NULL);
    return loom_this_thread.marker;
}

struct opening {
    struct loom_marker *marker;
    unsigned index;
};

static void open_lane(void *argument)
{
    const struct opening *opening = argument;
    /* The mark may have begun in the parent. */
    if (opening->marker->generation == atomic_load(loom_generation))
        opening->marker->lanes[opening->index] = loom_lane_open(loom_sessions[opening->index]);
}

struct loom_lane *loom_marker_lane(struct loom_marker *marker, unsigned index)
{
    if (!marker->lanes[index])
        loom_aside(open_lane, &(struct opening){marker, index});
    return marker->lanes[index];
}

static inline void mark_lanes(enum loom_mark mark, const char *name, bool has_room)
{
    struct loom_marker *marker = loom_marker();
    if (!marker || !loom_marker_hold(marker))
        return;
    int saved = errno;
    uint32_t id = name ? loom_name_id(&marker->names, name) : LOOM_INNERMOST;
    for (unsigned bits = atomic_load(&loom_active_probes); bits; bits &= bits - 1) {
        struct loom_lane *lane = loom_marker_lane(marker, loom_lowest(bits));
        if (!lane)
            continue;
        lane->stack_has_room = has_room;
        loom_lane_mark(lane, mark, id, true);
        lane->stack_has_room = false;
    }
    loom_marker_release(marker);
    errno = saved;
}

void loom_probe_mark(enum loom_mark mark, const char *name)
{
    mark_lanes(mark, name, false);
}

void loom_probe_mark_for_python(enum loom_mark mark, const char *name)
{
    mark_lanes(mark, name, true);
}
