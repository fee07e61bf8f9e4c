"""Builds the library that records MPI calls, with the user's mpicc, and keeps it for later runs."""

from __future__ import annotations

import contextlib
import fcntl
import glob
import hashlib
import os
import shlex
import shutil
import stat
import time
from collections.abc import Iterable, Iterator

from profiler._base import checks, paths, rank_environment
from profiler._base.errors import Lines, ProfilerError
from profiler._measure import tracing

SOURCES = paths.inside("src")

_FLAGS = ["-std=c11", "-D_GNU_SOURCE", "-I.", "-O2", "-fPIC", "-fno-plt", "-fvisibility=hidden"]
_FLAGS += ["-fexceptions"]
# With --trace the linker names the libraries that it takes.
_LINK_FLAGS = ["-shared", "-pthread", "-Wl,-z,defs", "-Wl,--trace", "-lperfloom", "-ldl"]
#: What Debian calls the compiler of each launcher, where several MPIs share one folder.
_COMPILERS = {
    "OMPI_COMM_WORLD_RANK": "mpicc.openmpi",
    "PMI_RANK": "mpicc.mpich",
    "PMI_ID": "mpicc.mpich",
}
#: They make one wrapper take another compiler, or another MPI.
_WRAPPER_VARIABLES = ("OMPI_CC", "MPICH_CC", "I_MPI_CC", "I_MPI_ROOT", "CRAY_MPICH_DIR")
_INSTALL = (
    "Install gcc and libopenmpi-dev or libmpich-dev (Debian, Ubuntu), or openmpi-devel or "
    "mpich-devel (Fedora, RHEL), or load your MPI's module. MPICC names another compiler."
)
_ABANDONED_SECONDS = 3600


def preload(variables: dict[str, str]) -> None:
    """Adds the library to a program's environment, and builds it first if need be."""
    if not variables.get("LD_PRELOAD"):
        # It needs that one anyway, and that one may come before a sanitizer.
        tracing.add_preload(variables, tracing.PRELOADED)
    tracing.add_preload(variables, library())


def environment_for_mpi(env: Iterable[str | bytes]) -> list[str]:
    variables = tracing.variables_of(env)
    preload(variables)
    return tracing.environment_of(variables)


def library() -> str:
    compiler = _compiler()
    if compiler:
        return _built_by(compiler)
    for folder in _caches():
        for name in _read_lines(os.path.join(folder, f"{_source_key()}.prepared")):
            if os.path.exists(path := os.path.join(folder, name)):
                return path
    raise _no_compiler()


def prepare() -> str:
    """Builds it, also for the machines that share the cache and have no mpicc."""
    compiler = _compiler()
    if not compiler:
        raise _no_compiler()
    path = _built_by(compiler)
    folder, name = os.path.split(path)
    with contextlib.suppress(OSError):
        _write_lines(os.path.join(folder, f"{_source_key()}.prepared"), [name])
    return path


def _no_compiler() -> ProfilerError:
    return ProfilerError(f"Recording MPI calls needs mpicc, and there is none on PATH. {_INSTALL}")


def _compiler() -> list[str] | None:
    given = os.environ.get("MPICC", "").strip()
    if not given:
        names = [*filter(None, [_COMPILERS.get(rank_environment.variable() or "")]), "mpicc"]
        # Folder by folder, so that a module's mpicc wins over the system's.
        found = (shutil.which(name, path=at) for at in os.get_exec_path() for name in names)
        return next(([checks.absolute(path)] for path in found if path), None)
    try:
        name, *arguments = [given] if os.path.isfile(given) else shlex.split(given)
    except ValueError as error:
        raise ProfilerError(f"MPICC is no command ({error}). Quote it as for a shell.") from None
    if not (path := shutil.which(name)):
        raise ProfilerError(f"MPICC names {name}, and there is no such program. {_INSTALL}")
    return [checks.absolute(path), *arguments]


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]


def _sources(ending: str) -> list[str]:
    return sorted(glob.glob(f"**/*{ending}", root_dir=SOURCES, recursive=True))


def _source_key() -> str:
    texts = []
    for name in _sources(".[ch]"):
        with open(os.path.join(SOURCES, name), "rb") as file:
            texts.append(hashlib.sha256(file.read()).digest())
    system = os.uname().machine, os.confstr("CS_GNU_LIBC_VERSION")
    return _digest(texts, _FLAGS, _LINK_FLAGS, system, tracing.LIBRARY)


def _version(path: str) -> tuple[str, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return os.path.realpath(path), status.st_size, int(status.st_mtime)


def _is_private(folder: str) -> bool:
    """Whoever can write there can run code as this user."""
    status = os.lstat(folder)
    is_own = stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid()
    return is_own and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _cache_choices() -> list[str]:
    home = os.environ.get("XDG_CACHE_HOME", "")
    home = home if os.path.isabs(home) else os.path.expanduser("~/.cache")
    temporary = dict.fromkeys([os.environ.get("TMPDIR", ""), "/tmp"])
    choices = [
        os.path.join(home, "perfloom"),
        *(os.path.join(folder, f"perfloom-cache-{os.geteuid()}") for folder in temporary),
    ]
    # The dynamic linker splits its lists at these.
    return [path for path in choices if os.path.isabs(path) and not {":", ";"} & set(path)]


def _caches(create: bool = False) -> Iterator[str]:
    for folder in _cache_choices():
        try:
            if create:
                os.makedirs(folder, 0o700, exist_ok=True)
            is_fit = _is_private(folder) and not os.statvfs(folder).f_flag & os.ST_NOEXEC
        except OSError:
            continue
        if is_fit:
            yield folder


def _read_lines(path: str) -> list[str]:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read()).splitlines()
    except OSError:
        return []


