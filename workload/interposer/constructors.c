/* The functions that make and free communicators. */
#include "workload/interposer/communicators.h"
#include "workload/interposer/requests.h"

static struct loom_message collective(const struct loom_mpi_communicator *among,
                                      enum loom_collective operation)
{
    return (struct loom_message){.kind = LOOM_MPI_COLLECTIVE,
                                 .communicator = among->index,
                                 .peer = LOOM_MPI_NOBODY,
                                 .tag = operation};
}

static void made_by_all(struct loom_mpi_call *call, MPI_Comm parent, MPI_Comm made,
                        bool has_other_parents)
{
    struct loom_mpi_origin origin = {loom_mpi_communicator(parent), has_other_parents, 0};
    if (made != MPI_COMM_NULL)
        loom_mpi_define(made, made, &origin);
    if (origin.parent)
        *loom_mpi_message(call) = collective(origin.parent, LOOM_MPI_CREATE_COMMUNICATOR);
}

/* The parent's other ranks have no part in the call, so it is not among their collectives. */
static void made_by_members(struct loom_mpi_call *call, MPI_Comm parent, MPI_Comm made,
                            uint64_t tag)
{
    if (made == MPI_COMM_NULL)
        return;
    struct loom_mpi_origin origin = {.tag = tag};
    if (parent != MPI_COMM_NULL)
        origin.parent = loom_mpi_communicator(parent);
    struct loom_mpi_communicator *communicator = loom_mpi_define(made, made, &origin);
    if (communicator)
        *loom_mpi_message(call) = collective(communicator, LOOM_MPI_CREATE_COMMUNICATOR);
}

/* The handle is read now, as a Fortran binding keeps it on its stack. */
static void being_made(struct loom_mpi_call *call, MPI_Comm parent, MPI_Comm made,
                       MPI_Request request)
{
    struct loom_mpi_origin origin = {.parent = loom_mpi_communicator(parent)};
    if (!origin.parent)
        return;
    loom_mpi_define(made, parent, &origin);
    struct loom_message message = collective(origin.parent, LOOM_MPI_CREATE_COMMUNICATOR);
    loom_mpi_issue(call, request, &message, 1);
}

static int dispose(struct loom_mpi_call *call, int (*next)(MPI_Comm *), MPI_Comm *place)
{
    if (!loom_mpi_is_recorded || !place)
        return next(place);
    struct loom_mpi_communicator *communicator = loom_mpi_begin_freeing(*place);
    int code = next(place);
    if (code == MPI_SUCCESS && communicator && call->probes)
        *loom_mpi_message(call) = collective(communicator, LOOM_MPI_FREE_COMMUNICATOR);
    loom_mpi_end_freeing(communicator, code == MPI_SUCCESS);
    return code;
}

#define DERIVE(name, parameters, arguments)                                                        \
    LOOM_WRAP(name, , parameters, arguments, made_by_all(&call, comm, *made, false))
#define CONNECT(name, parameters, arguments)                                                       \
    LOOM_WRAP(name, , parameters, arguments, made_by_all(&call, comm, *made, true))

/* clang-format off */
DERIVE(Comm_dup, (MPI_Comm comm, MPI_Comm *made), (comm, made))
DERIVE(Comm_dup_with_info, (MPI_Comm comm, MPI_Info info, MPI_Comm *made), (comm, info, made))
DERIVE(Comm_create, (MPI_Comm comm, MPI_Group group, MPI_Comm *made), (comm, group, made))
DERIVE(Comm_split, (MPI_Comm comm, int color, int key, MPI_Comm *made), (comm, color, key, made))
DERIVE(Comm_split_type, (MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *made),
       (comm, type, key, info, made))
DERIVE(Intercomm_merge, (MPI_Comm comm, int high, MPI_Comm *made), (comm, high, made))
DERIVE(Cart_create,
       (MPI_Comm comm, int count, const int sizes[], const int periods[], int reorder,
        MPI_Comm *made),
       (comm, count, sizes, periods, reorder, made))
