cc_library(
    name = "events",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:consumers",
        "//workload/counters:__pkg__",
        "//workload/probe:__pkg__",
        "//workload/sampler:__subpackages__",
        "//workload/selection:__pkg__",
    ],
    deps = [
        "//third_party:libpfm4",
        "//workload/base",
    ],
)
