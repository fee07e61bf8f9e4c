#include "workload/export/mpi_roles.h"

#include <string.h>
#include <strings.h>

#include "workload/base/containers.h"
#include "workload/base/text.h"

/* The first that a name starts with decides, also after the I of a call that does not block. */
static const struct {
    const char *start;
    enum loom_mpi_role role;
} starts[] = {
    {"send", LOOM_WORK_POINT_TO_POINT},
    {"bsend", LOOM_WORK_POINT_TO_POINT},
    {"rsend", LOOM_WORK_POINT_TO_POINT},
    {"ssend", LOOM_WORK_POINT_TO_POINT},
    {"recv", LOOM_WORK_POINT_TO_POINT},
    {"mrecv", LOOM_WORK_POINT_TO_POINT},
    {"psend", LOOM_WORK_POINT_TO_POINT},
    {"precv", LOOM_WORK_POINT_TO_POINT},
    {"pready", LOOM_WORK_POINT_TO_POINT},
    {"parrived", LOOM_WORK_POINT_TO_POINT},
    {"probe", LOOM_WORK_POINT_TO_POINT},
    {"mprobe", LOOM_WORK_POINT_TO_POINT},
    {"barrier", LOOM_WORK_BARRIER},
    {"bcast", LOOM_WORK_ONE_TO_ALL},
    {"scatter", LOOM_WORK_ONE_TO_ALL},
    {"all", LOOM_WORK_ALL_TO_ALL},
    {"reduce_scatter", LOOM_WORK_ALL_TO_ALL},
    {"reduce", LOOM_WORK_ALL_TO_ONE},
    {"gather", LOOM_WORK_ALL_TO_ONE},
    {"scan", LOOM_WORK_OTHER_COLLECTIVE},
    {"exscan", LOOM_WORK_OTHER_COLLECTIVE},
    {"neighbor_", LOOM_WORK_OTHER_COLLECTIVE},
    {"put", LOOM_WORK_ONE_SIDED},
    {"rput", LOOM_WORK_ONE_SIDED},
    {"get", LOOM_WORK_ONE_SIDED},
    {"rget", LOOM_WORK_ONE_SIDED},
    {"accumulate", LOOM_WORK_ONE_SIDED},
    {"raccumulate", LOOM_WORK_ONE_SIDED},
    {"fetch_and_op", LOOM_WORK_ONE_SIDED},
    {"compare_and_swap", LOOM_WORK_ONE_SIDED},
    {"file_", LOOM_WORK_FILE},
};

enum loom_mpi_role loom_mpi_role_of(const char *name)
{
    const char *standard = loom_after_prefix(name, "MPI_");
    name = standard ? standard : loom_after_prefix(name, "MPIX_");
    if (!name)
        return LOOM_WORK_OTHER;
    name += *name == 'I';
    for (size_t i = 0; i < LOOM_COUNT(starts); i++)
        if (strncasecmp(name, starts[i].start, strlen(starts[i].start)) == 0)
            return starts[i].role;
    return LOOM_WORK_OTHER;
}
