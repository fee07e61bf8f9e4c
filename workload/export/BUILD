cc_library(
    name = "export",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    linkopts = ["-ldl"],
    visibility = [
        "//:consumers",
        "//workload/digest:__pkg__",
    ],
    deps = [
        "//third_party:zlib",
        "//workload/analysis",
        "//workload/base",
        "//workload/calls",
        "//workload/record",
    ],
)

# It is loaded on demand, so that nothing else needs libotf2.
cc_binary(
    name = "libperfloom-otf2.so",
    srcs = glob([
        "otf2/*.c",
        "otf2/*.h",
    ]),
    linkshared = True,
    deps = [
        ":export",
        "//third_party:libotf2",
        "//workload/base",
    ],
)
