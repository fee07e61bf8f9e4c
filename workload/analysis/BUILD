cc_library(
    name = "analysis",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:consumers",
        "//workload/export:__pkg__",
    ],
    deps = [
        "//workload/base",
        "//workload/calls",
        "//workload/counters:scaling",
        "//workload/record",
    ],
)
