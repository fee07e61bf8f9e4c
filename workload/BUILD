load("//third_party:folders.bzl", "libraries", "program")

libraries()

program(name = "perfloom-stacks")

program(
    name = "libperfloom.so",
    linkopts = ["-Wl,-z,nodelete"],
)

program(name = "libperfloom-otf2.so")
