/* Each kind of note that an MPI call can have, on two ranks. */
#include <mpi.h>
#include <stddef.h>

int main(void)
{
    int rank;
    int out[4] = {0};
    int in[4];
    MPI_Comm copy;
    MPI_Request request;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);

    MPI_Isend(out, 3 + rank, MPI_INT, !rank, 7, copy, &request);
    MPI_Probe(!rank, 7, copy, MPI_STATUS_IGNORE);
    MPI_Recv(in, 4, MPI_INT, !rank, 7, copy, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_Irecv(in, 4, MPI_INT, !rank, 8, copy, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_Iallreduce(out, in, 2, MPI_INT, MPI_SUM, copy, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
