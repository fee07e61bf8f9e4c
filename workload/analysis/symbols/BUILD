cc_library(
    name = "symbols",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:consumers",
        "//workload/sampler/stacks:__pkg__",
    ],
    deps = [
        "//third_party:elfutils",
        "//third_party:libiberty",
        "//third_party:zlib",
        "//workload/base",
    ],
)
