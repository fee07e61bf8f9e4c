cc_library(
    name = "stacks",
    srcs = glob(
        ["*.c"],
        exclude = ["main.c"],
    ),
    hdrs = glob(["*.h"]),
    linkopts = ["-pthread"],
    visibility = ["//:consumers"],
    deps = [
        "//third_party:elfutils",
        "//workload/analysis/symbols",
        "//workload/base",
        "//workload/events",
        "//workload/record",
        "//workload/sampler",
        "//workload/selection",
    ],
)

cc_binary(
    name = "perfloom-stacks",
    srcs = ["main.c"],
    visibility = ["//:consumers"],
    deps = [":stacks"],
)
