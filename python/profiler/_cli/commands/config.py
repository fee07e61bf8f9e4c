"""Print the flags for building C, C++ or Fortran with regions.

examples:
  cc app.c $(perfloom config --cflags --libs) -o app
  perfloom config --mpi
"""

import argparse
import re

from profiler._base.errors import ArgumentError
from profiler._base.paths import PACKAGE
from profiler._cli.terminal import Output
from profiler._measure import mpi_interposer

#: See native.c and detours.c in workload/probe.
_WRAPPED = ["__cyg_profile_func_enter", "__cyg_profile_func_exit", "setcontext", "swapcontext"]
_WRAPPED += ["longjmp", "_longjmp", "siglongjmp", "__longjmp_chk"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cflags", action="store_true", help="for the compiler")
    parser.add_argument("--libs", action="store_true", help="for the linker")
    parser.add_argument(
        "--mpi",
        action="store_true",
        help="build the library of `record --mpi` now, for nodes without a compiler, and name it",
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.mpi and (arguments.cflags or arguments.libs):
        raise ArgumentError("--mpi prints a path, and no flag. Give it without the others.")
    if arguments.mpi:
        path = mpi_interposer.prepare()
        with Output("-") as output:
            output.write(f"{path}\n")
        return 0
    if not arguments.cflags and not arguments.libs:
        raise ArgumentError("Say which flags to print: --cflags, --libs or both.")
    flags = [f"-I{PACKAGE}/include"] if arguments.cflags else []
    if arguments.libs:
        # Some linkers drop a library that comes before the code that needs it.
        keep = "-Wl,--push-state,--no-as-needed", "-lperfloom", "-Wl,--pop-state"
        flags += [f"-L{PACKAGE}/lib", f"-Wl,-rpath,{PACKAGE}/lib", *keep]
        flags.append(",".join(["-Wl", *(f"--wrap={name}" for name in _WRAPPED)]))
    # As pkg-config does it, for make and for the shell's eval.
    with Output("-") as output:
        output.write(" ".join(re.sub(r"([^\w@%+=:,./-])", r"\\\1", flag) for flag in flags) + "\n")
    return 0
