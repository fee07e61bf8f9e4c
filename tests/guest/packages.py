"""Fetches the guest's arm64 packages and unpacks them, without touching this machine's own."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import bytecode

# Each follows the release of the machine's own apt sources, so none names a version.
WANTED = [
    "busybox-static",
    "libdw-dev",
    "libiberty-dev",
    "libpapi-dev",
    "libpfm4-dev",
    "libpython3-dev",
    "linux-perf",
    "python3",
    "python3-numpy",
    "python3-pytest",
    "python3-pytest-timeout",
    "python3-rich",
    "zlib1g-dev",
]
KERNEL = "linux-image-cloud-arm64"
LIBRARIES = "usr/lib/aarch64-linux-gnu"


class UnavailableError(Exception):
    """This machine can't get something that the guest needs."""


@dataclass(frozen=True)
class System:
    root: Path
    kernel: Path

    @property
    def python(self) -> str:
        """Such as "python3.11"."""
        return (self.root / "usr/bin/python3").resolve().name


def _apt(state: Path, *command: str) -> subprocess.CompletedProcess[str]:
    options = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "APT::Install-Recommends": "false",
        "Debug::NoLocking": "true",
        "Dir::Cache": state,
        "Dir::State": state,
        "Dir::State::Lists": state / "lists",
        "Dir::State::status": state / "status",
    }
    # The machine's hooks would tidy up and refresh its own package state, and only a file can
    # take them away.
    hooks = ["Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"]
    settings = state / "apt.conf"
    settings.write_text("".join(f"#clear APT::Update::{hook};\n" for hook in hooks))
    return subprocess.run(
        [*command, f"-c={settings}", *(f"-o{name}={value}" for name, value in options.items())],
        cwd=state,
        env={**os.environ, "LC_ALL": "C"},
        capture_output=True,
        text=True,
    )


def _output(result: subprocess.CompletedProcess[str]) -> str:
    if result.returncode:
        raise UnavailableError(
            "this machine's apt sources don't give Debian's arm64 packages (Ubuntu's x86-64 "
            f"sources have none). Run it on Debian, or in a Debian container.\n{result.stderr}"
        )
    return result.stdout


def _download(state: Path) -> tuple[list[Path], Path]:
    """Returns the packages of the system, and that of the kernel."""
    for folder in ("lists/partial", "archives/partial"):
        (state / folder).mkdir(parents=True)
    (state / "status").touch()
    # It fails if any one source lacks arm64. Whether that matters shows in the next step.
    _apt(state, "apt-get", "update")
    _output(_apt(state, "apt-get", "install", "--download-only", "--yes", *WANTED))
    # Only the image: its dependencies are for making an initramfs.
    depends = _output(_apt(state, "apt-cache", "depends", KERNEL)).split()
    images = [name for name in depends if name.startswith("linux-image-") and name != KERNEL]
    _output(_apt(state, "apt-get", "download", images[0]))
    return sorted(state.glob("archives/*.deb")), next(state.glob("linux-image-*.deb"))


def _unpack(package: Path, root: Path, *members: str) -> None:
    archive = subprocess.check_output(["dpkg-deb", "--fsys-tarfile", package])
    options = ["--keep-directory-symlink", "--no-same-owner", "--preserve-permissions"]
    subprocess.run(["tar", "-x", *options, "-C", root, *members], input=archive, check=True)


def _configure(root: Path) -> None:
    """Does what the packages' scripts would, and keeps links inside the tree for the linker."""
    for link in [path for path in root.rglob("*") if path.is_symlink()]:
        target = link.readlink()
        if target.is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))
    for name in ("blas", "lapack"):
        (root / LIBRARIES / f"lib{name}.so.3").symlink_to(f"{name}/lib{name}.so.3")


def fetch(folder: Path) -> System:
    """Returns the system in `folder`, which is made anew only when this file has changed."""
    system = System(folder / "root", folder / "vmlinuz")
    recipe, stamp = Path(__file__).read_text(), folder / "recipe"
    if stamp.exists() and stamp.read_text() == recipe:
        return system

    print(f"guest: fetching arm64 packages into {folder}", flush=True)
    shutil.rmtree(folder, ignore_errors=True)
    packages, kernel = _download(folder / "apt")
    for name in ("bin", "lib", "sbin"):
        (system.root / "usr" / name).mkdir(parents=True)
        (system.root / name).symlink_to(f"usr/{name}")
    for package in packages:
        _unpack(package, system.root)
    _unpack(kernel, folder / "apt", "./boot")
    next(folder.glob("apt/boot/vmlinuz-*")).rename(system.kernel)
    shutil.rmtree(folder / "apt")
    _configure(system.root)
    bytecode.precompile(system.python, system.root, f"usr/lib/{system.python}", "usr/lib/python3")
    stamp.write_text(recipe)
    return system
