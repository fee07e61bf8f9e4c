"""Builds the extension modules, their libraries and perfloomd from the same sources as Bazel."""

import os
import re
import shutil
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py
from setuptools.errors import CompileError, LinkError, PlatformError

sys.path.insert(0, str(Path(__file__).parent))
import sources

FLAGS = ["-std=c11", "-D_GNU_SOURCE=1", "-O2", "-g0", "-fvisibility=hidden", "-ffunction-sections"]
LINK_FLAGS = ["-pthread", "-Wl,--gc-sections", "-Wl,--as-needed"]
# Threads and forks call back into the probes' library, so it can never be unloaded.
PROBE_LINK_FLAGS = ["-Wl,-soname,libperfloom.so", "-Wl,-z,nodelete", "-Wl,-z,now", "-Wl,-z,defs"]
# That library gets into other people's programs. With these inside, it does not take the place of
# their zlib, and needs no malloc() for C++ names. The first choice that links is taken.
PROBE_ARCHIVES = [[":libz.a", "iberty"], ["iberty"], [":libz.a"], []]
ARCHIVE_FLAGS = ["-Wl,-u,cplus_demangle_v3_callback", "-Wl,--exclude-libs,ALL"]
MODULE_LINK_FLAGS = ["-lperfloom", "-Wl,-rpath,$ORIGIN/lib"]
LIBRARIES = ["pfm", "z", "dl"]
UNWINDER_LIBRARIES = ["dw", "elf", "iberty"]
COMPAT_SOURCES = Path("python/compat")
COMPAT_FOLDER = "perfloom-compat"  # With a hyphen, it can't be imported as a package itself.
# Python runs this line whenever it starts.
TRACE_HOOK = (
    'import os; __import__("_perfloom_boot") if "PERFLOOM_TRACE" in os.environ '
    'else __import__("_perfloom_ancestry").join()\n'
)


class Need(NamedTuple):
    """Something that the system must provide. Of several headers or libraries, any one will do."""

    headers: list[str]
    libraries: list[str]
    debian: str
    fedora: str
    part: str = ""  # What PERFLOOM_WITHOUT calls the only part that needs it


COMPILER = Need(["stdio.h"], [], "gcc libc6-dev", "gcc")
# Some releases of Debian and Ubuntu use the second name.
OTF2 = Need(
    ["otf2/otf2.h"], ["otf2", "open-trace-format2"], "libotf2-trace-dev", "otf2-devel", "otf2"
)
NEEDS = [
    Need(["Python.h"], [], "python3-dev", "python3-devel"),
    Need(["perfmon/pfmlib.h"], ["pfm"], "libpfm4-dev", "libpfm-devel"),
    Need(["zlib.h"], ["z"], "zlib1g-dev", "zlib-devel"),
    Need(["elfutils/libdw.h"], ["dw"], "libdw-dev", "elfutils-devel", "stacks"),
    Need(
        ["libiberty/demangle.h", "demangle.h"],
        ["iberty"],
        "libiberty-dev",
        "binutils-devel",
        "stacks",
    ),
    OTF2,
]


def parts_left_out() -> set[str]:
    given = set(re.findall(r"[^\s,;]+", os.environ.get("PERFLOOM_WITHOUT", "").lower()))
    known = {need.part for need in NEEDS if need.part}
    if unknown := given - known:
        raise PlatformError(
            f"PERFLOOM_WITHOUT names '{min(unknown)}', which is no part that can be left out. "
            f"Those are: {', '.join(sorted(known))}."
        )
    return given


def refusal(missing: list[Need]) -> PlatformError:
    lines = [
        "perfloom can't be built, because system packages are missing. Install them:",
        f"  Debian, Ubuntu: sudo apt install {' '.join(need.debian for need in missing)}",
        f"  Fedora, RHEL:   sudo dnf install {' '.join(need.fedora for need in missing)}",
        "If they lie elsewhere, add their folders to CPATH and LIBRARY_PATH.",
    ]
    if all(need.part for need in missing):
        parts = ",".join(sorted({need.part for need in missing} | parts_left_out()))
        lines.append(f"Or leave out what needs them, with PERFLOOM_WITHOUT={parts}.")
    return PlatformError("\n".join(lines))


