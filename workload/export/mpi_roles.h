/* What kind of work an MPI function does, as Score-P's formats tell it apart. */
#ifndef LOOM_EXPORT_MPI_ROLES_H
#define LOOM_EXPORT_MPI_ROLES_H

enum loom_mpi_role {
    LOOM_WORK_OTHER,
    LOOM_WORK_POINT_TO_POINT,
    LOOM_WORK_BARRIER,
    LOOM_WORK_ONE_TO_ALL,
    LOOM_WORK_ALL_TO_ONE,
    LOOM_WORK_ALL_TO_ALL,
    LOOM_WORK_OTHER_COLLECTIVE,
    LOOM_WORK_ONE_SIDED,
    LOOM_WORK_FILE,
};

/* Takes a name such as MPI_Ibcast. */
enum loom_mpi_role loom_mpi_role_of(const char *name);

#endif
