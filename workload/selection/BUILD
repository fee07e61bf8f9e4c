cc_library(
    name = "selection",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:consumers",
        "//workload/probe:__pkg__",
        "//workload/sampler:__subpackages__",
    ],
    deps = [
        "//workload/base",
        "//workload/counters",
        "//workload/events",
        "//workload/record",
    ],
)
