/* Compares each clock of the job with that of rank 0. */
#ifndef LOOM_INTERPOSER_CLOCKS_H
#define LOOM_INTERPOSER_CLOCKS_H

/* Inside MPI_Init. It measures now and in MPI_Finalize, if all ranks come to the meeting. */
void loom_mpi_compare_clocks(const char *meeting);

#endif
