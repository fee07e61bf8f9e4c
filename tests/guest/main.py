"""Runs tests/hardware against a real kernel PMU driver, in an emulated arm64 machine.

usage: python tests/guest/main.py [PYTEST ARGS]

Where the guest's packages can't be had, it is skipped aloud. With CI=true that is a failure.
"""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import boot
import cross
import initramfs
import packages

SOURCE = Path(__file__).resolve().parents[2]
CACHE = SOURCE / "build/guest"

# Each program, and the Debian packages that it needs.
TOOLS = {
    "apt-get": "apt",
    "cpio": "cpio",
    boot.QEMU: "qemu-system-arm",
    cross.COMPILER: "gcc-aarch64-linux-gnu libc6-dev-arm64-cross",
}

# The tests read their role from the kernel's command line. No real CPU has the identity of `max`,
# so no version of libpfm4 knows it; the features turned off are slow to emulate.
CPUS = {"known-cpu": "neoverse-n1", "unknown-cpu": "max,pauth=off,sve=off"}

_PASSED, _NONE_SELECTED = 0, 5


def _prepare() -> packages.System:
    if missing := [package for tool, package in TOOLS.items() if not shutil.which(tool)]:
        raise packages.UnavailableError(f"it needs the Debian packages {' '.join(missing)}.")
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return packages.fetch(CACHE / "system")


def _passes(arguments: list[str]) -> bool:
    system = _prepare()
    statuses = set()
    with tempfile.TemporaryDirectory(prefix="run-", dir=CACHE) as scratch:
        print("guest: building for arm64", flush=True)
        image = initramfs.build(SOURCE, system, Path(scratch), arguments)
        for role, cpu in CPUS.items():
            print(f"guest: booting with the CPU {cpu}", flush=True)
            statuses.add(boot.run(system.kernel, image, cpu, role))
    # The user's selection may leave one of the CPUs with nothing to do.
    return statuses == {_PASSED} or (bool(arguments) and statuses == {_PASSED, _NONE_SELECTED})


def main(arguments: list[str]) -> int:
    start = time.monotonic()
    try:
        passed = _passes(arguments)
    except packages.UnavailableError as error:
        is_required = os.environ.get("CI", "").lower() in ("true", "1")
        verdict = "FAILED, as CI may not skip it" if is_required else "SKIPPED"
        print(f"guest: {verdict}: {str(error).strip()}", file=sys.stderr)
        return int(is_required)
    except subprocess.CalledProcessError as error:
        print(f"guest: FAILED: {error.cmd[0]} exited with {error.returncode}", file=sys.stderr)
        return 1
    print(f"guest: {'passed' if passed else 'FAILED'} in {time.monotonic() - start:.0f} s")
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
