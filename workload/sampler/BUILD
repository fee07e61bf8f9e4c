cc_library(
    name = "sampler",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:consumers",
        "//workload/sampler/stacks:__pkg__",
    ],
    deps = [
        "//workload/base",
        "//workload/counters",
        "//workload/events",
        "//workload/launch",
        "//workload/record",
        "//workload/selection",
    ],
)
