exports_files(["sources.bzl"])
