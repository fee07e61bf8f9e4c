cc_library(
    name = "ring",
    srcs = ["ring.c"],
    hdrs = ["ring.h"],
    visibility = ["//workload/launch:__pkg__"],
    deps = ["//workload/base"],
)

cc_library(
    name = "sampler",
    srcs = glob(
        ["*.c"],
        exclude = ["ring.c"],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:consumers",
        "//workload/sampler/stacks:__pkg__",
    ],
    deps = [
        ":ring",
        "//workload/base",
        "//workload/counters",
        "//workload/events",
        "//workload/launch",
        "//workload/record",
        "//workload/selection",
    ],
)
