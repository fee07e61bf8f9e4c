"""The C sources: which folder uses which, and what is built from them.

Bazel, the wheel, the fuzzers and the test guest all take their files from here. It is both
Starlark and Python; sources.py reads it for all but Bazel.
"""

# A folder is a library of the files that lie directly in it. It may use what it lists and what
# those use, and it lists only what stands above it. The other names are in third_party/BUILD.
FOLDERS = {
    "workload/base": [],
    "workload/record": ["workload/base", "zlib"],
    "workload/events": ["workload/base", "libpfm4"],
    "workload/symbols": ["workload/base", "elfutils", "libiberty", "zlib"],
    "workload/counters": ["workload/events"],
    "workload/selection": ["workload/counters", "workload/record"],
    "workload/launch": ["workload/record"],
    "workload/calls": ["workload/record"],
    "workload/probe": ["workload/calls", "workload/selection"],
    "workload/sampler": ["workload/launch", "workload/selection"],
    "workload/stacks": ["workload/sampler", "workload/symbols"],
    "workload/analysis/rows": ["workload/record"],
    "workload/analysis/marks": ["workload/analysis/rows", "workload/calls"],
    "workload/analysis/mpi": ["workload/analysis/marks"],
    "workload/analysis/stacks": ["workload/analysis/marks"],
    "workload/analysis/stream": ["workload/analysis/stacks"],
    "workload/export": ["workload/analysis/mpi", "workload/analysis/stream"],
    "workload/export/html": ["workload/export"],
    "workload/export/otf2": ["workload/export", "libotf2"],
    "workload/export/perfetto": ["workload/export"],
    "workload/export/pprof": ["workload/export"],
    "workload/in_process": ["workload/analysis/marks", "workload/launch", "workload/probe"],
    "daemon/client": ["workload/analysis/stream", "workload/sampler"],
    "daemon": ["daemon/client"],
    "swig/cpython": ["python"],
    "swig/cpython/tracer": ["swig/cpython", "workload/in_process"],
    "swig/cpython/regions": ["swig/cpython", "workload/in_process"],
    "swig/cpython/mpiprof": ["swig/cpython", "workload/base"],
    "swig": [
        "daemon/client",
        "swig/cpython/regions",
        "swig/cpython/tracer",
        "workload/export/html",
        "workload/export/perfetto",
        "workload/export/pprof",
    ],
}

# What is built: its folder, and the files there that nothing else may link.
PROGRAMS = {
    "perfloomd": ("daemon", ["main.c"]),
    "perfloom-stacks": ("workload/stacks", ["main.c"]),
    # Those stand in for functions of other libraries, which a test of the probe wants to keep.
    "libperfloom.so": ("workload/probe", ["detours.c", "heap.c", "libpfm_loader.c"]),
    "libperfloom-otf2.so": ("workload/export/otf2", []),
    "_native.so": ("swig", []),
    "_mpiprof.so": ("swig/cpython/mpiprof", []),
}

# What the fuzzers link.
FUZZED = [
    "daemon/client",
    "workload/export/html",
    "workload/export/otf2",
    "workload/export/perfetto",
    "workload/export/pprof",
    "workload/stacks",
]

# Shipped as they are, since only the user's mpicc knows the user's MPI.
INTERPOSER = [
    "workload/interposer/*.[ch]",
    "workload/base/clock.h",
    "workload/base/map.[ch]",
    "workload/probe/messages.h",
    "workload/record/message.h",
]
