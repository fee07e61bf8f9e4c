/* Each of two ranks puts 12 bytes into the other's window. */
#include <mpi.h>
#include <stddef.h>

int main(void)
{
    int rank;
    int out[3] = {0};
    int *in;
    MPI_Win window;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_allocate(sizeof out, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &in, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, 3, MPI_INT, !rank, 0, 3, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
