cc_library(
    name = "digest",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:consumers"],
    deps = [
        "//workload/base",
        "//workload/export",
        "//workload/record",
    ],
)
