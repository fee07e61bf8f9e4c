"""Print the flags for building C, C++ or Fortran with regions.

example:
  cc app.c $(perfloom config --cflags --libs) -o app
"""

import argparse
import os
import re

import profiler
from profiler._cli.terminal import Output
from profiler._errors import ArgumentError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cflags", action="store_true", help="for the compiler")
    parser.add_argument("--libs", action="store_true", help="for the linker")


def run(arguments: argparse.Namespace) -> int:
    if not arguments.cflags and not arguments.libs:
        raise ArgumentError("Say which flags to print: --cflags, --libs or both.")
    package = os.path.dirname(os.path.abspath(profiler.__file__))
    flags = [f"-I{package}/include"] if arguments.cflags else []
    if arguments.libs:
        # Some linkers drop a library that comes before the code that needs it.
        keep = "-Wl,--push-state,--no-as-needed", "-lperfloom", "-Wl,--pop-state"
        flags += [f"-L{package}/lib", f"-Wl,-rpath,{package}/lib", *keep]
        # See workload/probe/native.c.
        flags.append("-Wl,--wrap=__cyg_profile_func_enter,--wrap=__cyg_profile_func_exit")
    # As pkg-config does it, for make and for the shell's eval.
    with Output("-") as output:
        output.write(" ".join(re.sub(r"([^\w@%+=:,./-])", r"\\\1", flag) for flag in flags) + "\n")
    return 0
