cc_library(
    name = "record",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:consumers",
        "//workload/analysis:__pkg__",
        "//workload/calls:__pkg__",
        "//workload/digest:__pkg__",
        "//workload/export:__pkg__",
        "//workload/launch:__pkg__",
        "//workload/probe:__pkg__",
        "//workload/sampler:__subpackages__",
        "//workload/selection:__pkg__",
    ],
    deps = [
        "//third_party:zlib",
        "//workload/base",
    ],
)
