load("//third_party:folders.bzl", "libraries", "program")

libraries()

program(name = "perfloomd")
