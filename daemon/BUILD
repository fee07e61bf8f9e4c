CLIENT_SOURCES = [
    "address.c",
    "channel.c",
    "client.c",
    "protocol.c",
    "status.c",
]

CLIENT_HEADERS = [source[:-1] + "h" for source in CLIENT_SOURCES]

cc_library(
    name = "client",
    srcs = CLIENT_SOURCES,
    hdrs = CLIENT_HEADERS,
    visibility = ["//:consumers"],
    deps = [
        "//workload/analysis",
        "//workload/base",
        "//workload/record",
        "//workload/sampler",
    ],
)

cc_binary(
    name = "perfloomd",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = CLIENT_SOURCES + CLIENT_HEADERS,
    ),
    visibility = ["//:consumers"],
    deps = [
        ":client",
        "//workload/analysis",
        "//workload/base",
        "//workload/record",
        "//workload/sampler",
    ],
)
