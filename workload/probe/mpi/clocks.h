/* Compares each clock of the job with that of rank 0. */
#ifndef LOOM_PROBE_MPI_CLOCKS_H
#define LOOM_PROBE_MPI_CLOCKS_H

/* Inside MPI_Init. It measures now and in MPI_Finalize, if all ranks come to the meeting. */
void loom_mpi_compare_clocks(const char *meeting);

#endif
