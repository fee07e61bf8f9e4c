#include "workload/interposer/communicators.h"

#include <pthread.h>
#include <stdlib.h>

#define CACHE_SIZE 8
/* In place of a parent's identity. */
#define NO_PARENT 1
#define UNKNOWN_PARENT 2

struct loom_mpi_communicator loom_mpi_world;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct loom_table known;
static struct loom_map orphans; /* as a communicator's `children` */
static uint32_t last_index;

/* Changes whenever a handle loses its meaning. */
static _Atomic uint64_t epoch = 1;
static LOOM_THREAD_LOCAL struct cached {
    MPI_Comm handle;
    uint64_t epoch;
    struct loom_mpi_communicator *communicator;
} cache[CACHE_SIZE];

static LOOM_THREAD_LOCAL struct loom_mpi_communicator *being_freed;

/* Where the ranks of MPI_COMM_WORLD are found. The lock comes before the other. */
static pthread_mutex_t world_lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_world;
static struct session {
    struct session *next;
    uint64_t key;
    MPI_Group everyone;
} * sessions;

static int *count_up(int size)
{
    int *ranks = calloc((size_t)size, sizeof *ranks);
    for (int i = 0; ranks && i < size; i++)
        ranks[i] = i;
    return ranks;
}

/* Frees the group. NULL if out of memory. */
static int *world_ranks(MPI_Group group, int size)
{
    pthread_mutex_lock(&world_lock);
    MPI_Group everyone = sessions ? sessions->everyone : MPI_GROUP_NULL;
    if (has_world)
        PMPI_Comm_group(MPI_COMM_WORLD, &everyone);
    int *ranks = everyone != MPI_GROUP_NULL ? count_up(size) : NULL;
    /* Open MPI takes quadratic time to translate, but its duplicates share their group. */
    if (ranks && group != everyone) {
        int *own = ranks;
        ranks = calloc((size_t)size, sizeof *ranks);
        if (ranks)
            PMPI_Group_translate_ranks(group, size, own, everyone, ranks);
        for (int i = 0; ranks && i < size; i++)
            ranks[i] = ranks[i] == MPI_UNDEFINED ? LOOM_MPI_NOBODY : ranks[i];
        free(own);
    }
    if (has_world)
        PMPI_Group_free(&everyone);
    pthread_mutex_unlock(&world_lock);
    PMPI_Group_free(&group);
    return ranks;
}

/* The caller frees the lists, also after a failure. */
static bool read_members(MPI_Comm handle, struct loom_membership *found)
{
    MPI_Group group;
    int is_inter = 0;
    PMPI_Comm_rank(handle, &found->rank);
    PMPI_Comm_size(handle, &found->size);
    PMPI_Comm_group(handle, &group);
    found->members = world_ranks(group, found->size);
    PMPI_Comm_test_inter(handle, &is_inter);
    if (is_inter) {
        PMPI_Comm_remote_size(handle, &found->remote_size);
        PMPI_Comm_remote_group(handle, &group);
        found->remote = world_ranks(group, found->remote_size);
    }
    return found->members && (found->remote || !is_inter);
}

static uint64_t hash_ranks(const int *ranks, int count)
{
    uint64_t hash = 0;
    for (int i = 0; i < count; i++)
        hash = loom_mix(hash, (uint32_t)ranks[i]);
    return hash;
}

/* All members make their common communicators in one order, so they count alike. */
static uint64_t identify(const struct loom_membership *found, const struct loom_mpi_origin *origin)
{
    struct loom_mpi_communicator *parent =
        origin && !origin->has_other_parents ? origin->parent : NULL;
    /* The two sides of an intercommunicator come to the same sum. */
    uint64_t members =
        hash_ranks(found->members, found->size) + hash_ranks(found->remote, found->remote_size);
    uint64_t kind = loom_mix(members, origin ? origin->tag : 0);
    kind = loom_mix(kind, parent ? parent->identity : origin ? NO_PARENT : UNKNOWN_PARENT);

    struct loom_map *counts = parent ? &parent->children : &orphans;
    size_t before = loom_map_get(counts, kind);
    before = before == LOOM_ABSENT ? 0 : before;
    loom_map_set(counts, kind, before + 1);
    return loom_mix(kind, before);
}

/* Under the lock, so that no thread uses the index before the stream has it. Without an origin,
 * its making was not seen. */
static void describe(struct loom_mpi_communicator *communicator, struct loom_membership *found,
                     const struct loom_mpi_origin *origin)
{
    found->index = communicator->index = ++last_index;
    found->identity = communicator->identity = identify(found, origin);
    found->parent = origin && origin->parent ? origin->parent->index : 0;
    communicator->rank = found->rank;
    communicator->size = found->size;
    communicator->remote_size = found->remote_size;
    loom_messages_define(found);
}

/* Under the world's lock. */
static void describe_world(MPI_Group everyone)
{
    if (loom_mpi_world.index)
        return;
    struct loom_membership found = {.name = "MPI_COMM_WORLD"};
    PMPI_Group_rank(everyone, &found.rank);
    PMPI_Group_size(everyone, &found.size);
    found.members = count_up(found.size);
    pthread_mutex_lock(&lock);
    if (found.members)
        describe(&loom_mpi_world, &found, NULL);
    pthread_mutex_unlock(&lock);
    free((void *)found.members);
}

