"""What the probes wrote: regions, calls and MPI."""