def require_platform() -> None:
    if sys.platform != "linux":
        raise PlatformError(f"perfloom needs Linux's perf_event, and this is {sys.platform}.")
    if sys.implementation.name != "cpython" or sysconfig.get_config_var("Py_GIL_DISABLED"):
        raise PlatformError("perfloom needs CPython with its GIL. Use the usual build of python3.")


class BuildPython(build_py):
    """Adds the modules that stand in for other projects' ones.

    They get a folder of their own, which a .pth file puts after site-packages on sys.path. So an
    installed original keeps its files, and is the one that is imported.
    """

    def run(self) -> None:
        super().run()
        if self.editable_mode:
            # An editable wheel takes nothing from build_lib.
            root = Path(self.get_finalized_command("install").install_lib)
            entry = COMPAT_SOURCES.resolve()
        else:
            root, entry = Path(self.build_lib), Path(COMPAT_FOLDER)
            shutil.rmtree(root / entry, ignore_errors=True)
            shutil.copytree(
                COMPAT_SOURCES, root / entry, ignore=shutil.ignore_patterns("__pycache__", ".*")
            )
        (root / f"{COMPAT_FOLDER}.pth").write_bytes(bytes(entry) + b"\n")
        (root / "perfloom-trace.pth").write_text(TRACE_HOOK)


