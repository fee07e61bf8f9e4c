cc_library(
    name = "launch",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:consumers",
        "//workload/sampler:__pkg__",
    ],
    deps = [
        "//workload/base",
        "//workload/record",
        "//workload/sampler:ring",
    ],
)
