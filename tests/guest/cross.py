"""Builds perfloom and the tests' programs for arm64, from the sources that setup.py builds."""

import ast
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from packages import LIBRARIES, System, UnavailableError

COMPILER = "aarch64-linux-gnu-gcc"
DAEMON_MAIN = Path("daemon/main.c")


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

    def find(*patterns: str) -> list[Path]:
        return sorted(path.relative_to(source) for glob in patterns for path in source.glob(glob))

    def compile_one(path: Path) -> Path:
        output = scratch / f"{'-'.join(path.parts[-3:])}.o"
        run(*compiler, *flags, "-c", path, "-o", output)
        return output

    wrapper = scratch / "native_wrap.c"
    run(_swig(), "-python", "-builtin", "-threads", "-I.", "-o", wrapper, "swig/native.i")
    bindings = [wrapper, *find("swig/*.c")]
    probe = find("workload/probe/*.c")
    library = [p for p in find("workload/*/*.c", "daemon/*.c") if p not in (DAEMON_MAIN, *probe)]
    unwinder = find(*_setting(source, "UNWINDER_SOURCES"))
    sources = [*bindings, *probe, *library, *unwinder, DAEMON_MAIN]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = dict(zip(sources, pool.map(compile_one, sources), strict=True))

    def link_shared(parts: list[Path], extra: list[str], output: Path) -> None:
        inputs = [objects[path] for path in (*parts, *library)]
        run(*compiler, "-shared", *inputs, *link_flags, *extra, "-o", output)

    (package / "lib").mkdir()
    link_shared(probe, _setting(source, "PROBE_LINK_FLAGS"), package / "lib/libperfloom.so")
    module_flags = [f"-L{package}/lib", *_setting(source, "MODULE_LINK_FLAGS")]
    link_shared(bindings, module_flags, package / "_native.so")
    daemon = [objects[path] for path in (DAEMON_MAIN, *library)]
    run(*compiler, *daemon, *link_flags, "-o", package / "perfloomd")
    inputs = [objects[path] for path in (*unwinder, *library)]
    libraries = [f"-l{name}" for name in _setting(source, "UNWINDER_LIBRARIES")]
    run(*compiler, *inputs, *link_flags, *libraries, "-o", package / "perfloom-stacks")


def build_programs(source: Path, folder: Path) -> None:
    script = source / "tests/hardware/programs/build.sh"
    subprocess.run(["sh", script, folder], env={**os.environ, "CC": COMPILER}, check=True)
