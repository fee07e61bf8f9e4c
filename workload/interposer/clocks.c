#include "workload/interposer/clocks.h"

#include <sched.h>
#include <stdlib.h>

#include "workload/base/clock.h"
#include "workload/interposer/communicators.h"
#include "workload/interposer/meeting.h"

#define ROUNDS 16
#define NAP_NS 500000
/* Longer than a nap, or two ranks could take turns at sleeping. */
#define ALERT_NS (2 * LOOM_MILLISECOND)

/* Rank 0, and the first rank on each other clock. */
static MPI_Comm timekeepers;
static uint64_t reference;

/* MPI's own wait would spin for as long as the slowest rank has work left. */
static bool receive(uint64_t *value, int from)
{
    MPI_Request request;
    int is_done = 0;
    int code = PMPI_Irecv(value, 1, MPI_UINT64_T, from, 0, timekeepers, &request);
    for (uint64_t start = loom_now(); code == MPI_SUCCESS;) {
        code = PMPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
        if (is_done)
            break;
        if (loom_now() - start < ALERT_NS)
            sched_yield();
        else
            nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    }
    return code == MPI_SUCCESS;
}

static bool send(uint64_t value, int to)
{
    return PMPI_Send(&value, 1, MPI_UINT64_T, to, 0, timekeepers) == MPI_SUCCESS;
}

static void answer(int rank)
{
    uint64_t question;
    for (int i = 0; i < ROUNDS; i++)
        if (!receive(&question, rank) || !send(loom_now(), rank))
            return;
}

/* The answer was read within the round trip, so its middle is off by half of it at most. */
static void ask(void)
{
    uint64_t shortest = LOOM_NEVER;
    uint64_t local = 0;
    uint64_t remote = 0;
    for (int i = 0; i < ROUNDS; i++) {
        uint64_t told;
        uint64_t before = loom_now();
        if (!send(0, 0) || !receive(&told, 0))
            return;
        uint64_t taken = loom_now() - before;
        if (taken < shortest) {
            shortest = taken;
            local = before + taken / 2;
            remote = told;
        }
    }
    loom_messages_offset(local, (int64_t)(remote - local), shortest, reference);
}

static void compare(void)
{
    int size = 0;
    PMPI_Comm_size(timekeepers, &size);
    if (loom_mpi_world.rank != 0)
        ask();
    else
        for (int rank = 1; rank < size; rank++)
            answer(rank);
}

/* MPI_Finalize deletes the attributes of MPI_COMM_SELF first, and the oldest last. So this comes
 * after the program's own callbacks, for which another rank may be waiting. */
static int compare_at_end(MPI_Comm self, int key, void *value, void *state)
{
    (void)self, (void)key, (void)value, (void)state;
    compare();
    PMPI_Comm_free(&timekeepers);
    return MPI_SUCCESS;
}

static void choose_timekeepers(const uint64_t *clocks)
{
    int first = 0;
    while (clocks[first] != clocks[loom_mpi_world.rank])
        first++;
    int color = first == loom_mpi_world.rank ? 0 : MPI_UNDEFINED;
    PMPI_Comm_split(MPI_COMM_WORLD, color, first, &timekeepers);
}

void loom_mpi_compare_clocks(const char *meeting)
{
    int size = loom_mpi_world.size;
    uint64_t *clocks = meeting[0] && size > 1 ? calloc((size_t)size, sizeof *clocks) : NULL;
    timekeepers = MPI_COMM_NULL;
    if (clocks && loom_meeting_is_complete(meeting, loom_mpi_world.rank, size)) {
        /* All ranks are here, and no program has begun, so the world is ours to use. */
        uint64_t own = loom_messages_clock();
        PMPI_Allgather(&own, 1, MPI_UINT64_T, clocks, 1, MPI_UINT64_T, MPI_COMM_WORLD);
        if (loom_mpi_world.rank == 0)
            loom_meeting_clear(meeting);
        reference = clocks[0];
        int alike = 0;
        while (alike < size && clocks[alike] == reference)
            alike++;
        if (alike < size)
            choose_timekeepers(clocks);
    }
    free(clocks);
    if (timekeepers == MPI_COMM_NULL)
        return;

    int key;
    PMPI_Comm_set_errhandler(timekeepers, MPI_ERRORS_RETURN);
    compare();
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, compare_at_end, &key, NULL);
    PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    PMPI_Comm_free_keyval(&key);
}
