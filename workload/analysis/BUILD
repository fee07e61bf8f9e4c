cc_library(
    name = "analysis",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:consumers"],
    deps = [
        "//workload/base",
        "//workload/counters:scaling",
        "//workload/record",
    ],
)