DERIVE(Cart_sub, (MPI_Comm comm, const int kept[], MPI_Comm *made), (comm, kept, made))
DERIVE(Graph_create,
       (MPI_Comm comm, int count, const int ends[], const int edges[], int reorder, MPI_Comm *made),
       (comm, count, ends, edges, reorder, made))
DERIVE(Dist_graph_create,
       (MPI_Comm comm, int count, const int sources[], const int degrees[], const int targets[],
        const int weights[], MPI_Info info, int reorder, MPI_Comm *made),
       (comm, count, sources, degrees, targets, weights, info, reorder, made))
DERIVE(Dist_graph_create_adjacent,
       (MPI_Comm comm, int in, const int sources[], const int in_weights[], int out,
        const int targets[], const int out_weights[], MPI_Info info, int reorder, MPI_Comm *made),
       (comm, in, sources, in_weights, out, targets, out_weights, info, reorder, made))

CONNECT(Intercomm_create,
        (MPI_Comm comm, int leader, MPI_Comm bridge, int remote_leader, int tag, MPI_Comm *made),
        (comm, leader, bridge, remote_leader, tag, made))
CONNECT(Comm_accept, (const char *port, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *made),
        (port, info, root, comm, made))
CONNECT(Comm_connect, (const char *port, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *made),
        (port, info, root, comm, made))
DERIVE(Comm_spawn,
       (const char *command, char *argv[], int most, MPI_Info info, int root, MPI_Comm comm,
        MPI_Comm *made, int codes[]),
       (command, argv, most, info, root, comm, made, codes))
DERIVE(Comm_spawn_multiple,
       (int count, char *commands[], char **argvs[], const int most[], const MPI_Info infos[],
        int root, MPI_Comm comm, MPI_Comm *made, int codes[]),
       (count, commands, argvs, most, infos, root, comm, made, codes))

LOOM_WRAP(Comm_create_group, , (MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made),
          (comm, group, tag, made), made_by_members(&call, comm, *made, (uint64_t)tag + 1))
LOOM_WRAP(Comm_shrink, , (MPI_Comm comm, MPI_Comm *made), (comm, made),
          made_by_members(&call, comm, *made, 0))
LOOM_WRAP(Comm_join, , (int socket, MPI_Comm *made), (socket, made),
          made_by_members(&call, MPI_COMM_NULL, *made, 0))
LOOM_WRAP(Comm_idup, , (MPI_Comm comm, MPI_Comm *made, MPI_Request *request),
          (comm, made, request), being_made(&call, comm, *made, *request))

LOOM_DEFINE(Comm_free, , (MPI_Comm *comm), return dispose(&call, next, comm);)
LOOM_DEFINE(Comm_disconnect, , (MPI_Comm *comm), return dispose(&call, next, comm);)
/* clang-format on */

LOOM_OPTIONAL uint64_t hash_tag(const char *tag)
{
    uint64_t hash = 0;
    for (; *tag; tag++)
        hash = loom_mix(hash, (uint8_t)*tag);
    return hash;
}

/* clang-format off */
LOOM_WRAP(Comm_idup_with_info, ,
          (MPI_Comm comm, MPI_Info info, MPI_Comm *made, MPI_Request *request),
          (comm, info, made, request), being_made(&call, comm, *made, *request))
LOOM_WRAP(Comm_create_from_group, ,
          (MPI_Group group, const char *tag, MPI_Info info, MPI_Errhandler handler, MPI_Comm *made),
          (group, tag, info, handler, made),
          made_by_members(&call, MPI_COMM_NULL, *made, hash_tag(tag)))
LOOM_WRAP(Intercomm_create_from_groups, ,
          (MPI_Group group, int leader, MPI_Group remote, int remote_leader, const char *tag,
           MPI_Info info, MPI_Errhandler handler, MPI_Comm *made),
          (group, leader, remote, remote_leader, tag, info, handler, made),
          made_by_members(&call, MPI_COMM_NULL, *made, hash_tag(tag)))
/* clang-format on */