class Build(build_ext):
    def build_extensions(self) -> None:
        require_platform()
        Path(self.build_temp).mkdir(parents=True, exist_ok=True)
        left_out = parts_left_out()
        self.require([COMPILER])
        self.require([need for need in NEEDS if need.part not in left_out])

        native, mpiprof = self.extensions
        wrapper = str(Path(self.build_temp, "native_wrap.c"))
        self.spawn(
            ["swig", "-python", "-builtin", "-threads", "-I.", "-o", wrapper, "swig/native.i"]
        )
        self.objects: dict[str, str] = {}
        package = Path(self.get_ext_fullpath(native.name)).parent
        self.link_probe(self.objects_of("libperfloom.so"), package / "lib/libperfloom.so")
        self.add_platforms(package / "lib/libperfloom.so")
        for part, build, output in [
            ("otf2", self.build_otf2_writer, package / "lib/libperfloom-otf2.so"),
            ("stacks", self.build_unwinder, package / "perfloom-stacks"),
        ]:
            output.unlink(missing_ok=True)
            if part not in left_out:
                build(output)
        (package / "include").mkdir(exist_ok=True)
        shutil.copy("workload/probe/perfloom.h", package / "include")
        self.copy_interposer(package / "src")
        self.compiler.link_executable(
            self.objects_of("perfloomd"),
            "perfloomd",
            output_dir=str(package),
            libraries=LIBRARIES,
            extra_postargs=LINK_FLAGS,
        )
        native.sources = [wrapper]
        native.extra_objects = self.objects_of("_native.so")
        native.library_dirs = [str(package / "lib")]
        mpiprof.extra_objects = self.objects_of("_mpiprof.so")
        super().build_extensions()

    def link_probe(self, objects: list[str], output: Path) -> None:
        for archives in PROBE_ARCHIVES:
            flags = ARCHIVE_FLAGS if "iberty" in archives else ARCHIVE_FLAGS[1:]
            try:
                self.compiler.link_shared_object(
                    objects,
                    str(output),
                    libraries=archives + LIBRARIES,
                    extra_postargs=LINK_FLAGS + PROBE_LINK_FLAGS + flags,
                )
            except LinkError:
                if not archives:
                    raise
            else:
                return

    def add_platforms(self, library: Path) -> None:
        """For $PLATFORM in LD_PRELOAD, by each name that glibc has on x86. A wheel has no links."""
        if os.uname().machine != "x86_64":
            return
        for platform in ("x86_64", "haswell", "xeon_phi"):
            (library.parent / platform).mkdir(exist_ok=True)
            shutil.copy(library, library.parent / platform)
        # Where the compiler can't make the empty one, the copies are not used.
        with suppress(LinkError):
            flags = ["-m32", "-nostdlib", "-s", "-Wl,-z,noexecstack", "-xc", os.devnull]
            empty = library.parent / "i686" / library.name
            self.compiler.link_shared_object([], str(empty), extra_postargs=flags)

    def copy_interposer(self, root: Path) -> None:
        shutil.rmtree(root, ignore_errors=True)
        for source in sources.of_interposer():
            (root / source).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, root / source)

    def build_otf2_writer(self, output: Path) -> None:
        self.compiler.link_shared_object(
            self.objects_of(output.name),
            str(output),
            libraries=[next(filter(self.has_library, OTF2.libraries)), "m", *LIBRARIES],
            extra_postargs=[*LINK_FLAGS, "-Wl,-z,defs"],
        )

    def build_unwinder(self, output: Path) -> None:
        self.compiler.link_executable(
            self.objects_of(output.name),
            str(output),
            libraries=[*UNWINDER_LIBRARIES, *LIBRARIES],
            extra_postargs=LINK_FLAGS,
        )

    def finalize_options(self) -> None:
        super().finalize_options()
        self.force = True

    def copy_extensions_to_source(self) -> None:
        """An editable install needs the rest beside the module too."""
        super().copy_extensions_to_source()
        built = Path(self.build_lib, "profiler")
        for program in built.glob("perfloom*"):
            shutil.copy(program, "python/profiler")
        for folder in ("lib", "include"):
            shutil.copytree(built / folder, Path("python/profiler", folder), dirs_exist_ok=True)
        self.copy_interposer(Path("python/profiler/src"))

    def compile_one(self, source: str) -> str:
        return self.compiler.compile(
            [source], output_dir=self.build_temp, include_dirs=["."], extra_postargs=FLAGS
        )[0]

    def objects_of(self, program: str) -> list[str]:
        needed = sources.of_program(program)
        new = [source for source in needed if source not in self.objects]
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            self.objects.update(zip(new, pool.map(self.compile_one, new), strict=True))
        return [self.objects[source] for source in needed]

    def can_build(self, code: str, libraries: list[str]) -> bool:
        trial = Path(self.build_temp, "trial.c")
        trial.write_text(f"{code}\nint main(void) {{ return 0; }}\n")
        try:
            self.compiler.link_executable(
                [self.compile_one(str(trial))], str(trial.with_suffix("")), libraries=libraries
            )
        except (CompileError, LinkError):
            return False
        return True

    def has_library(self, name: str) -> bool:
        return self.can_build("", [name])

    def has(self, need: Need) -> bool:
        return any(self.can_build(f"#include <{name}>", []) for name in need.headers) and (
            not need.libraries or any(map(self.has_library, need.libraries))
        )

    def require(self, needs: list[Need]) -> None:
        if missing := [need for need in needs if not self.has(need)]:
            raise refusal(missing)


setup(
    ext_modules=[
        Extension(
            "profiler._native",
            sources=[],
            include_dirs=["."],
            libraries=LIBRARIES,
            extra_compile_args=FLAGS,
            extra_link_args=LINK_FLAGS + MODULE_LINK_FLAGS,
        ),
        Extension("profiler._mpiprof", sources=[], libraries=["rt"], extra_link_args=LINK_FLAGS),
    ],
    cmdclass={"build_ext": Build, "build_py": BuildPython},
    options={"build": {"build_base": "build/setuptools"}},
)
