# Each library's `visibility` lists the packages that may use it. These may use any of them.
package_group(
    name = "consumers",
    packages = [
        "//daemon",
        "//swig",
        "//tests/...",
    ],
)
