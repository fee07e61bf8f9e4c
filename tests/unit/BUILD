# These run against the kernel. The sandbox would take the user's capabilities away, and a cached
# result would outlast a change of the machine's settings.
KERNEL_TESTS = [
    "client_threads_test.cc",
    "daemon_test.cc",
    "probe_threads_test.cc",
    "sampler_test.cc",
]

cc_library(
    name = "support",
    testonly = True,
    srcs = ["support.cc"],
    hdrs = glob(["*.h"]),
    deps = [
        "//daemon:client",
        "//third_party:googletest",
        "//workload:stacks",
    ],
)

cc_library(
    name = "marking",
    testonly = True,
    srcs = ["marking.c"],
    hdrs = ["marking.h"],
    deps = ["//workload:in_process"],
)

cc_binary(
    name = "target",
    testonly = True,
    srcs = ["target.c"],
    # Shadow memory would add page faults of its own.
    copts = ["-fno-sanitize=all"],
)

[cc_test(
    name = source[:-len(".cc")],
    size = "small",
    srcs = [source],
    deps = [":support"],
) for source in glob(
    ["*_test.cc"],
    exclude = KERNEL_TESTS,
)]

[cc_test(
    name = source[:-len(".cc")],
    size = "small",
    srcs = [source],
    data = [
        ":target",
        "//daemon:perfloomd",
        "//workload:perfloom-stacks",
    ],
    tags = [
        "external",
        "no-sandbox",
    ] + (["threads"] if source.endswith("_threads_test.cc") else []),
    deps = [
        ":marking",
        ":support",
    ],
) for source in KERNEL_TESTS]

sh_test(
    name = "module_test",
    size = "small",
    srcs = ["@python//:interpreter"],
    args = ["$(location module_test.py)"],
    data = [
        "module_test.py",
        "//swig:_native.so",
    ],
    env = {"PYTHONPATH": "swig"},
    # An interpreter that was built without ASan can't load a module that was built with it.
    tags = ["no-asan"],
)
