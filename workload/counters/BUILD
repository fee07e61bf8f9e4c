cc_library(
    name = "counters",
    srcs = glob(
        ["*.c"],
        exclude = ["scaling.c"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["scaling.h"],
    ),
    visibility = [
        "//:consumers",
        "//workload/probe:__pkg__",
        "//workload/sampler:__pkg__",
        "//workload/selection:__pkg__",
    ],
    deps = [
        ":scaling",
        "//workload/base",
        "//workload/events",
    ],
)

# Apart, so that reading a recording needs nothing that opens a counter.
cc_library(
    name = "scaling",
    srcs = ["scaling.c"],
    hdrs = ["scaling.h"],
    visibility = [
        "//:consumers",
        "//workload/analysis:__pkg__",
    ],
)
