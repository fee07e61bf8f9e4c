"""Builds perfloom and the tests' programs for arm64, from the sources that setup.py builds."""

import ast
import os
import runpy
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from packages import LIBRARIES, System, UnavailableError

COMPILER = "aarch64-linux-gnu-gcc"
PROGRAMS = "libperfloom.so", "_native.so", "perfloomd", "perfloom-stacks"


def _setting(source: Path, name: str) -> list[str]:
    """A list at the top of setup.py, which would start a build if it were imported."""
    for node in ast.parse((source / "setup.py").read_text()).body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            return list(ast.literal_eval(node.value))
    raise LookupError(f"setup.py has no {name}")


def _swig() -> str:
    swig = shutil.which("swig") or shutil.which("swig", path=Path(sys.executable).parent)
    if not swig:
        raise UnavailableError("swig is missing. Install the package swig.")
    return swig


def build_package(source: Path, system: System, scratch: Path, package: Path) -> None:
    """Puts the extension module, libperfloom.so and the programs into the folder `package`."""
    compiler = [COMPILER, f"--sysroot={system.root}"]
    includes = ["-I.", f"-I{system.root}/usr/include/{system.python}"]
    flags = [*_setting(source, "FLAGS"), "-fPIC", *includes]
    link_flags = [
        *_setting(source, "LINK_FLAGS"),
        f"-L{system.root / LIBRARIES}",
        *(f"-l{name}" for name in _setting(source, "LIBRARIES")),
    ]

    def run(*command: str | Path) -> None:
        subprocess.run(command, cwd=source, check=True)

    def compile_one(path: str) -> Path:
        output = scratch / f"{path.replace('/', '-')}.o"
        run(*compiler, *flags, "-c", path, "-o", output)
        return output

    wrapper = scratch / "native_wrap.c"
    run(_swig(), "-python", "-builtin", "-threads", "-I.", "-o", wrapper, "swig/native.i")
    of_program = runpy.run_path(str(source / "sources.py"))["of_program"]
    parts = {name: of_program(name) for name in PROGRAMS}
    parts["_native.so"].insert(0, str(wrapper))
    paths = [*dict.fromkeys(path for some in parts.values() for path in some)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = dict(zip(paths, pool.map(compile_one, paths), strict=True))

    def link(name: str, *extra: str) -> None:
        inputs = [objects[path] for path in parts[Path(name).name]]
        run(*compiler, *inputs, *link_flags, *extra, "-o", package / name)

    (package / "lib").mkdir()
    link("lib/libperfloom.so", "-shared", *_setting(source, "PROBE_LINK_FLAGS"))
    link("_native.so", "-shared", f"-L{package}/lib", *_setting(source, "MODULE_LINK_FLAGS"))
    link("perfloomd")
    link("perfloom-stacks", *(f"-l{name}" for name in _setting(source, "UNWINDER_LIBRARIES")))


def build_programs(source: Path, folder: Path) -> None:
    script = source / "tests/hardware/programs/build.sh"
    subprocess.run(["sh", script, folder], env={**os.environ, "CC": COMPILER}, check=True)