void loom_mpi_define_world(void)
{
    MPI_Group everyone;
    PMPI_Comm_group(MPI_COMM_WORLD, &everyone);
    pthread_mutex_lock(&world_lock);
    has_world = true;
    describe_world(everyone);
    pthread_mutex_unlock(&world_lock);
    PMPI_Group_free(&everyone);
}

void loom_mpi_end_world(void)
{
    pthread_mutex_lock(&world_lock);
    has_world = false;
    pthread_mutex_unlock(&world_lock);
}

void loom_mpi_begin_session(uint64_t key, MPI_Group everyone)
{
    struct session *session = malloc(sizeof *session);
    if (!session) {
        PMPI_Group_free(&everyone);
        return;
    }
    pthread_mutex_lock(&world_lock);
    *session = (struct session){sessions, key, everyone};
    sessions = session;
    describe_world(everyone);
    pthread_mutex_unlock(&world_lock);
}

void loom_mpi_end_session(uint64_t key)
{
    pthread_mutex_lock(&world_lock);
    struct session **place = &sessions;
    while (*place && (*place)->key != key)
        place = &(*place)->next;
    struct session *session = *place;
    if (session) {
        *place = session->next;
        PMPI_Group_free(&session->everyone);
    }
    pthread_mutex_unlock(&world_lock);
    free(session);
}

static struct loom_mpi_communicator *withdraw(MPI_Comm handle)
{
    pthread_mutex_lock(&lock);
    struct loom_mpi_communicator *communicator = loom_table_take(&known, LOOM_KEY(handle), NULL);
    if (communicator)
        atomic_fetch_add(&epoch, 1);
    pthread_mutex_unlock(&lock);
    return communicator;
}

static void forget(struct loom_mpi_communicator *communicator)
{
    if (communicator)
        loom_map_free(&communicator->children);
    free(communicator);
}

static struct loom_mpi_communicator *add(MPI_Comm handle, struct loom_membership *found,
                                         const struct loom_mpi_origin *origin)
{
    struct loom_mpi_communicator *communicator = calloc(1, sizeof *communicator);
    if (!communicator ||
        !loom_table_put(&known, LOOM_KEY(handle), &communicator->entry, LOOM_TABLE_FRONT)) {
        free(communicator);
        return NULL;
    }
    describe(communicator, found, origin);
    return communicator;
}

/* MPI is asked outside the lock, as it may hold a lock of its own when it calls the program back.
 */
struct loom_mpi_communicator *loom_mpi_define(MPI_Comm handle, MPI_Comm model,
                                              const struct loom_mpi_origin *origin)
{
    if (!loom_mpi_world.index)
        return NULL;
    char name[MPI_MAX_OBJECT_NAME] = "";
    int length;
    if (origin)
        forget(withdraw(handle));
    else
        PMPI_Comm_get_name(handle, name, &length);

    struct loom_mpi_communicator *communicator = NULL;
    struct loom_membership found = {.name = name[0] ? name : NULL};
    if (read_members(model, &found)) {
        pthread_mutex_lock(&lock);
        communicator = loom_table_peek(&known, LOOM_KEY(handle));
        if (!communicator)
            communicator = add(handle, &found, origin);
        pthread_mutex_unlock(&lock);
    }
    free((void *)found.members);
    free((void *)found.remote);
    return communicator;
}

struct loom_mpi_communicator *loom_mpi_look_up(MPI_Comm handle)
{
    struct cached *cached = &cache[loom_mix(0, LOOM_KEY(handle)) % CACHE_SIZE];
    uint64_t now = atomic_load_explicit(&epoch, memory_order_acquire);
    if (cached->handle == handle && cached->epoch == now)
        return cached->communicator;

    pthread_mutex_lock(&lock);
    struct loom_mpi_communicator *communicator = loom_table_peek(&known, LOOM_KEY(handle));
    pthread_mutex_unlock(&lock);
    for (struct loom_mpi_communicator *own = being_freed; own && !communicator; own = own->outer)
        if (own->handle == handle)
            return own;
    if (!communicator)
        communicator = loom_mpi_define(handle, handle, NULL);
    if (communicator)
        *cached = (struct cached){handle, now, communicator};
    return communicator;
}

struct loom_mpi_communicator *loom_mpi_begin_freeing(MPI_Comm handle)
{
    struct loom_mpi_communicator *communicator = withdraw(handle);
    if (communicator) {
        communicator->handle = handle;
        communicator->outer = being_freed;
        being_freed = communicator;
    }
    return communicator;
}

void loom_mpi_end_freeing(struct loom_mpi_communicator *communicator, bool is_freed)
{
    if (!communicator)
        return;
    being_freed = communicator->outer;
    pthread_mutex_lock(&lock);
    if (is_freed || !loom_table_put(&known, LOOM_KEY(communicator->handle), &communicator->entry,
                                    LOOM_TABLE_FRONT))
        forget(communicator);
    pthread_mutex_unlock(&lock);
}
