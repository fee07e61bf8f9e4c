# These stand in for functions of other libraries, which a test that links the probe wants to keep.
LIBRARY_ONLY = [
    "detours.c",
    "heap.c",
    "libpfm_loader.c",
]

cc_library(
    name = "probe",
    srcs = glob(
        ["*.c"],
        exclude = LIBRARY_ONLY,
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//:consumers"],
    deps = [
        "//workload/base",
        "//workload/calls",
        "//workload/counters",
        "//workload/events",
        "//workload/record",
        "//workload/selection",
    ],
    alwayslink = True,
)

cc_binary(
    name = "libperfloom.so",
    srcs = LIBRARY_ONLY,
    linkopts = ["-Wl,-z,nodelete"],
    linkshared = True,
    deps = [":probe"],
)