def _write_lines(path: str, lines: list[str]) -> None:
    draft = f"{path}.{os.urandom(8).hex()}.tmp"
    with open(draft, "wb") as file:
        file.write(os.fsencode("\n".join(lines)))
    os.replace(draft, path)


def _path(folder: str, key: str, libraries: list[str]) -> str:
    """An upgrade of MPI changes the name, so running jobs keep their file."""
    return os.path.join(folder, f"libperfloom-mpi-{_digest(key, *map(_version, libraries))}.so")


def _look_up(folder: str, key: str) -> str | None:
    path = _path(folder, key, _read_lines(os.path.join(folder, f"{key}.libraries")))
    return path if os.path.exists(path) else None


def _built_by(compiler: list[str]) -> str:
    settings = [os.environ.get(name) for name in _WRAPPER_VARIABLES]
    key = _digest(_source_key(), _version(compiler[0]), compiler[1:], settings)
    for folder in _caches():
        if path := _look_up(folder, key):
            return path
    reason = "they are not this user's alone, or can't be made"
    for folder in _caches(create=True):
        try:
            with _turn(os.path.join(folder, f"{key}.lock")):
                return _look_up(folder, key) or _build(compiler, folder, key)
        except OSError as error:
            reason = error.strerror or str(error)
    raise ProfilerError(
        f"The library for MPI calls can't be stored in {' or '.join(_cache_choices())}: {reason}. "
        "Set XDG_CACHE_HOME to a folder of your own."
    )


@contextlib.contextmanager
def _turn(path: str) -> Iterator[None]:
    """It only saves work. Where files can't be locked, each rank builds its own draft."""
    with open(path, "ab") as file:
        with contextlib.suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX)
        # Opening the folder makes NFS forget which names were absent.
        _remove_abandoned(os.path.dirname(path))
        yield


def _remove_abandoned(folder: str) -> None:
    for path in glob.glob(os.path.join(glob.escape(folder), "*.tmp")):
        with contextlib.suppress(OSError):
            if time.time() - os.stat(path).st_mtime > _ABANDONED_SECONDS:
                (shutil.rmtree if os.path.isdir(path) else os.unlink)(path)


def _build(compiler: list[str], folder: str, key: str) -> str:
    import tempfile

    with tempfile.TemporaryDirectory(".tmp", dir=folder) as scratch:
        draft = os.path.join(scratch, "library.so")
        libraries = _compile(compiler, draft)
        with open(draft, "rb") as file:
            os.fsync(file.fileno())
        path = _path(folder, key, libraries)
        # Over NFS, replacing it would pull it from under the ranks that have it mapped.
        try:
            os.link(draft, path)
        except FileExistsError:
            pass
        except OSError:
            os.replace(draft, path)
    _write_lines(os.path.join(folder, f"{key}.libraries"), libraries)
    return path


def _run(compiler: list[str], arguments: list[str], output: str, env: dict[str, str]) -> str:
    """Returns what it has printed."""
    import subprocess

    command = [*compiler, *_FLAGS, *arguments, "-o", output]
    failure = f"{shlex.join(compiler)} could not build the library that records MPI calls"
    try:
        result = subprocess.run(
            command, cwd=SOURCES, env=env, stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError as error:
        raise ProfilerError(f"{failure}: {error.strerror}. {_INSTALL}") from None
    if result.returncode != 0 or not os.path.exists(output):
        lines = (result.stderr or result.stdout).decode(errors="replace").strip().splitlines()
        causes = [line for line in lines if "error:" in line and "ld returned" not in line]
        raise ProfilerError(Lines.of(f"{failure}:", *(causes or lines)[:5], _INSTALL))
    return os.fsdecode(result.stdout)


def _fit(compiler: list[str], scratch: str, env: dict[str, str]) -> list[str]:
    """Returns the arguments that fit the sources to the compiler's MPI."""
    from pathlib import Path

    from profiler._measure import mpi_declarations

    listing, text, header, others = (
        Path(scratch, name) for name in ("all.c", "all.i", "declared.h", "others.c")
    )
    listing.write_text(mpi_declarations.listing(_sources(".c")), "utf-8")
    _run(compiler, ["-E", "-P", str(listing)], str(text), env)
    fitted = mpi_declarations.fit(text.read_text("latin-1"))
    for path, content in zip((header, others), fitted, strict=True):
        path.write_text(content, "latin-1")
    return ["-include", str(header), str(others)]


def _compile(compiler: list[str], output: str) -> list[str]:
    """Returns the MPI libraries that it was linked with."""
    import re

    env = dict(os.environ)
    try:
        fitting = _fit(compiler, os.path.dirname(output), env)
    except ProfilerError as error:
        # conda's mpicc asks for conda's compiler, which few have installed, and leaves it to that
        # to say where the library is.
        env = {"OMPI_CC": "cc", "MPICH_CC": "cc"} | env
        try:
            fitting = _fit(compiler, os.path.dirname(output), env)
        except ProfilerError:
            raise error from None
        prefix = os.path.dirname(os.path.dirname(os.path.realpath(compiler[0])))
        fitting += ["-Xlinker", f"-rpath={prefix}/lib"]
    own = os.path.dirname(tracing.LIBRARY)
    linking = [f"-L{own}", *_LINK_FLAGS, "-Xlinker", f"-rpath={own}"]
    printed = _run(compiler, [*fitting, *_sources(".c"), *linking], output, env)
    found = re.findall(r"(/[^\n()]*/lib[^/\n]*mpi[^/\n]*\.so)\)?$", printed, re.M)
    # Without its development package, a machine has only the file that the link names.
    return sorted({os.path.realpath(path) for path in found})
