"""Boots the guest, shows its console, and finds out how its tests ended."""

import re
import subprocess
import sys
import threading
from pathlib import Path

QEMU = "qemu-system-aarch64"
_PATIENCE_SECONDS = 1200
_STATUS = re.compile(r"perfloom-guest-status: (\d+)")
# A kernel at a random address isolates its page tables, and QEMU then empties its TLB at each
# system call.
_SHORTCUTS = "nokaslr mitigations=off init_on_alloc=0 cryptomgr.notests"


def _command(kernel: Path, image: Path, cpu: str, role: str) -> list[str]:
    options = {
        "machine": "virt",
        "accel": "tcg",
        "cpu": cpu,
        "m": "1024",
        # Instructions are counted exactly only on one CPU. Each takes 2 ns and so two cycles, which
        # tells the two events apart, and time in which the guest is idle is skipped.
        "smp": "1",
        "icount": "shift=1,sleep=off",
        "nic": "none",
        "display": "none",
        "monitor": "none",
        "serial": "stdio",
        "kernel": kernel,
        "initrd": image,
        "append": f"console=ttyAMA0 quiet panic=-1 {_SHORTCUTS} perfloom_guest={role}",
    }
    return [QEMU, "-no-reboot", *(str(word) for k, v in options.items() for word in (f"-{k}", v))]


def run(kernel: Path, image: Path, cpu: str, role: str) -> int | None:
    """Returns pytest's status, or None if the guest never gave one. QEMU's own is 0 either way."""
    status = None
    with subprocess.Popen(
        _command(kernel, image, cpu, role), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as qemu:
        assert qemu.stdout
        watchdog = threading.Timer(_PATIENCE_SECONDS, qemu.kill)
        watchdog.start()
        try:
            for raw in qemu.stdout:
                line = raw.decode(errors="replace").rstrip("\r\n")
                if found := _STATUS.fullmatch(line):
                    status = int(found[1])
                elif status is None:
                    print(line, flush=True)
        finally:
            watchdog.cancel()
            qemu.kill()
    if status is None:
        print(
            f"guest: it crashed, or had not finished after {_PATIENCE_SECONDS} s", file=sys.stderr
        )
    return status
