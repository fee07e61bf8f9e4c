/* The functions with which MPI starts and ends. */
#include <errno.h>
#include <limits.h>

#include "workload/interposer/clocks.h"
#include "workload/interposer/communicators.h"
#include "workload/interposer/library.h"
#include "workload/interposer/requests.h"

static char meeting[PATH_MAX];

/* The first call began before it was known to be wanted, so it begins again. */
static void arrive(struct loom_mpi_call *call, struct loom_mpi_entry *entry)
{
    if (loom_mpi_is_recorded)
        return;
    loom_mpi_require_own_library();
    loom_mpi_is_recorded = loom_messages_are_wanted(meeting, sizeof meeting);
    loom_mpi_begin(call, entry);
}

static int settle(const struct loom_mpi_call *call, int code)
{
    if (code != MPI_SUCCESS || !call->probes)
        return code;
    int saved = errno;
    int level = MPI_THREAD_MULTIPLE;
    PMPI_Query_thread(&level);
    loom_mpi_has_threads |= level == MPI_THREAD_MULTIPLE;
    loom_mpi_define_world();
    loom_mpi_compare_clocks(meeting);
    errno = saved;
    return code;
}

/* clang-format off */
LOOM_DEFINE(Init, , (int *argc, char ***argv),
    arrive(&call, &entry);
    return settle(&call, next(argc, argv));)

LOOM_DEFINE(Init_thread, , (int *argc, char ***argv, int required, int *provided),
    arrive(&call, &entry);
    return settle(&call, next(argc, argv, required, provided));)

LOOM_WRAP(Finalize, , (void), (), loom_mpi_end_world())
LOOM_TIME(Abort, , (MPI_Comm comm, int status), (comm, status))
/* clang-format on */

#ifdef MPI_SESSION_NULL
static int settle_session(const struct loom_mpi_call *call, int code, const MPI_Session *session)
{
    if (code != MPI_SUCCESS || !call->probes)
        return code;
    int saved = errno;
    MPI_Group everyone;
    if (PMPI_Group_from_session_pset(*session, "mpi://WORLD", &everyone) == MPI_SUCCESS)
        loom_mpi_begin_session(LOOM_KEY(*session), everyone);
    errno = saved;
    return code;
}

/* clang-format off */
/* Each session has its own level of threads. */
LOOM_DEFINE(Session_init, , (MPI_Info info, MPI_Errhandler handler, MPI_Session *session),
    arrive(&call, &entry);
    loom_mpi_has_threads = true;
    return settle_session(&call, next(info, handler, session), session);)

LOOM_DEFINE(Session_finalize, , (MPI_Session *session),
    if (session)
        loom_mpi_end_session(LOOM_KEY(*session));
    return next(session);)
/* clang-format on */
#endif
