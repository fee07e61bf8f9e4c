cc_library(
    name = "record",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:consumers",
        "//workload/analysis:__pkg__",
        "//workload/sampler:__pkg__",
    ],
    deps = [
        "//third_party:zlib",
        "//workload/base",
    ],
)
