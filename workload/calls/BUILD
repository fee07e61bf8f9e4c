cc_library(
    name = "calls",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:consumers",
        "//workload/analysis:__pkg__",
        "//workload/export:__pkg__",
        "//workload/probe:__pkg__",
    ],
    deps = [
        "//workload/base",
        "//workload/record",
    ],
)
