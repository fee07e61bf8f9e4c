"""Builds programs with -finstrument-functions."""

import os
import shutil
from pathlib import Path

import pytest
from call_helpers import NAP
from helpers import output_of

HOOKS = "-finstrument-functions"
FLAGS = ["-D_GNU_SOURCE", "-O1", "-pthread", HOOKS, f"-DNAP={NAP * 1e6:.0f}"]
HEADERS = "dlfcn pthread setjmp signal stdio stdlib string sys/mman sys/wait ucontext unistd"
COMMON = "".join(f"#include <{name}.h>\n" for name in HEADERS.split()) + (
    "static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }\n"
)


def installed(compiler):
    names = [f"{compiler}-14", compiler] if "clang" in compiler else [compiler]
    found = next(filter(shutil.which, names), None)
    return found or pytest.skip(f"{compiler} is not installed")


def compiled(code, *options, compiler="cc", output="app", is_instrumented=True):
    """The command that runs it."""
    source = Path("app.cc" if "++" in compiler else "app.c")
    source.write_text(COMMON + code)
    flags = [flag for flag in FLAGS if is_instrumented or flag != HOOKS]
    output_of([installed(compiler), *flags, source, *options, "-o", output])
    return [os.path.abspath(output)]
