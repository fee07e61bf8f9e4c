load("//third_party:folders.bzl", "libraries", "program")
load("//third_party:swig.bzl", "swig_python")

libraries()

swig_python(
    name = "wrapper",
    src = "native.i",
    out = "native_wrap.c",
    includes = glob(["*.i"]),
    deps = [":swig"],
)

program(
    name = "_native.so",
    # SWIG's own code sets these off.
    copts = [
        "-Wno-conversion",
        "-Wno-sign-conversion",
        "-Wno-shadow",
        "-Wno-unused-parameter",
    ],
    generated = ["native_wrap.c"],
)

program(name = "_mpiprof.so")
