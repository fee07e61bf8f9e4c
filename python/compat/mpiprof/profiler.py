"""The original defines the class here, and some scripts import it from here."""

from mpiprof._profiler import MPIProfiler

__all__ = ["MPIProfiler"]
