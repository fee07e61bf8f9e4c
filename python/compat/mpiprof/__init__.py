"""Runs scripts that were written for mpiprof. See `MPIProfiler` and `python -m mpiprof --help`."""

from mpiprof._profiler import MPIProfiler

__all__ = ["MPIProfiler"]

#: Of the package whose interface this has.
__version__ = "0.2.2+perfloom"
