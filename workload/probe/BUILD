cc_library(
    name = "probe",
    srcs = glob(["*.c"]),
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
    linkopts = ["-Wl,-z,nodelete"],
    linkshared = True,
    deps = [":probe"],
)
