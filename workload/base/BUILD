cc_library(
    name = "base",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    linkopts = [
        "-ldl",
        "-lm",
    ],
    visibility = [
        "//:consumers",
        "//workload:__subpackages__",
    ],
)
