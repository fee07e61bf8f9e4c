load("//third_party:swig.bzl", "swig_python")

# It needs no Python, so the tests of the probe use it too.
cc_library(
    name = "gauge",
    srcs = ["gauge.c"],
    hdrs = ["gauge.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//workload/analysis",
        "//workload/base",
        "//workload/launch",
        "//workload/probe",
        "//workload/record",
    ],
)

cc_library(
    name = "glue",
    srcs = glob(
        ["*.c"],
        exclude = ["gauge.c"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        ":gauge",
        "//daemon:client",
        "//workload/analysis",
        "//workload/base",
        "//workload/digest",
        "//workload/events",
        "//workload/export",
        "//workload/probe",
        "//workload/record",
        "@python//:headers",
    ],
)

swig_python(
    name = "wrapper",
    src = "native.i",
    out = "native_wrap.c",
    includes = glob(["*.i"]),
    deps = [":glue"],
)

cc_binary(
    name = "_native.so",
    srcs = ["native_wrap.c"],
    # SWIG's own code sets these off.
    copts = [
        "-Wno-conversion",
        "-Wno-sign-conversion",
        "-Wno-shadow",
        "-Wno-unused-parameter",
    ],
    linkshared = True,
    visibility = ["//tests:__subpackages__"],
    deps = [":glue"],
)
