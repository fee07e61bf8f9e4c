workspace(name = "perfloom")

load("//third_party:python.bzl", "python_installation")

# The Python for which the SWIG module is built: --repo_env=PYTHON=PATH, or else python3.
python_installation(name = "python")

# Bazel would download these three. With stand-ins, the build needs no network.
local_repository(
    name = "rules_cc",
    path = "third_party/stubs/rules_cc",
)

local_repository(
    name = "rules_java",
    path = "third_party/stubs/rules_java",
)

local_repository(
    name = "remote_coverage_tools",
    path = "third_party/stubs/coverage_tools",
)
