"""Builds the extension module, its libraries and perfloomd from the sources that Bazel builds."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from glob import glob
from os import cpu_count
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py
from setuptools.errors import CompileError, LinkError, PlatformError

FLAGS = ["-std=c11", "-D_GNU_SOURCE=1", "-O2", "-g0", "-fvisibility=hidden", "-ffunction-sections"]
LINK_FLAGS = ["-pthread", "-Wl,--gc-sections", "-Wl,--as-needed"]
# Threads and forks call back into the probes' library, so it can never be unloaded.
PROBE_LINK_FLAGS = ["-Wl,-soname,libperfloom.so", "-Wl,-z,nodelete", "-Wl,-z,now", "-Wl,-z,defs"]
MODULE_LINK_FLAGS = ["-lperfloom", "-Wl,-rpath,$ORIGIN/lib"]
LIBRARIES = ["pfm", "z", "dl"]
HEADERS = {
    "perfmon/pfmlib.h": ("libpfm4-dev", "libpfm-devel"),
    "zlib.h": ("zlib1g-dev", "zlib-devel"),
}
OTF2_NAMES = ["otf2", "open-trace-format2"]  # Some releases of Debian and Ubuntu use the second.
UNWINDER_HEADERS = ["elfutils/libdw.h", "libiberty/demangle.h"]
UNWINDER_SOURCES = ["workload/sampler/stacks/*.c", "workload/analysis/symbols/*.c"]
UNWINDER_LIBRARIES = ["dw", "elf", "iberty"]
DAEMON_MAIN = "daemon/main.c"
# Shipped as they are, since only the user's mpicc knows the user's MPI.
INTERPOSER_SOURCES = [
    *glob("workload/probe/mpi/*.[ch]"),
    *glob("workload/base/map.[ch]"),
    "workload/base/clock.h",
    "workload/probe/messages.h",
    "workload/record/message.h",
]
COMPAT_SOURCES = Path("python/compat")
COMPAT_FOLDER = "perfloom-compat"  # With a hyphen, it can't be imported as a package itself.
# Python runs this line whenever it starts.
TRACE_HOOK = 'import os; "PERFLOOM_TRACE" in os.environ and __import__("_perfloom_boot")\n'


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
    def build_extension(self, ext: Extension) -> None:
        scratch = Path(self.build_temp)
        scratch.mkdir(parents=True, exist_ok=True)
        self.require_headers()

        wrapper = str(scratch / "native_wrap.c")
        self.spawn(
            ["swig", "-python", "-builtin", "-threads", "-I.", "-o", wrapper, "swig/native.i"]
        )
        probe = sorted(glob("workload/probe/*.c"))
        common = sorted({*glob("workload/*/*.c"), *glob("daemon/*.c")} - {DAEMON_MAIN, *probe})
        with ThreadPoolExecutor(cpu_count()) as pool:
            main, *objects = pool.map(self.compile_one, [DAEMON_MAIN, *common])
            probe_objects = list(pool.map(self.compile_one, probe))

        package = Path(self.get_ext_fullpath(ext.name)).parent
        self.compiler.link_shared_object(
            [*probe_objects, *objects],
            str(package / "lib/libperfloom.so"),
            libraries=LIBRARIES,
            extra_postargs=LINK_FLAGS + PROBE_LINK_FLAGS,
        )
        self.build_otf2_writer(objects, package / "lib/libperfloom-otf2.so")
        self.build_unwinder(objects, package / "perfloom-stacks")
        (package / "include").mkdir(exist_ok=True)
        shutil.copy("workload/probe/perfloom.h", package / "include")
        self.copy_interposer(package / "src")
        self.compiler.link_executable(
            [main, *objects],
            "perfloomd",
            output_dir=str(package),
            libraries=LIBRARIES,
            extra_postargs=LINK_FLAGS,
        )
        ext.sources = [wrapper, *sorted(glob("swig/*.c"))]
        ext.extra_objects = objects
        ext.library_dirs = [str(package / "lib")]
        super().build_extension(ext)

    def copy_interposer(self, root: Path) -> None:
        shutil.rmtree(root, ignore_errors=True)
        for source in INTERPOSER_SOURCES:
            (root / source).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, root / source)

    def build_otf2_writer(self, common: list[str], output: Path) -> None:
        """Without libotf2 all else works, and the export says what to install."""
        output.unlink(missing_ok=True)
        if not self.has_header("otf2/otf2.h"):
            self.warn("There is no <otf2/otf2.h>, so this build can't export OTF2.")
            return
        own = [self.compile_one(source) for source in sorted(glob("workload/export/otf2/*.c"))]
        for name in OTF2_NAMES:
            with suppress(LinkError):
                self.compiler.link_shared_object(
                    [*own, *common],
                    str(output),
                    libraries=[name, "m", *LIBRARIES],
                    extra_postargs=[*LINK_FLAGS, "-Wl,-z,defs"],
                )
                return
        self.warn("libotf2 can't be linked, so this build can't export OTF2.")

    def build_unwinder(self, common: list[str], output: Path) -> None:
        """Without its libraries all else works, and sampling stacks says what to install."""
        output.unlink(missing_ok=True)
        if missing := [header for header in UNWINDER_HEADERS if not self.has_header(header)]:
            self.warn(f"There is no <{missing[0]}>, so this build can't sample stacks.")
            return
        sources = sorted(source for pattern in UNWINDER_SOURCES for source in glob(pattern))
        with ThreadPoolExecutor(cpu_count()) as pool:
            own = list(pool.map(self.compile_one, sources))
        self.compiler.link_executable(
            [*own, *common],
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

    def has_header(self, header: str) -> bool:
        probe = Path(self.build_temp, "probe.c")
        probe.write_text(f"#include <{header}>\n")
        try:
            self.compile_one(str(probe))
        except CompileError:
            return False
        return True

    def require_headers(self) -> None:
        if not shutil.which(self.compiler.compiler_so[0]):
            raise PlatformError("perfloom needs a C compiler. Install the package gcc.")
        for header, (debian, fedora) in HEADERS.items():
            if not self.has_header(header):
                raise PlatformError(
                    f"perfloom needs <{header}>. Install {debian} (Debian, Ubuntu) "
                    f"or {fedora} (Fedora, RHEL)."
                )


setup(
    ext_modules=[
        Extension(
            "profiler._native",
            sources=[],
            include_dirs=["."],
            libraries=LIBRARIES,
            extra_compile_args=FLAGS,
            extra_link_args=LINK_FLAGS + MODULE_LINK_FLAGS,
        )
    ],
    cmdclass={"build_ext": Build, "build_py": BuildPython},
    options={"build": {"build_base": "build/setuptools"}},
)
